"""One phantom's mask, as LabelMe 5.8 saved it and as Ultralytics 8.4 converted it."""

from pathlib import Path

import cv2
import pytest

from edgecervix.data.readers.layouts import open_dataset
from edgecervix.imaging.overlap import dice

WRITTEN = Path(__file__).with_name("written")


@pytest.mark.parametrize("tool", ["labelme", "yolo"])
def test_it_gives_the_mask_back(tool):
    (sample,) = open_dataset(WRITTEN / tool)
    assert dice(sample.mask(), cv2.imread(str(WRITTEN / "mask.png"), cv2.IMREAD_GRAYSCALE) > 0) >= 0.99
