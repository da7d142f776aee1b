import threading
from itertools import count, islice

import av
import numpy as np
import pytest

from edgecervix.core.errors import InputError
from edgecervix.imaging.frames import Frame
from edgecervix.imaging.read_ahead import read_ahead

NETWORK_WH = 128, 128


def frame(number, form="yuv420p"):
    pixels = np.random.default_rng(number).integers(0, 255, (180, 320, 3), np.uint8)
    return Frame(av.VideoFrame.from_ndarray(pixels, "bgr24").reformat(format=form), 90, number / 30)


@pytest.mark.parametrize("length", [0, 1, 33, 150])
def test_every_frame_comes_in_order_and_a_damaged_one_stays_a_gap(length):
    frames = list(read_ahead((None if n == 5 else frame(n) for n in range(length)), NETWORK_WH))
    assert [f and f.seconds for f in frames] == [None if n == 5 else n / 30 for n in range(length)]


@pytest.mark.parametrize("form", ["yuv420p", "yuvj422p", "yuv420p10le", "rgb24"])
def test_a_second_look_still_has_every_pixel(form):
    (ahead,) = read_ahead((frame(0, form) for _ in range(1)), NETWORK_WH)
    kept = ahead.reduced(NETWORK_WH)
    assert kept.size_wh == (180, 320) and np.array_equal(kept.pixels, frame(0, form).reduced(NETWORK_WH).pixels)
    assert np.array_equal(kept.finer((180, 320)), frame(0, form).picture().pixels)


def test_few_large_frames_are_held_at_once():
    made = count(1)
    large = (Frame(av.VideoFrame(1920, 1080), seconds=next(made)) for _ in range(20))
    frames = read_ahead(large, NETWORK_WH)
    taken = list(islice(frames, 3))
    frames.close()
    assert next(made) - 1 - len(taken) <= 4


def test_an_error_comes_after_the_frames_before_it():
    def cut_off():
        yield from map(frame, range(10))
        raise InputError("cut off")

    frames = read_ahead(cut_off(), NETWORK_WH)
    assert len(list(islice(frames, 10))) == 10
    with pytest.raises(InputError, match="cut off"):
        next(frames)


def test_closing_stops_the_reader_and_closes_the_file():
    before, endless = set(threading.enumerate()), (frame(n) for n in count())
    frames = read_ahead(endless, NETWORK_WH)
    next(frames)
    frames.close()
    assert set(threading.enumerate()) <= before and next(endless, None) is None
