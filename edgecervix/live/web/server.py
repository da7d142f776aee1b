"""Runs the page's server on a thread."""

import errno
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from edgecervix.core.errors import InputError
from edgecervix.core.progress import Progress
from edgecervix.live.web.access import Guard, is_loopback, stored_token
from edgecervix.live.web.addresses import announcement, own_address
from edgecervix.live.web.wording import Wording


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is taken, perhaps by another edgecervix. Stop that, or use --port {port % 65535 + 1}."
            ) from error
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def serving(app: ASGIApp, listener: socket.socket, wording: Wording, say: Progress) -> Iterator[str]:
    """Says where the page is, and again whenever the token is new. Yields its address for this machine."""
    host, port = listener.getsockname()[:2]
    token = None if is_loopback(host) else stored_token()

    def current_token() -> str:
        nonlocal token
        if (stored := stored_token()) != token:
            token = stored
            say(f"The token is new, so every tablet is locked out.\n{announcement(host, port, token)}")
        return stored

    config = uvicorn.Config(
        Guard(app, current_token if token else None, wording["access"]),
        loop="asyncio",
        http="h11",
        ws="websockets-sansio",
        ws_per_message_deflate=False,
        ws_max_size=1024,
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
    thread.start()
    try:
        say(announcement(host, port, token))
        yield own_address(host, port, token)
    finally:
        server.should_exit = True
        thread.join(4)


def open_browser(address: str) -> None:
    """Only on a desktop: elsewhere Python would start a text browser in this terminal."""
    if sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
