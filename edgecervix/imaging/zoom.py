"""Where to take a second look at a small cervix. Crops and boxes are x0, y0, x1, y1 in shares of the frame."""

import math

import cv2
import numpy as np

from edgecervix.core.types import Array, Box, Image, Size
from edgecervix.imaging.crops import pixels_of
from edgecervix.imaging.images import Picture, size_of
from edgecervix.imaging.sampling import INTERLACED_FROM

SMALL_BELOW = 0.17  # the share of the frame that the outline's box covers
CROP_OVER_BOX = 1.7  # on the box's longer side
LEAST_SIDE = 0.15  # of the frame's shorter side
FIRST_WEIGHT = 0.7  # of the first look, times the crop's side as a share of the frame's
CLEARANCE = 0.03  # of a crop's side, between an outline and an edge that cuts through the frame
_LEAST_FILL = 0.3  # of a crop's side, for the outline's longer one


def bounds(ring: Array) -> Box:
    xs, ys = ring.T.tolist()
    return min(xs), min(ys), max(xs), max(ys)


def is_small(box: Box) -> bool:
    return (box[2] - box[0]) * (box[3] - box[1]) < SMALL_BELOW


def crop_around(box: Box, size_wh: Size) -> Box:
    """A square in pixels about the box's centre, moved and cut to lie within the frame."""
    (width, height), (x0, y0, x1, y1) = size_wh, box
    side = max(CROP_OVER_BOX * max((x1 - x0) * width, (y1 - y0) * height), LEAST_SIDE * min(size_wh))
    across, down = min(1.0, side / width), min(1.0, side / height)
    left, top = min(max(0.0, (x0 + x1 - across) / 2), 1 - across), min(max(0.0, (y0 + y1 - down) / 2), 1 - down)
    return left, top, left + across, top + down


def cuts(crop: Box, box: Box) -> bool:
    """Whether a region runs into an edge of its crop that is not the frame's. `box` is in shares of the crop."""
    margins = box[0], box[1], 1 - box[2], 1 - box[3]
    beyond = crop[0], crop[1], 1 - crop[2], 1 - crop[3]
    return any(margin < CLEARANCE and more > 0.005 for margin, more in zip(margins, beyond, strict=True))


def suits(crop: Box, box: Box) -> bool:
    """Whether a crop holds a region whole, and closely enough to serve again. `box` is in shares of the crop."""
    return not cuts(crop, box) and max(box[2] - box[0], box[3] - box[1]) >= _LEAST_FILL


def fused(first: Array, second: Array, crop: Box) -> Array:
    """A weighted mean of a crop's logits and the whole frame's there. The wider the crop, the more the frame's count.

    On a blurred picture the second look alone can change with a pixel's shift of its crop.
    """
    (x0, y0, x1, y1), (width, height) = crop, size_of(first)
    across, down = x1 - x0, y1 - y0
    matrix = np.array([[across, 0, x0 * width + (across - 1) / 2], [0, down, y0 * height + (down - 1) / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    seen = cv2.warpAffine(first, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return second + np.float32(FIRST_WEIGHT * math.sqrt(across * down)) * (seen - second)


def cropped(picture: Picture, crop: Box, network_wh: Size) -> tuple[Image, Box]:
    """The crop's pixels, decoded finely enough for the network, and the crop as whole pixels made it."""
    x0, y0, x1, y1 = crop
    needed_wh = math.ceil(network_wh[0] / (x1 - x0)), math.ceil(network_wh[1] / (y1 - y0))
    pixels = pixels_of(picture, needed_wh)
    width, height = size_of(pixels)
    left, top = min(round(x0 * width), width - 1), min(round(y0 * height), height - 1)
    top -= top % 2  # the same field as in the whole frame
    right, bottom = max(left + 1, round(x1 * width)), max(top + 1, round(y1 * height))
    exact = left / width, top / height, right / width, bottom / height
    return pixels[top : bottom : 2 if height >= INTERLACED_FROM else 1, left:right], exact
