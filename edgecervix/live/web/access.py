"""Who may see the picture: this machine's own pages, or anyone with the token."""

import ipaddress
import secrets
from collections.abc import Callable
from time import monotonic

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose, WebSocketDisconnect

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_text, write_file
from edgecervix.core.identity import state_folder

_COOKIE = "edgecervix_token"
_COOKIE_SECONDS = 400 * 24 * 3600
_RECHECK_S = 0.5
_POLICY_VIOLATION = 1008
_PROXY_HEADERS = {"forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def stored_token() -> str:
    """Made once, so that a tablet's bookmark outlasts a restart. Delete the file to lock every tablet out."""
    path = state_folder() / "token"
    if not path.exists():
        write_file(path, secrets.token_urlsafe(24), private=True)
    if len(token := read_text(path).strip()) < 16:
        raise InputError(f"{path} holds too short a token. Delete it, and a new one is made.")
    return token


class Guard:
    def __init__(self, app: ASGIApp, token: Callable[[], str] | None, refusals: dict[str, str]) -> None:
        """Without a `token`, only this machine's own pages are let in."""
        self._app, self._token, self._refusals = app, token, refusals

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection, checked = HTTPConnection(scope), monotonic()
        token = self._current_token()
        if refusal := self._refusal(connection, token):
            if scope["type"] == "http":
                return await PlainTextResponse(self._refusals[refusal], 403, _HEADERS)(scope, receive, send)
            return await WebSocketClose(_POLICY_VIOLATION)(scope, receive, send)

        async def guarded_send(message: Message) -> None:
            nonlocal checked
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if _matches(connection.query_params.get("token"), token):
                    cookie = f"{_COOKIE}={token}; Max-Age={_COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Strict"
                    headers.append("Set-Cookie", cookie)
            elif message["type"] == "websocket.send" and monotonic() - checked > _RECHECK_S:
                checked = monotonic()
                if self._refusal(connection, self._current_token()):  # a tablet that is already watching goes too
                    await send({"type": "websocket.close", "code": _POLICY_VIOLATION})
                    raise WebSocketDisconnect(_POLICY_VIOLATION)
            await send(message)

        return await self._app(scope, receive, guarded_send)

    def _current_token(self) -> str | None:
        try:
            return self._token() if self._token else None
        except (OSError, InputError):  # then no tablet is let in
            return None

    def _refusal(self, connection: HTTPConnection, token: str | None) -> str | None:
        host = connection.headers.get("host", "")
        if connection.headers.get("origin", f"http://{host}").partition("://")[2] != host:
            return "other_page"
        # Another name that resolves to this machine would give its owner's pages the same origin.
        by_loopback = is_loopback(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0])
        if self._token is None:
            return None if by_loopback else "not_localhost"
        from_here = connection.client and is_loopback(connection.client.host)
        if by_loopback and from_here and _PROXY_HEADERS.isdisjoint(connection.headers):
            return None  # the device's own screen, or its watchdog
        given = connection.query_params.get("token"), connection.cookies.get(_COOKIE)
        return None if any(_matches(each, token) for each in given) else "no_token"


def _matches(given: str | None, token: str | None) -> bool:
    return bool(given and token and secrets.compare_digest(given.encode(errors="replace"), token.encode()))
