"""Passwords and certificates."""

import base64
import hashlib
import shutil
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecervix.core.errors import InputError
from edgecervix.data.phantom import phantom
from edgecervix.imaging.images import encode_jpeg
from edgecervix.live.sources.addresses import parse_address, public_name
from edgecervix.live.sources.camera import LoginError
from edgecervix.live.sources.network import NetworkCamera
from edgecervix.live.sources.opening import open_camera
from edgecervix.live.sources.settings import CameraSettings
from edgecervix.live.sources.timing import Backlog, Pace
from tests.support.cameras import RtspServer, digest_is_right, free_port

JPEG = encode_jpeg(phantom(0, (64, 48))[0])
PASSWORDS = st.text("qz9@:/?#&=.; é[]", min_size=1, max_size=12)
FORMS = "nurse:{1}@{0}/a", "nurse:{1}@{0}", "{0}/a?user=nurse&pwd={1}", "{0}/nurse/{1}/1", "nurse:{1}@{0}/a?p={1}"


def first_frame(camera, **settings):
    frames = NetworkCamera(parse_address(camera), CameraSettings(**settings)).frames(Pace(), Backlog())
    try:
        return next(filter(None, frames))
    finally:
        frames.close()


@contextmanager
def http_camera(challenges=(), accepts=bool, tls=None, elsewhere=None):
    """Yields its host and the Authorization of each request."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers.get("Authorization", ""))
            status = 302 if elsewhere else 401 if challenges and not accepts(seen[-1]) else 200
            self.send_response(404 if "absent" in self.path else status, f"about {self.path}")
            for challenge in challenges:
                self.send_header("WWW-Authenticate", challenge)
            self.send_header("Location", elsewhere)
            self.end_headers()
            self.wfile.write(JPEG)

        def log_message(self, *_): ...

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


@given(st.sampled_from(FORMS), st.sampled_from(["127.0.0.1", "[::1]:554", "localhost", "localhost:80"]), PASSWORDS)
def test_a_name_holds_nothing_but_the_host(form, host, password):
    rest = form.format(host, password)
    assert public_name(f"rtsp://{rest}") in [f"rtsp://{host}", *["rtsp://…"] * ("localhost" in host)]
    assert {public_name(start + rest) for start in ("rtsp:/", "rtsp//", "//")} == {"…"}


@given(PASSWORDS)
def test_a_password_works_as_typed(password):
    address = parse_address(f"RTSP://nurse:{password}@127.0.0.1:554/a?b=1")
    assert (address.login, address.url()) == (("nurse", password), "rtsp://127.0.0.1:554/a?b=1")
    assert parse_address(address.url(with_login=True)) == address


@pytest.mark.parametrize(
    "arguments",
    [
        "--camera http://nurse:se@cret@{}/a",
        "--camera rtsp://nurse:se/c@ret@{}/a",
        "--camera http://{}/a?pwd=se@cret",
        "--camera rtsp://{}/user=a_password=secret",
        "--camera tcp://nurse:secret@{}",
        "--camera nurse:secret@{}/a",
        "--camera {}/a?pwd=secret",
        "--camera ftp://nurse:secret@{}",
        "--camera http://nurse:secret",
        "--video rtsp://nurse:secret@{}/a",
    ],
)
def test_a_missing_camera_is_a_clear_error_without_its_password(cli, arguments):
    ran = cli("stream", *arguments.format(f"127.0.0.1:{free_port()}").split(), "--display", "none")
    assert ran.status == 2 and "amera" in ran.err and "cret" not in ran.out + ran.err and "@ret" not in ran.err


def test_a_server_that_echoes_the_address_is_not_quoted():
    with http_camera() as (host, _), pytest.raises(InputError, match="status 404") as raised:
        first_frame(f"http://{host}/absent?pwd=secret")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("offers", [["Basic"], ["MD5"], ["SHA-256"], ["Basic", "MD5", "SHA-256"]])
def test_the_strongest_login_is_used_a_wrong_one_is_not_repeated_and_no_proxy_sees_it(monkeypatch, offers):
    def accepts(header):
        if offers == ["Basic"]:
            return header == f"Basic {base64.b64encode(b'nurse:p@ss/').decode()}"
        return digest_is_right(header, "GET", "p@ss/", offers[-1])

    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    digest = 'Digest realm="camera", nonce="1", qop="auth", algorithm='
    challenges = ['Basic realm="camera"' if offer == "Basic" else digest + offer for offer in offers]
    with http_camera(challenges, accepts) as (host, seen):
        for typed in "p%40ss%2F", "p@ss/":
            assert first_frame(f"http://nurse:{typed}@{host}/video?size=1").content == JPEG
        seen.clear()
        with pytest.raises(LoginError, match="refuses the user or password"):
            first_frame(f"http://nurse:wrong@{host}/video")
    assert len(seen) == 2


def test_rtsp_takes_a_sha_256_digest():
    with RtspServer((160, 120)) as server:
        server.password = "p@ss/#"
        assert first_frame(server.start().url.replace("//", "//nurse:p@ss/#@")).picture().size_wh == (160, 120)
        with pytest.raises(LoginError):
            first_frame(server.url.replace("//", "//nurse:wrong@"))


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl, to make a certificate")
def test_a_self_signed_camera_is_spoken_to_only_when_its_certificate_is_pinned():
    making = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=camera -keyout key -out pem"
    )
    subprocess.run(making.split(), check=True, capture_output=True)
    as_shown = subprocess.check_output(
        ["openssl", "x509", "-in", "pem", "-noout", "-fingerprint", "-sha256"], text=True
    )
    fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(Path("pem").read_text())).hexdigest()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("pem", "key")
    with http_camera(tls=tls) as (host, seen):
        for pinned in None, "0" * 64:
            with pytest.raises(InputError, match=f'certificate = "{fingerprint}"'):
                first_frame(f"https://{host}/video?pwd=secret", certificate=pinned)
        assert seen == []
        assert first_frame(f"https://{host}/video", certificate=as_shown).content == JPEG
    with http_camera() as (plain, seen), http_camera(tls=tls, elsewhere=f"http://{plain}/") as (host, _):
        with pytest.raises(InputError, match="redirects to plain http"):
            first_frame(f"https://{host}/video", certificate=fingerprint)
        assert seen == []


@pytest.mark.parametrize(
    "setting", [{"size": "640x480"}, {"certificate": "0" * 64}, {"transport": "UDP"}, {"input": 0}]
)
def test_a_setting_that_a_camera_cannot_follow_is_refused(setting):
    settings = CameraSettings(camera=f"http://127.0.0.1:{free_port()}", **setting)
    with pytest.raises(InputError, match=f"The {next(iter(setting))} of camera"):
        open_camera(settings, print, wait_at_start=True)
