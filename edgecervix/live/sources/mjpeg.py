"""Motion JPEG over HTTP. Cheap cameras bend the multipart rules, so pictures are found by their own markers."""

import re
import urllib.request
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

MAX_FRAME_BYTES = 64 << 20
_START, _SCAN = b"\xff\xd8\xff", 0xDA
_END_OR_START = re.compile(b"\xff[\xd8\xd9]")
_READ_BYTES = 1 << 20


def connect(url: str, open_timeout_s: float, read_timeout_s: float) -> Any:
    """With basic or digest authentication, and past any proxy of the environment's, which must not see the picture."""
    parts = urlsplit(url)
    address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
    if parts.username is not None:
        passwords.add_password(None, address, unquote(parts.username), unquote(parts.password or ""))
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}),
        urllib.request.HTTPDigestAuthHandler(passwords),
        urllib.request.HTTPBasicAuthHandler(passwords),
    )
    response = opener.open(address, timeout=open_timeout_s)
    response.fp.raw._sock.settimeout(read_timeout_s)  # urllib has one timeout for both
    return response


def pictures(read: Callable[[int], bytes]) -> Iterator[bytes | None]:
    """Each JPEG as soon as its last byte is there, or None for one that was cut short."""
    buffer = bytearray()

    def fill(length: int) -> None:
        while len(buffer) < length:
            if len(buffer) > MAX_FRAME_BYTES or not (more := read(_READ_BYTES)):
                raise EOFError
            buffer.extend(more)

    try:
        while True:
            while (start := buffer.find(_START)) < 0:
                fill(len(buffer) + 1)
            del buffer[:start]
            # The header's segments are stepped over, since a thumbnail in one has markers of its own.
            at = 2
            fill(at + 4)
            while buffer[at] == 0xFF and 0xC0 <= buffer[at + 1] < 0xFF and buffer[at + 1] not in (0xD8, 0xD9, _SCAN):
                at += 2 + int.from_bytes(buffer[at + 2 : at + 4], "big")
                fill(at + 4)
            while not (marker := _END_OR_START.search(buffer, at)):
                at = len(buffer) - 1
                fill(len(buffer) + 1)
            whole = buffer[marker.start() + 1] == 0xD9
            end = marker.end() if whole else marker.start()
            yield bytes(buffer[:end]) if whole else None
            del buffer[:end]
    except EOFError:
        return
