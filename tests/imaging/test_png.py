import io

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edgecervix.imaging.png import encode_mask


@given(st.integers(1, 200), st.integers(1, 200), st.floats(0, 1), st.booleans())
def test_other_decoders_read_a_mask_back_as_0_and_255(width, height, share, turned):
    mask = np.random.default_rng(0).random((height, width)) < share
    mask = mask.T if turned else mask
    png = encode_mask(mask)
    assert np.array_equal(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED), 255 * mask)
    assert np.array_equal(Image.open(io.BytesIO(png)), 255 * mask)
