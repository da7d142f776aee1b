import base64
import io
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecervix.data.phantom import phantom
from edgecervix.imaging.images import encode_jpeg
from edgecervix.live.sources.mjpeg import connect, pictures

JPEG = encode_jpeg(phantom(0, (64, 48))[0])
WITH_THUMBNAIL = JPEG[:2] + b"\xff\xe1" + (len(JPEG) + 2).to_bytes(2, "big") + JPEG + JPEG[2:]
GLUE = [b"", b"\r\n--frame\r\nContent-Type: image/jpeg\r\n\r\n", b"\n----b\ncontent-length: 1\n\n", bytes(40)]


@given(
    st.lists(st.sampled_from([JPEG, WITH_THUMBNAIL, JPEG[:-200]]), max_size=4),
    st.sampled_from(GLUE),
    st.integers(1, 3000),
)
def test_pictures_are_found_whatever_lies_between_and_however_they_arrive(sent, glue, chunk):
    stream = io.BytesIO(b"".join(glue + jpeg for jpeg in [*sent, JPEG]))
    expected = [jpeg if jpeg.endswith(b"\xff\xd9") else None for jpeg in [*sent, JPEG]]
    assert list(pictures(lambda _: stream.read(chunk))) == expected


@pytest.mark.parametrize("scheme", ["Basic", "Digest"])
def test_a_password_in_the_address_is_used_and_a_proxy_is_not(monkeypatch, scheme):
    seen = []

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers["Authorization"])
            self.send_response(200 if seen[-1] else 401)
            self.send_header("WWW-Authenticate", f'{scheme} realm="camera", nonce="1"')
            self.end_headers()
            self.wfile.write(JPEG)

    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "")
    with HTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with connect(f"http://nurse:p%40ss@127.0.0.1:{server.server_port}/video?size=1", 10, 10) as response:
            assert list(pictures(response.read1)) == [JPEG]
        server.shutdown()
    assert (base64.b64encode(b"nurse:p@ss").decode() if scheme == "Basic" else 'username="nurse"') in seen[-1]
