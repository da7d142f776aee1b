from itertools import pairwise

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecervix import InputError, Result
from edgecervix.data.phantom import phantom
from edgecervix.imaging.crops import square_around
from edgecervix.imaging.images import Picture, decode_jpeg, encode_jpeg
from edgecervix.imaging.overlap import box_of
from tools.studies.crops import SPOILERS

IMAGE, MASK = phantom(1)


def boxed(x0, y0, x1, y1, size_wh):
    return Result(np.array([[x0, y0], [x1 - 1, y0], [x1 - 1, y1 - 1], [x0, y1 - 1]], np.float32), 1.0, size_wh)


@pytest.mark.parametrize(
    ("box", "margin", "square"),
    [
        ((40, 20, 60, 30), 0, (40, 15, 60, 35)),
        ((40, 20, 60, 30), 0.25, (35, 10, 65, 40)),
        ((0, 0, 20, 10), 0.25, (0, 0, 25, 25)),
        ((10, 5, 90, 45), 0, (10, -15, 90, 65)),
    ],
)
def test_the_square_stays_within_the_picture_where_it_fits(box, margin, square):
    assert square_around(box, (100, 50), margin) == square


@given(st.data(), st.integers(1, 90), st.integers(1, 90), st.floats(0, 1), st.sampled_from([None, 1, 16, 64]))
def test_any_crop_is_square_and_holds_the_whole_region(data, width, height, margin, size):
    x0, y0 = data.draw(st.integers(0, width - 1)), data.draw(st.integers(0, height - 1))
    x1, y1 = data.draw(st.integers(x0 + 1, width)), data.draw(st.integers(y0 + 1, height))
    frame, result = np.zeros((height, width, 3), np.uint8), boxed(x0, y0, x1, y1, (width, height))
    frame[y0:y1, x0:x1] = 255
    left, top, right, bottom = result.crop_box(margin)
    assert result.crop(frame, size, margin).shape == (size or right - left, size or bottom - top, 3)
    assert box_of(result.crop(frame, margin=margin)[..., 0] > 0) == (x0 - left, y0 - top, x1 - left, y1 - top)


@pytest.mark.parametrize(("size", "decoded"), [(40, []), (100, [400]), (200, [800]), (None, [1600])])
def test_a_jpeg_is_decoded_again_only_as_finely_as_the_crop_needs(size, decoded):
    jpeg, asked = encode_jpeg(cv2.resize(IMAGE, (1600, 1200)), 95), []
    small, result = decode_jpeg(jpeg, (200, 150)), boxed(601, 403, 1001, 803, (1600, 1200))

    def finer(size_wh):
        asked.append(small.finer(size_wh))
        return asked[-1]

    crop = result.crop(Picture(small.pixels, small.size_wh, finer), size, margin=0)
    whole = cv2.resize(decode_jpeg(jpeg).pixels[403:803, 601:1001], crop.shape[:2], interpolation=cv2.INTER_AREA)
    assert [pixels.shape[1] for pixels in asked] == decoded and cv2.absdiff(crop, whole).mean() < 4


def test_nothing_found_gives_no_crop_and_no_score(segmenter):
    black = np.zeros_like(IMAGE)
    result = segmenter(black)
    look = result.quality(black)
    assert result.crop(black) is None and result.crop_box() is None
    assert (look.score, look.glare, look.brightness, look.hints) == (0, 0, 0, ["too_dark", "no_cervix"])


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (IMAGE[:100], {}, "640×100"),
        (IMAGE[..., 0], {}, "uint8"),
        (None, {}, "uint8"),
        (IMAGE, {"size": 0}, "size"),
        (IMAGE, {"size": 22.5}, "whole number"),
        (IMAGE, {"margin": 10}, "0.1"),
        (IMAGE, {"margin": float("nan")}, "margin"),
    ],
)
def test_a_crop_refuses_what_it_cannot_use(frame, options, cause):
    with pytest.raises(InputError, match=cause):
        boxed(10, 10, 50, 50, (640, 480)).crop(frame, **options)


@pytest.mark.parametrize("damage", SPOILERS)
@pytest.mark.parametrize("seed", [1, 2])
def test_the_score_falls_with_the_damage(segmenter, damage, seed):
    image, mask = phantom(seed)
    result = segmenter(image)
    copies = [image, *(SPOILERS[damage](image, mask, level) for level in (0.25, 0.5, 0.75, 1))]
    scores = [result.quality(copy).score for copy in copies]
    assert all(1 > before > after > 0 for before, after in pairwise(scores)) and scores[0] > 0.6 > 2 * scores[-1]


def test_glare_and_brightness_are_those_inside_the_outline():
    frame = np.full((192, 256, 3), (20, 30, 102), np.uint8)
    frame[:, :96] = 255
    look = boxed(64, 48, 192, 144, (256, 192)).quality(frame)
    assert (look.glare, look.brightness) == pytest.approx((0.25, 0.25 + 0.75 * 0.4), abs=0.01)
