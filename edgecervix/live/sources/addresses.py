"""Cameras' addresses, which hold passwords: before the host, in the path or in the query, and seldom escaped."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from edgecervix.core.errors import InputError

_SCHEMES = "http", "https", "rtsp", "rtsps", "tcp"
_NUMERIC_HOST = r"\d{1,3}(?:\.\d{1,3}){3}|\[[\da-fA-F:.]+(?:%\w+)?\]"
_HOST_AND_REST = re.compile(rf"(({_NUMERIC_HOST})|[\w.-]+)(?::(\d{{1,5}}))?([/?#].*)?", re.DOTALL)
_HIDDEN = "…"


@dataclass(frozen=True)
class Address:
    name: str  # the only part that may be printed
    scheme: str
    host: str = field(repr=False)
    port: int | None = field(repr=False)
    path: str = field(repr=False)  # with its query, escaped
    login: tuple[str, str] | None = field(repr=False)

    def url(self, *, with_login: bool = False) -> str:
        login = ":".join(quote(part, safe="") for part in self.login) + "@" if self.login and with_login else ""
        return f"{self.scheme}://{login}{self.host}{f':{self.port}' if self.port else ''}{self.path}"


def parse_address(text: str) -> Address:
    scheme, _, rest = text.partition("://")
    scheme = scheme.lower()
    # Any @ may be the one that ends the password, unless what stands before it cannot begin with a user's name.
    starts = [0, *(at.end() for at in re.finditer("@", rest) if not re.match(r"[^:]*[/?#]", rest[: at.start()]))]
    readings = [found for start in starts if (found := _HOST_AND_REST.fullmatch(rest, start))]
    if scheme not in _SCHEMES or not readings:
        raise InputError(
            "The camera's address cannot be read. Write it as rtsp://user:password@host:port/path,"
            " or begin it with http, https, rtsps or tcp."
        )
    # A numeric host is the likeliest, and then one whose path has no @ but in a value.
    found = min(readings, key=lambda each: (not each[2], "@" in (each[4] or "").partition("=")[0]))
    host, numeric, port, path = found.groups()
    user, _, password = rest[: max(0, found.start() - 1)].partition(":")
    # Read another way, a host's name might be a piece of the password.
    shown = f"{host}{f':{port}' if port else ''}" if numeric or len(readings) == 1 else _HIDDEN
    if int(port or 1) not in range(1, 65536) or (scheme == "tcp" and not port):
        raise InputError("The camera's address needs a port from 1 to 65535 after its host. Correct it.")
    escaped = quote(path or "", safe="%/?:@!$&'()*+,;=[]|", errors="surrogateescape")
    login = (unquote(user), unquote(password)) if found.start() else None
    return Address(f"{scheme}://{shown}", scheme, host, int(port) if port else None, escaped, login)


def is_plain_name(camera: str) -> bool:
    """An index or a path, and not an address that has lost its beginning."""
    return bool(re.fullmatch(r"[\w.-]+|(?:\.{0,2}/|[A-Za-z]:\\|[\w-]+/)[^@?=]*", camera)) and "//" not in camera


def public_name(camera: str) -> str:
    """Of an address, no more than its scheme, host and port."""
    if is_plain_name(camera):
        return camera
    try:
        return parse_address(camera).name
    except InputError:
        return _HIDDEN
