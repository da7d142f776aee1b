import os
import threading
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edgecervix.imaging.frames import Frame
from edgecervix.imaging.images import encode_jpeg
from edgecervix.imaging.overlap import dice
from edgecervix.live.board import Signal
from edgecervix.live.sources.camera import Camera
from edgecervix.live.sources.opening import open_camera
from edgecervix.live.sources.settings import CameraSettings
from tests.support.cameras import MjpegServer, RtspServer, TcpServer, clip, h264_packets, wait_for


@pytest.fixture(params=[MjpegServer, RtspServer, TcpServer])
def server(request):
    with request.param() as made:
        yield made


def assert_outlined(live, server):
    view = wait_for(lambda: (view := live.view()) and view.size_wh == server.size_wh and view)
    assert dice(view.result.mask, clip(server.seed, server.size_wh).mask(5)) > 0.95


def test_absent_at_start_then_killed_and_restarted(watch, server):
    live = watch(server.url)
    wait_for(lambda: live.said)
    for _ in range(2):
        wait_for(lambda: live.board.current() == (Signal.NONE, None))
        server.seed += 1
        server.start()
        assert_outlined(live, server)
        server.kill()
    assert "Trying again" in live.said[0]


def test_stalled(watch, server):
    assert_outlined(live := watch(server.start().url), server)
    server.stalled = True
    wait_for(lambda: live.board.current() == (Signal.NONE, None))
    wait_for(lambda: server.connections > 1)
    server.stalled = False
    assert_outlined(live, server)


@pytest.mark.parametrize("server", [MjpegServer, RtspServer], indirect=True)
def test_frozen_but_for_its_clock(watch, server):
    assert_outlined(live := watch(server.start().url), server)
    server.stamping = True
    wait_for(lambda: live.signal() is Signal.FROZEN)
    server.stamping = False
    wait_for(lambda: live.signal() is Signal.LIVE)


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


def first_frames(camera, count=1, **settings):
    """With what the source said, and its state."""
    said, frames = [], []
    with closing(open_camera(CameraSettings(camera=camera, **settings), said.append, wait_at_start=False)) as source:
        while len(frames) < count:
            frames.append(wait_for(lambda: source.next(0.1)))
        return frames, said, source.state()


def test_a_slow_first_frame_is_waited_for(server):
    server.size_wh, server.first_frame_s = (160, 120), 1.6
    assert first_frames(server.start().url)[1] == [] and server.connections == 1


@pytest.mark.parametrize("transport", [None, "udp"])
def test_a_camera_that_has_only_udp(transport):
    with RtspServer((160, 120)) as server:
        server.udp = True
        assert first_frames(server.start().url, 3, transport=transport)[0][-1].picture().size_wh == (160, 120)


def test_a_link_slower_than_the_stream_is_reconnected_and_named(server):
    said, server.bytes_per_s = [], 40_000
    with closing(open_camera(CameraSettings(camera=server.start().url), said.append, wait_at_start=True)):
        wait_for(lambda: server.connections > 2, 100)
    assert sum("more than its link" in line for line in said) == 1


def test_a_pipe_that_lags_says_so_since_it_cannot_be_reconnected():
    def frames(pace, backlog):
        yield from (Frame(b"", seconds=number, arrived=2 * number) for number in range(3))
        stop.wait()

    stop, device = threading.Event(), SimpleNamespace(name="x", can_reconnect=False, ends=True, frames=frames)
    with closing(Camera(device, CameraSettings(), print, wait_at_start=False)) as source:
        wait_for(lambda: source.state().lagging)
        stop.set()


def test_a_camera_of_one_frame_a_second_is_not_given_up():
    with MjpegServer((160, 120), fps=1) as server:
        _, said, state = first_frames(server.start().url, 3)
    assert said == [] and server.connections == 1 and state.silent_after_s > 1.5 and not state.lagging


def test_the_config_turns_and_shapes_a_cameras_picture():
    with MjpegServer((160, 120)) as server:
        (frame,), _, _ = first_frames(server.start().url, rotation=90, aspect="16:9")
    wanted = np.rot90(cv2.resize(clip(0, (160, 120)).frame(0), (213, 120)), -1).copy()
    assert cv2.absdiff(frame.picture().pixels, wanted).mean() < 6 and not frame.is_jpeg


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_a_named_pipe_outlives_its_writer_and_an_unnamed_one_ends(cli):
    os.mkfifo("camera")
    with closing(open_camera(CameraSettings(camera="camera"), (said := []).append, wait_at_start=False)) as source:
        for size_wh in (160, 120), (120, 160):
            said.clear()
            Path("camera").write_bytes(b"".join(h264_packets([clip(0, size_wh).frame(0)] * 2)))
            wait_for(lambda: any("stopped sending" in line for line in said))
            assert source.next(0).picture().size_wh == size_wh
    for data, status, words in (encode_jpeg(clip(0, (160, 120)).frame(0)), 0, "1 frames"), (b"", 2, "no whole frame"):
        reading, writing = os.pipe()
        os.write(writing, data)
        os.close(writing)
        ran = cli("stream", "--camera", f"/dev/fd/{reading}", "--display", "none")
        os.close(reading)
        assert ran.status == status and words in ran.out + ran.err
