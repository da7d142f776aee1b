"""Pace, backlog and freezing, on simulated clocks."""

import av
import cv2
import numpy as np
import pytest

from edgecervix.imaging.frames import Frame
from edgecervix.imaging.images import encode_jpeg
from edgecervix.live.freeze import FreezeWatch
from edgecervix.live.sources.base import SourceState
from edgecervix.live.sources.timing import LAG_S, Backlog, Pace
from tests.support.cameras import clip, h264_packets, stamped

STILL = clip(0, (480, 360)).frame(0)


@pytest.mark.parametrize(
    ("gaps", "silent_after_s"),
    [([], 2.5), ([0.03] * 9, 1), ([0.03] * 9 + [4], 1), ([1.02], 2.55), ([0.03] * 9 + [1] * 3, 2.5), ([0.03, 60], 1)],
)
def test_a_slow_camera_is_given_longer_but_a_stall_earns_nothing(gaps, silent_after_s):
    pace = Pace()
    for time in np.cumsum([0, *gaps]):
        pace.add(time)
    assert SourceState(pace.interval_s).silent_after_s == pytest.approx(silent_after_s)


def over_a_link(load, piece_bytes, unflushed=0, picture_bytes=90_000):
    """Each picture's true and estimated age. `load` is the stream's rate over the link's."""
    rng, now, received = np.random.default_rng(0), 0.0, 0
    backlog, byte_s = Backlog(lambda: now), load / 30 / picture_bytes

    def read(_):
        nonlocal now, received
        number = (received + unflushed) // picture_bytes  # the picture whose taking lets the next byte go
        length = min(piece_bytes, (number + 1) * picture_bytes - unflushed - received)
        now, received = max(now, number / 30) + length * byte_s * rng.uniform(0.6, 1.4), received + length
        return bytes(length)

    metered = backlog.metered(read)
    for number in range(150):
        while received < (number + 1) * picture_bytes:
            metered(1)
        backlog.picture_at(number * picture_bytes, (number + 1) * picture_bytes)
        yield now - number / 30, backlog.age_s(None, now)


@pytest.mark.parametrize("piece_bytes", [1400, 16_000, 45_000])
@pytest.mark.parametrize("load", [1.2, 3, 12])
def test_a_full_link_is_noticed_before_its_pictures_are_much_over_a_second_old(load, piece_bytes):
    assert next(true_s for true_s, estimate_s in over_a_link(load, piece_bytes) if estimate_s > LAG_S) < 1.6


@pytest.mark.parametrize("unflushed", [0, 4000])
@pytest.mark.parametrize(("load", "piece_bytes"), [(0.01, 90_000), (0.3, 16_000), (0.9, 1400)])
def test_a_link_with_room_is_not_taken_for_a_full_one(load, piece_bytes, unflushed):
    assert max(estimate_s for _, estimate_s in over_a_link(load, piece_bytes, unflushed)) < 0.3


def test_a_cameras_own_time_gives_the_age_whatever_its_clock_says_or_does():
    backlog, hours = Backlog(), np.arange(0, 3 * 3600, 2.0)
    assert max(backlog.age_s(500 + sent, 1.0002 * sent) for sent in hours) < 0.01  # a slow crystal
    assert backlog.age_s(7.0, 20_000.0) == 0  # set back
    assert [backlog.age_s(7 + n, 20_000 + 1.5 * n) for n in (1, 2, 3)] == pytest.approx([0.5, 1, 1.5], abs=0.01)
    assert backlog.age_s(10.0, 30_000.0) == 0  # stuck


def noisy(image, number, sigma=2.0):
    grain = np.random.default_rng(number).standard_normal(image.shape[:2], np.float32)[..., None]
    return np.clip(image + sigma * grain + 0.5, 0, 255).astype(np.uint8)


def in_an_eyepiece(image):
    return image * cv2.circle(np.zeros_like(image), (240, 180), 140, (1, 1, 1), -1)


FROZEN = noisy(STILL, 99)
SCENES = {
    "frozen": (lambda n: FROZEN, True),
    "frozen, with a clock": (lambda n: stamped(FROZEN, n), True),
    "frozen in an eyepiece, with a clock": (lambda n: stamped(in_an_eyepiece(FROZEN), n), True),
    "a capture card's blue screen": (lambda n: np.full_like(STILL, (200, 0, 0)), True),
    "still": (lambda n: noisy(STILL, n), False),
    "still in an eyepiece, with a clock": (lambda n: stamped(in_an_eyepiece(noisy(STILL, n)), n), False),
    "black": (lambda n: np.full_like(STILL, 4), False),
    "black, with a caption": (lambda n: stamped(np.zeros_like(STILL), 0), False),
    "burnt out": (lambda n: np.full_like(STILL, 255), False),
}


@pytest.mark.parametrize("coding", ["JPEG", "H.264"])
@pytest.mark.parametrize("scene", SCENES)
def test_only_a_frozen_camera_is_called_frozen(scene, coding):
    draw, frozen = SCENES[scene]
    contents = [draw(number) for number in range(16)]
    if coding == "JPEG":
        contents = [encode_jpeg(image) for image in contents]
    else:
        decoder = av.CodecContext.create("h264", "r")
        contents = [frame for data in h264_packets(contents, g="3") for frame in decoder.decode(av.Packet(data))]
    watch, frames = FreezeWatch(), [Frame(content, arrived=number / 2) for number, content in enumerate(contents)]
    verdicts = [watch.is_frozen(frame, frame.reduced((128, 128)).pixels) for frame in frames]
    assert not any(verdicts[:7]) and verdicts[-3:] == [frozen] * 3
