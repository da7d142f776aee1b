"""Asking an HTTP or HTTPS camera for its stream."""

import hashlib
import http.client
import socket
import ssl
import urllib.request
from collections.abc import Callable
from typing import Any
from urllib.error import HTTPError

from edgecervix.core.errors import InputError
from edgecervix.core.files import sha256
from edgecervix.live.sources.addresses import Address

_DIGESTS = {"SHA-512-256": "sha512_256", "SHA-256": "sha256", "MD5": "md5"}


def request(address: Address, certificate: str | None, connect: Callable[..., socket.socket]) -> Any:
    """The answer. No proxy of the environment's is used, since it must not see the picture.

    With `certificate`, a SHA-256 fingerprint, only the server that has it is spoken to, whoever signed it.
    """
    passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
    if address.login:
        passwords.add_password(None, address.url().removesuffix(address.path), *address.login)
    opener = urllib.request.OpenerDirector()
    for handler in (
        _Connections(address, certificate, connect),
        _Digest(passwords),
        urllib.request.HTTPBasicAuthHandler(passwords),
        urllib.request.HTTPRedirectHandler(),
        urllib.request.HTTPErrorProcessor(),
        urllib.request.HTTPDefaultErrorHandler(),
        urllib.request.UnknownHandler(),
    ):
        opener.add_handler(handler)
    return opener.open(address.url())


class _Digest(urllib.request.HTTPDigestAuthHandler):
    """urllib reads only a server's first challenge, and knows no SHA-256 before Python 3.14."""

    def http_error_401(self, req: Any, fp: Any, code: int, msg: str, headers: Any) -> Any:
        offers = [each for each in headers.get_all("WWW-Authenticate", []) if each.lower().startswith("digest ")]
        if not offers:
            return None
        # MD5 last, unless it is all that there is.
        offers.sort(key=lambda offer: "SHA-256" not in offer.upper().replace("SHA-256-SESS", ""))
        fp.close()
        answer = None if req.has_header("Authorization") else self.retry_http_digest_auth(req, offers[0])
        if answer is None:  # a wrong password is tried only once, and not again in clear
            raise HTTPError(req.full_url, code, msg, headers, fp)
        return answer

    def get_algorithm_impls(self, algorithm: str) -> Any:
        if (name := _DIGESTS.get(algorithm.upper())) is None:
            raise InputError("The camera's kind of digest is not known here. Set it to SHA-256 or MD5.")

        def digest(text: str) -> str:
            return hashlib.new(name, text.encode()).hexdigest()

        return digest, lambda secret, data: digest(f"{secret}:{data}")


class _Connections(urllib.request.AbstractHTTPHandler):
    http_request = https_request = urllib.request.AbstractHTTPHandler.do_request_

    def __init__(self, address: Address, certificate: str | None, connect: Callable[..., socket.socket]) -> None:
        super().__init__()
        self._address, self._certificate, self._connect = address, certificate, connect

    def http_open(self, req: Any) -> Any:
        if self._address.scheme == "https":
            raise InputError(f"Camera {self._address.name} redirects to plain http. Give that address, if it will do.")
        return self._open(req, http.client.HTTP_PORT, self._connect)

    def https_open(self, req: Any) -> Any:
        return self._open(req, http.client.HTTPS_PORT, self._secured)

    def _open(self, req: Any, usual_port: int, connect: Callable[..., socket.socket]) -> Any:
        class Connection(http.client.HTTPConnection):
            default_port = usual_port

            def connect(self) -> None:
                self.sock = connect(self.host, self.port)

        return self.do_open(Connection, req)  # type: ignore[arg-type]

    def _secured(self, host: str, port: int) -> socket.socket:
        context = ssl.create_default_context()
        if not self._certificate:
            try:
                return context.wrap_socket(self._connect(host, port), server_hostname=host)
            except ssl.SSLCertVerificationError:
                pass  # it is refused below, with the fingerprint to pin
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        secured = context.wrap_socket(self._connect(host, port), server_hostname=host)
        if (found := sha256(secured.getpeercert(binary_form=True) or b"")) == self._certificate:
            return secured
        secured.close()
        fault = "is not the one in the config" if self._certificate else "is self-signed, out of date or another host's"
        raise InputError(
            f"Camera {self._address.name} has a certificate that {fault}. If the camera's own settings page shows"
            f' the same SHA-256 fingerprint, put this in the config: certificate = "{found}"'
        )
