import time

import cv2
import numpy as np
import pytest

from edgecervix.imaging.images import encode_jpeg
from edgecervix.imaging.overlap import dice
from edgecervix.live.board import Signal
from edgecervix.live.sources.addresses import public_name
from tests.support.cameras import MjpegServer, RtspServer, clip, free_port, wait_for

BACK_WITHIN_S = 2


@pytest.fixture(params=[MjpegServer, RtspServer])
def server(request):
    with request.param() as made:
        yield made


def assert_outlined(live, server, seconds=20):
    view = wait_for(lambda: (view := live.view()) and view.size_wh == server.size_wh and view, seconds)
    assert dice(view.result.mask, clip(server.seed, server.size_wh).mask(5)) > 0.95


def test_absent_at_start_then_killed_and_restarted(watch, server):
    live = watch(server.url)
    wait_for(lambda: live.said)
    for _ in range(2):
        wait_for(lambda: live.board.current() == (Signal.NONE, None))
        server.seed += 1
        server.start()
        assert_outlined(live, server, BACK_WITHIN_S)
        server.kill()
    assert "Trying again" in live.said[0]


def test_stalled(watch, server):
    assert_outlined(live := watch(server.start().url), server)
    server.stalled = True
    wait_for(lambda: live.board.current() == (Signal.NONE, None), 2)
    time.sleep(1.5)
    server.stalled = False
    assert_outlined(live, server, BACK_WITHIN_S)


def test_frozen(watch, server):
    assert_outlined(live := watch(server.start().url), server)
    server.frozen = True
    time.sleep(1.5)
    assert live.signal() is Signal.LIVE
    wait_for(lambda: live.signal() is Signal.FROZEN)
    server.frozen = False
    wait_for(lambda: live.signal() is Signal.LIVE, BACK_WITHIN_S)


def test_damaged_frames_are_dropped_and_counted(watch, server):
    assert_outlined(live := watch(server.start().url), server)
    bottoms, before = [], live.loop.profile().dropped
    live.board.listeners.append(lambda view: bottoms.append(view.frame.picture().pixels[400:]))
    server.damaging = True
    wait_for(lambda: len(bottoms) > 30)
    assert live.loop.profile().dropped >= before + 2
    sound = [clip(0, server.size_wh).frame(number)[400:] for number in range(10)]
    assert max(min(cv2.absdiff(bottom, other).mean() for other in sound) for bottom in bottoms[:30]) < 3


def test_a_change_of_size_is_followed(watch, server):
    assert_outlined(live := watch(server.start().url), server)
    server.size_wh = (800, 448)
    assert_outlined(live, server)
    assert "Frames are 800×448" in live.said


class Troubled:
    def __init__(self, segmenter, trouble):
        self.outliner, self.reset, self._track, self.trouble = (
            segmenter.outliner,
            segmenter.reset,
            segmenter.track,
            trouble,
        )

    def track(self, picture):
        self.trouble()
        return self._track(picture)


def test_a_slow_engine_drops_frames_and_builds_no_queue(watch, segmenter):
    with MjpegServer() as server:
        live = watch(server.start().url, Troubled(segmenter, lambda: time.sleep(0.2)))
        wait_for(lambda: live.loop.profile().frames >= 6)
        assert live.loop.profile().dropped > 2 * live.loop.profile().frames


def test_the_picture_goes_on_while_the_engine_fails(watch, segmenter):
    with MjpegServer() as server:
        live = watch(server.start().url, engine := Troubled(segmenter, lambda: 1 / 0))
        wait_for(lambda: live.loop.profile().without_outline > 3)
        assert live.signal() is Signal.LIVE and live.view().result is None
        assert sum("Outline unavailable" in line for line in live.said) == 1
        engine.trouble = lambda: None
        assert wait_for(lambda: live.view().result).found


def test_a_usb_camera_is_asked_for_mjpeg_and_what_it_gives_is_reported(watch, monkeypatch):
    asked = {}

    class Capture:
        def __init__(self, *_):
            self.number = 0

        def isOpened(self):
            return True

        def set(self, key, value):
            asked[key] = value
            return key != cv2.CAP_PROP_WB_TEMPERATURE

        def get(self, key):
            return (asked | {cv2.CAP_PROP_FRAME_WIDTH: 640, cv2.CAP_PROP_FRAME_HEIGHT: 480, cv2.CAP_PROP_FPS: 15})[key]

        def read(self):
            time.sleep(0.05)
            self.number += 1
            return True, np.frombuffer(encode_jpeg(clip(0, (640, 480)).frame(self.number)), np.uint8)[None]

        def release(self): ...

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    live = watch("/dev/video7", size="1280x720", exposure=120, white_balance=4600, rotation=90)
    view = wait_for(live.view)
    assert view.size_wh == (480, 640) and dice(view.result.mask, np.rot90(clip(0, (640, 480)).mask(1), -1)) > 0.95
    assert asked[cv2.CAP_PROP_FOURCC] == cv2.VideoWriter.fourcc(*"MJPG") and asked[cv2.CAP_PROP_CONVERT_RGB] == 0
    assert (asked[cv2.CAP_PROP_FRAME_WIDTH], asked[cv2.CAP_PROP_EXPOSURE]) == (1280, 120)
    assert "refused the white balance" in live.said[0] and "640×480 at 15 fps, MJPEG" in live.said[1]


@pytest.mark.parametrize(
    "address", ["rtsp://nurse:se/c@ret@HOST/a", "http://HOST/a?pwd=secret", "rtsp://HOST/user=a_password=secret"]
)
def test_a_password_is_never_shown(address):
    assert "ret" not in public_name(address) and "HOST" in public_name(address)


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_missing_camera_is_a_clear_error_without_its_password(cli, scheme):
    ran = cli("stream", "--camera", f"{scheme}://nurse:secret@127.0.0.1:{free_port()}/a", "--display", "none")
    assert ran.status == 2 and "cannot be read" in ran.err and "secret" not in ran.out + ran.err
