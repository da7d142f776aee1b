"""`stream --video --save`, also on files as users bring them."""

import errno
import os
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from edgecervix.core.errors import EdgeCervixError
from edgecervix.data.phantom import phantom
from edgecervix.imaging.frames import Frame
from edgecervix.imaging.result import Result
from edgecervix.live.board import View
from edgecervix.live.saving import outlined_video
from tests.support.videos import case, read_video

IMAGE = phantom(0, (320, 240))[0]
SQUARE = Result(np.float32([(80, 60), (240, 60), (240, 180), (80, 180)]), 1.0, (320, 240))


def view(frame, result=SQUARE):
    return View(frame, result.size_wh, result, None, False, {})


@pytest.fixture
def saved(cli, data):
    def save(name):
        ran = cli("stream", "--video", case(data, name), "--save", "out.mp4")
        assert ran.status == 0, ran.err
        return read_video("out.mp4")

    return save


def test_an_anamorphic_video_is_saved_as_it_shows(saved):
    assert [image.shape for _, image in saved("video-anamorphic/anamorphic.mp4")] == [(120, 160, 3)] * 10


def test_frames_of_another_size_keep_their_proportions_between_bars(saved):
    widths = [np.flatnonzero(image.max(axis=2).mean(axis=0) > 8) for _, image in saved("video-size-change/call.webm")]
    assert [(columns[0], columns[-1] + 1) for columns in widths] == [(0, 160)] * 10 + [
        pytest.approx((35, 125), abs=1)
    ] * 10


@pytest.mark.parametrize("name", ["hlg", "pq", "twin"])
def test_hdr_is_saved_in_ordinary_colours(saved, name):
    frames = saved(f"video-hdr/{name}.mp4")
    assert len(frames) == 10 and frames[0][1][35:55, 70:110].mean(axis=(0, 1)) == pytest.approx((152, 143, 233), abs=5)


def test_an_avis_dropped_frames_are_gaps_and_no_cut(saved):
    times = [time for time, _ in saved("avi-dropped-frames/capture.avi")]
    assert times == pytest.approx([slot / 10 for slot in range(20) if slot not in (4, 9, 10, 15)])


def test_a_cut_off_matroska_file_is_refused(cli, data, saved):
    ran = cli("stream", "--video", case(data, "mkv-cut-off/cut.mkv"), "--save", "out.mp4")
    assert (
        ran.status == 2
        and "cut.mkv is cut off: it holds 1.5 of its 3.0 seconds" in ran.err
        and not any(Path().iterdir())
    )
    assert len(saved("mkv-cut-off/twin.mkv")) == 30


@pytest.mark.parametrize(("name", "number", "colour_range"), [("ITU601", 6, 1), ("ITU709", 1, 1), ("ITU709", 1, 2)])
def test_planes_and_pixels_are_saved_alike_and_the_decoders_planes_are_left_alone(name, number, colour_range):
    planes = av.VideoFrame.from_ndarray(IMAGE, "bgr24").reformat(
        format="yuv420p", dst_colorspace=name, dst_color_range=colour_range
    )
    planes.colorspace, planes.color_range, before = number, colour_range, bytes(planes.planes[0])
    with outlined_video(Path("out.mp4")) as write:
        write(view(Frame(planes, seconds=0)))
        write(view(Frame(IMAGE, seconds=1)))
    for _, image in read_video("out.mp4"):
        assert image[80:160, 100:220].mean(axis=(0, 1)) == pytest.approx(
            IMAGE[80:160, 100:220].mean(axis=(0, 1)), abs=3
        )
        assert cv2.absdiff(image, IMAGE).mean() < 7
        assert (image[60, 100:220, 1].astype(int) - image[60, 100:220, 2]).min() > 20  # green, on pink
    assert bytes(planes.planes[0]) == before


def test_odd_sides_are_padded():
    with outlined_video(Path("out.mp4")) as write:
        write(view(Frame(IMAGE[:-1, :-1]), SQUARE.resized((319, 239))))
    assert cv2.absdiff(read_video("out.mp4")[0][1], IMAGE).mean() < 5


def test_a_run_that_is_stopped_early_leaves_the_earlier_file():
    Path("out.mp4").write_text("earlier")
    with pytest.raises(EdgeCervixError, match="Stopped before"), outlined_video(Path("out.mp4"), lambda: True) as write:
        write(view(Frame(IMAGE)))
    assert list(Path().iterdir()) == [Path("out.mp4")] and Path("out.mp4").read_text() == "earlier"


@pytest.mark.parametrize("frames", [1, 40])  # it shows on closing, or on the way
def test_a_full_disk_is_a_clear_error_and_leaves_the_earlier_file(frames):
    resource = pytest.importorskip("resource")
    Path("out.mp4").write_text("earlier")
    noise, limits = (
        np.random.default_rng(0).integers(0, 256, (frames, 240, 320, 3), np.uint8),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(EdgeCervixError) as raised, outlined_video(Path("out.mp4")) as write:
            for image in noise:
                write(view(Frame(image)))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"out.mp4 was not written: {os.strerror(errno.EFBIG)}" in str(raised.value)
    assert list(Path().iterdir()) == [Path("out.mp4")] and Path("out.mp4").read_text() == "earlier"
