import numpy as np
import pytest

from edgecervix import InputError, Segmenter
from edgecervix.data.phantom import phantom
from edgecervix.data.synthetic.clips import phantom_clip
from edgecervix.formats.model import STARTER
from edgecervix.imaging.images import encode_jpeg
from edgecervix.imaging.overlap import dice

FRAME, MASK = phantom(0)


@pytest.mark.parametrize("size_wh", [(160, 120), (640, 480), (1920, 1080), (1080, 1440)])
def test_it_finds_the_phantom_at_any_size(segmenter, size_wh):
    frame, mask = phantom(1, size_wh)
    result = segmenter(frame)
    assert result.found and result.confidence > 0.9 and dice(result.mask, mask) > 0.96


def test_a_result_outlives_later_calls_and_the_segmenter():
    with Segmenter.load(STARTER) as segmenter:
        first = segmenter(FRAME)
        outline = first.outline.copy()
        segmenter(phantom(5)[0]), segmenter.track(phantom(6)[0])
    assert np.array_equal(first.outline, outline) and dice(first.mask, MASK) > 0.96


def test_stills_and_tracking_do_not_touch_each_other(segmenter):
    clip, still = phantom_clip(2, (320, 240), noise=3), segmenter(FRAME).outline
    segmenter.reset()
    alone = [segmenter.track(clip.frame(n)).outline for n in range(5)]
    segmenter.reset()
    for number, expected in enumerate(alone):
        assert np.array_equal(segmenter.track(clip.frame(number)).outline, expected)
        assert np.array_equal(segmenter(FRAME).outline, still)


def test_views_and_read_only_arrays(segmenter):
    mirrored = FRAME[:, ::-1]
    mirrored.flags.writeable = False
    assert np.array_equal(segmenter(mirrored).outline, segmenter(mirrored.copy()).outline)
    assert not segmenter(np.zeros((1, 1, 3), np.uint8)).found


def test_a_jpeg_gives_the_arrays_outline(segmenter):
    frame = phantom(0, (1920, 1080))[0]
    assert dice(segmenter(segmenter.decode(encode_jpeg(frame))).mask, segmenter(frame).mask) > 0.99
    with pytest.raises(InputError, match="damaged"):
        segmenter.decode(encode_jpeg(frame)[:9000])


def test_drawing_leaves_the_frame_and_the_inside_alone(segmenter):
    before, drawn = FRAME.copy(), segmenter(FRAME).draw(FRAME)
    assert np.array_equal(FRAME, before) and 0.001 < (drawn != FRAME).any(2).mean() < 0.02
    with pytest.raises(InputError, match="640×480"):
        segmenter(FRAME).draw(FRAME[:100])


@pytest.mark.parametrize("frame", [None, "a.jpg", FRAME[..., 0], FRAME / 255, FRAME[:0], np.zeros((9, 9, 4), np.uint8)])
def test_what_is_no_frame_is_refused(segmenter, frame):
    with pytest.raises(InputError, match="A frame must be"):
        segmenter(frame)
