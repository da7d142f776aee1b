"""Video in a plain stream of bytes."""

import io
import threading
from contextlib import suppress
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecervix.core.errors import InputError
from edgecervix.data.phantom import phantom
from edgecervix.imaging.images import encode_jpeg
from edgecervix.live.sources.mjpeg import parts
from edgecervix.live.sources.streams import stream_frames
from edgecervix.live.sources.timing import Backlog
from tests.support.cameras import h264_packets
from tests.support.videos import case, write_video

IMAGE = phantom(0, (64, 48))[0]
JPEG = encode_jpeg(IMAGE)
WITH_THUMBNAIL = JPEG[:2] + b"\xff\xe1" + (len(JPEG) + 2).to_bytes(2, "big") + JPEG + JPEG[2:]
PADDED = JPEG[:20] + b"\0\0\xff" + WITH_THUMBNAIL[2:]
GLUE = [b"", b"\r\n--frame\r\nContent-Type: image/jpeg\r\n\r\n", b"\n----b\ncontent-length: 1\n\n", bytes(40)]
H264 = b"".join(h264_packets([IMAGE] * 6, g="3"))


def frames_of(data, chunk=1500):
    stream = io.BytesIO(data)
    return stream_frames(lambda most: stream.read(min(most, chunk)), Backlog(), "x")


@given(
    st.lists(st.sampled_from([JPEG, WITH_THUMBNAIL, PADDED, JPEG[:-200]]), max_size=4),
    st.sampled_from(GLUE),
    st.integers(1, 3000),
)
def test_pictures_are_found_whatever_lies_between_and_however_they_arrive(sent, glue, chunk):
    stream = io.BytesIO(data := b"".join(glue + jpeg for jpeg in [*sent, JPEG]))
    found = list(parts(lambda _: stream.read(chunk)))
    assert [part.jpeg for part in found] == [jpeg if jpeg.endswith(b"\xff\xd9") else None for jpeg in [*sent, JPEG]]
    assert data[found[-1].start : found[-1].end] == JPEG


def test_a_cameras_own_time_is_read():
    data = b"".join(b"--b\r\nX-Timestamp: %.6f\r\n\r\n%s\r\n" % (time, JPEG) for time in (17.5, 17.6))
    assert [part.sent for part in parts(io.BytesIO(data).read)] == [17.5, 17.6]


@pytest.mark.parametrize(
    ("name", "codec"), [("a.h264", "libx264"), ("a.hevc", "libx265"), ("a.ts", "libx264"), ("a.mkv", "libx264")]
)
def test_a_streams_kind_is_told_by_its_content(name, codec):
    frames = list(frames_of(write_video(name, [IMAGE] * 5, codec).read_bytes(), 100))
    assert [frame.picture().size_wh for frame in frames] == [(64, 48)] * 5


@pytest.mark.parametrize("data", [JPEG * 4, H264], ids=["MJPEG", "H.264"])
def test_a_stream_is_joined_at_its_next_whole_picture(data):
    assert [frame.picture().size_wh for frame in frames_of(data[40:])] == [(64, 48)] * 3


def test_raw_pixels_are_refused_by_name():
    with pytest.raises(InputError, match=r"no MJPEG, H\.264"):
        list(frames_of(IMAGE.tobytes()))


@given(
    st.sampled_from([JPEG * 3, H264]), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 50), st.binary(max_size=8)))
)
def test_no_damage_raises_anything_but_a_clear_error(data, edits):
    for place, removed, added in edits:
        at = int(place * len(data))
        data = data[:at] + added + data[at + removed :]
    with suppress(InputError):
        for frame in filter(None, frames_of(data)):
            try:
                frame.reduced((16, 16))
            except ValueError:
                continue
            assert frame.jpeg.startswith(b"\xff\xd8")


def test_a_camera_that_pads_its_pictures_loses_none(cli, data):
    path = case(data, "mjpeg-padding-long/camera.mjpeg")
    assert [frame.reduced((128, 128)).size_wh for frame in frames_of(path.read_bytes())] == [(160, 120)] * 10
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=path.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/camera.mjpeg"
        ran = cli("stream", "--camera", url, "--display", "none", "--frames", 5)
        server.shutdown()
    assert ran.status == 0 and "5 frames" in ran.out
