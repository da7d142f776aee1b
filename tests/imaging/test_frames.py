import re
import weakref
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from edgecervix.data.phantom import phantom
from edgecervix.imaging.frames import Frame
from edgecervix.imaging.images import encode_jpeg, read_image
from edgecervix.imaging.overlap import dice
from edgecervix.imaging.quality import WORKING_WH

IMAGE = phantom(0, (320, 240))[0]
JPEG = encode_jpeg(IMAGE)


def test_a_whole_jpeg_is_passed_on_byte_for_byte():
    assert Frame(JPEG).untouched() == (".jpg", JPEG)


def test_missing_huffman_tables_are_put_back():
    bare = JPEG[: JPEG.index(b"\xff\xc4")] + JPEG[JPEG.index(b"\xff\xda") :]
    assert not re.search(b"\xff\xc4", bare) and Frame(bare).jpeg == JPEG


@pytest.mark.parametrize("content", [JPEG, IMAGE])
@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_the_network_and_the_stored_file_see_the_same_rotation(content, rotation):
    frame = Frame(content, rotation)
    suffix, data = frame.untouched()
    Path(f"a{suffix}").write_bytes(data)
    assert np.array_equal(read_image(Path(f"a{suffix}")), frame.picture().pixels)
    assert cv2.absdiff(frame.picture().pixels, np.rot90(IMAGE, -rotation // 90)).mean() < 4


def test_a_frame_is_freed_without_a_garbage_collection():
    frame = Frame(JPEG)
    assert frame.reduced((32, 32)).finer
    alive = weakref.ref(frame)
    del frame
    assert alive() is None


@pytest.mark.parametrize("rotation", [0, 90])
def test_a_large_video_frame_gives_the_outline_of_its_pixels(segmenter, rotation):
    yuv = av.VideoFrame.from_ndarray(phantom(3, (1920, 1080))[0], "bgr24").reformat(format="yuv420p")
    frame = Frame(yuv, rotation)
    reduced, full = segmenter(frame.reduced(segmenter.outliner.size_wh)), segmenter(frame.picture())
    assert reduced.found and dice(reduced.mask, full.mask) > 0.985


@pytest.mark.parametrize("is_jpeg", [True, False])
def test_a_small_network_takes_no_detail_from_the_hints(is_jpeg):
    image = phantom(0, (640, 480))[0]
    frame = Frame(encode_jpeg(image) if is_jpeg else av.VideoFrame.from_ndarray(image, "bgr24"))
    assert frame.reduced((48, 48)).pixels.shape[1] < WORKING_WH[0] <= frame.detailed().shape[1]
