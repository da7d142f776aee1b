import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from edgecervix.imaging.outlines import raw_mask, trace
from edgecervix.imaging.overlap import box_of
from edgecervix.imaging.sampling import shrink


def disc(x, y, radius):
    rows, columns = np.indices((32, 32), np.float32) + 0.5
    return radius - np.hypot(columns - x, rows - y)


def test_the_outline_lies_between_cells_on_the_true_circle():
    outline = trace(disc(14.3, 17.1, 8.4), 1.0, (1920, 960)).outline
    assert np.abs(np.hypot(*((outline + 0.5) / (60, 30) - (14.3, 17.1)).T) - 8.4).max() < 0.03


def test_holes_are_filled_and_islands_dropped():
    logits = np.maximum(np.minimum(disc(14, 14, 9), -disc(14, 14, 3)), disc(28, 28, 2))
    mask, raw = trace(logits, 1.0, (320, 320)).mask, raw_mask(logits, (320, 320))
    assert (mask[140, 140], mask[280, 280]) == (True, False)
    assert (raw[140, 140], raw[280, 280]) == (False, True)


def test_a_close_up_fills_the_frame_to_its_corners():
    result = trace(np.ones((32, 32), np.float32), 1.0, (641, 479))
    assert result.mask.all() and result.box == (0, 0, 641, 479)


@pytest.mark.parametrize(
    ("logits", "presence"), [(disc(16, 16, 8), 0.49), (disc(16, 16, -1), 1.0), (disc(16.5, 16.5, 0.3), 1.0)]
)
def test_nothing_found(logits, presence):
    result = trace(logits, presence, (64, 48))
    assert (result.found, result.box, result.outline.shape, result.mask.shape) == (False, None, (0, 2), (48, 64))
    assert not result.mask.any()


@given(arrays(np.float32, (6, 7), elements=st.floats(-30, 30, width=32)), st.integers(1, 90), st.integers(1, 90))
def test_outline_box_and_mask_agree_for_any_map(logits, width, height):
    result = trace(logits, 1.0, (width, height))
    assert result.box == box_of(result.mask)
    assert (result.outline >= 0).all() and (result.outline <= (width - 1, height - 1)).all()


@pytest.mark.parametrize("size_hw", [(480, 640), (1080, 1920), (2160, 3840)])
def test_each_pixel_averages_four_samples_from_two_rows(size_hw):
    rng = np.random.default_rng(0)
    noise, rows = rng.integers(0, 256, (*size_hw, 3), np.uint8), rng.integers(0, 256, (size_hw[0], 1, 3), np.uint8)
    assert shrink(noise, (128, 128)).std() < 0.51 * noise.std()
    assert shrink(np.repeat(rows, size_hw[1], 1), (128, 128)).std() < 0.76 * rows.std()


@pytest.mark.parametrize("size_hw", [(480, 720), (576, 720), (1080, 1920), (1081, 1920)])
@pytest.mark.parametrize("side", [96, 128, 240])
def test_only_one_field_is_read(size_hw, side):
    frame = np.zeros((*size_hw, 3), np.uint8)
    frame[1::2] = 255
    assert not shrink(frame, (side, side)).any()


@pytest.mark.parametrize("size_hw", [(135, 240), (360, 640), (480, 640), (1080, 1920), (1921, 1079), (3000, 4000)])
def test_shrinking_moves_nothing_by_over_a_row_of_the_frame_and_takes_any_view(size_hw):
    ys, xs = np.meshgrid(*((np.arange(n, dtype=np.float32) + 0.5) / n * 128 for n in size_hw), indexing="ij")
    small = shrink(np.dstack([ys, xs, xs])[..., ::-1], (128, 128))
    middles = np.arange(128) + 0.5
    assert np.abs(small[..., 0] - middles).max() < 0.1
    assert np.abs(small[..., 2].T - middles).max() < min(0.15, 1.01 * 128 / size_hw[0])
