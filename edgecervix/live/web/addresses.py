"""Telling the user where the page is."""

import io
import ipaddress
import socket

import ifaddr
import segno

_EVERYWHERE = "0.0.0.0", "::"


def page_address(host: str, port: int, token: str | None = None) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/" + (f"?token={token}" if token else "")


def own_address(host: str, port: int, token: str | None) -> str:
    """For a browser on this machine."""
    if host in _EVERYWHERE:
        return page_address("::1" if ":" in host else "127.0.0.1", port)
    return page_address(host, port, token)


def announcement(host: str, port: int, token: str | None) -> str:
    first, *others = (page_address(name, port, token) for name in _names(host))
    lines = [f"Live view: {first}  (Ctrl-C stops)", *(f"       or: {address}" for address in others)]
    if token:
        segno.make(first, error="l", micro=False).terminal(drawing := io.StringIO(), border=2, compact=True)
        lines += ["Scan this with the tablet:", drawing.getvalue().rstrip("\n")]
    return "\n".join(lines)


def _names(host: str) -> list[str]:
    if host not in _EVERYWHERE:
        return [host]
    found = [
        (adapter.name.startswith(("docker", "br-", "virbr", "veth", "l4tbr")), ipaddress.ip_address(text))
        for adapter in ifaddr.get_adapters()
        for text in (ip.ip if isinstance(ip.ip, str) else ip.ip[0] for ip in adapter.ips)
        if (":" in text) == (":" in host)
    ]
    # The first goes into the QR code, so bridges for containers and self-assigned addresses come last.
    found.sort(key=lambda each: (each[0], each[1].is_link_local))
    usable = (ip for _, ip in found if not ip.is_loopback and not (ip.version == 6 and ip.is_link_local))
    return [*map(str, usable), socket.gethostname()]
