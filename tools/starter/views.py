"""Wide views, a program's window and faults of video, as the starter is measured under them.

They share no code with the training augmentation. Each takes a picture and its true mask, and returns both.
"""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from edgecervix.core.types import Image, Mask, Size
from tools.starter.shifts import Pair

_FULL_HD = 1920, 1080


def _scaled(image: Image, mask: Mask, size_wh: Size) -> Pair:
    how = cv2.INTER_AREA if size_wh[0] < image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(image, size_wh, interpolation=how), cv2.resize(mask.view(np.uint8) * 255, size_wh) > 127


def _placed(frame: Image, image: Image, mask: Mask, x: int, y: int) -> Pair:
    truth, place = np.zeros(frame.shape[:2], bool), np.s_[y : y + len(mask), x : x + mask.shape[1]]
    frame[place], truth[place] = image, mask
    return frame, truth


def small(share: float, colour: tuple[int, int, int], image: Image, mask: Mask) -> Pair:
    """The cervix fills `share` of a 1440×1080 frame of one colour, at a place that the picture decides."""
    rng, size = np.random.default_rng(int(mask.sum())), np.array([1440, 1080])
    scale = min((share * size.prod() / mask.sum()) ** 0.5, *(size / mask.shape[::-1]))
    inner = (scale * np.array(mask.shape[::-1])).astype(int)
    x, y = (rng.uniform(0.15, 0.85, 2) * (size - inner)).astype(int)
    return _placed(np.full((1080, 1440, 3), colour, np.uint8), *_scaled(image, mask, tuple(inner)), x, y)


def window(image: Image, mask: Mask) -> Pair:
    """At 720 of a screen's 1080 rows, under a title bar, beside five thumbnails and a form."""
    frame = np.full((1080, 1920, 3), 236, np.uint8)
    frame[:60], frame[60:, :300] = (140, 80, 30), 205
    for number in range(5):
        frame[90 + 195 * number :][:180, 30:270] = cv2.resize(np.rot90(image, 2 * number), (240, 180))
        cv2.putText(frame, "Findings: ____", (1520, 200 + 120 * number), cv2.FONT_HERSHEY_SIMPLEX, 1.3, (40, 40, 40), 2)
    return _placed(frame, *_scaled(image, mask, (min(1140, 720 * mask.shape[1] // len(mask)), 720)), 360, 180)


def resized(size_wh: Size, image: Image, mask: Mask) -> Pair:
    return _scaled(image, mask, size_wh)


def interlaced(image: Image, mask: Mask) -> Pair:
    """1080i whose second field is 40 px to the right. The truth is the first field's."""
    frame, truth = _scaled(image, mask, _FULL_HD)
    frame[1::2, 40:] = frame[1::2, :-40].copy()
    return frame, truth


def row_noise(image: Image, mask: Mask) -> Pair:
    """4K, with each row off by a Gaussian of sigma 5."""
    frame, truth = _scaled(image, mask, (3840, 2160))
    rows = np.random.default_rng(int(mask.sum())).normal(0, 5, (2160, 1, 1)).round().astype(np.int16)
    return (frame + rows).clip(0, 255).astype(np.uint8), truth


Change = Callable[[Image, Mask], Pair]
WIDE_VIEWS: dict[str, Change] = {
    **{
        f"{share:.0%} of the frame, {name} surround": partial(small, share, colour)
        for name, colour in (("dark", (12, 12, 14)), ("skin-coloured", (125, 150, 205)))
        for share in (0.1, 0.05, 0.03)
    },
    "in a program's window, among thumbnails": window,
}
# Each with the sound frame that it is set against.
VIDEO_FAULTS: dict[str, tuple[Change, Change]] = {
    "1080i, fields 40 px apart": (interlaced, partial(resized, _FULL_HD)),
    "4K, row noise of sigma 5": (row_noise, partial(resized, (3840, 2160))),
}
