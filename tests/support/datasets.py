"""A phantom and its labels, to write small datasets with."""

import json
from pathlib import Path

import cv2
import numpy as np

from edgecervix.core.files import write_file
from edgecervix.data.phantom import phantom
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.imaging.images import encode_jpeg, encode_png
from edgecervix.imaging.overlap import box_of

ROOT = Path("set")
SIZE_WH = 160, 120
IMAGE, MASK = phantom(2, SIZE_WH)
JPEG, BOX = encode_jpeg(IMAGE), box_of(MASK)
RING = cv2.findContours(MASK.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0].reshape(-1, 2)


def put(name, content=JPEG):
    """An array becomes a PNG, and a list or a dict JSON."""
    if isinstance(content, np.ndarray):
        content = encode_png(content * np.uint8(255) if content.dtype == bool else content)
    write_file(ROOT / name, json.dumps(content) if isinstance(content, list | dict) else content, durable=False)
    return ROOT / name


def put_masks(*masks):
    for number, mask in enumerate(masks):
        put(f"images/{number}.jpg"), put(f"masks/{number}.png", mask)


def verified(*classes, root=ROOT):
    dataset = open_dataset(root, classes)
    dataset.verify()
    return dataset.samples
