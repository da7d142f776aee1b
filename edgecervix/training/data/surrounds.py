"""Wide views: a picture made small, within what a phone or a screen shows around it."""

from collections.abc import Callable

import cv2
import numpy as np

from edgecervix.core.types import Array, Image, Size
from edgecervix.data.synthetic.painting import clouds, to_image
from edgecervix.imaging.images import size_of
from edgecervix.imaging.sampling import shrink

Rng = np.random.Generator
_ASPECTS = (4 / 3, 16 / 9, 16 / 9, 1.0, 3 / 4, 9 / 16)
_SHARES = (0.018, 0.3)  # of the view, that the cervix fills
_DARKEST_SKIN, _LIGHTEST_SKIN = np.array([35, 50, 95]), np.array([175, 195, 240])


def wide_view(
    rng: Rng, image: Image, label: Array, size_wh: Size, backdrop: Callable[[], Image]
) -> tuple[Image, Array]:
    """`backdrop` gives a picture with no cervix. In a program's window, thumbnails lie beside the picture."""
    aspect, window = rng.choice(_ASPECTS), rng.random() < 0.2
    share = np.exp(rng.uniform(*np.log((0.07, 0.3) if window else _SHARES)))
    area = min(0.8, share / max(0.15, np.count_nonzero(label) / label.size if label.any() else 0.45))
    if rng.random() < 0.3:
        image, label = (np.ascontiguousarray(a.swapaxes(0, 1)) for a in (image, label))
    flip = int(rng.integers(-1, 3))
    if flip < 2:
        image, label = cv2.flip(image, flip), cv2.flip(label, flip)
    stretch = np.sqrt(label.shape[1] / len(label) / aspect)
    inner = np.minimum(np.sqrt(area) * np.array([stretch, 1 / stretch]), 1) * size_wh
    corner = rng.beta(1.5, 1.5, 2) * (size_wh - inner)

    view = _window(rng, size_wh) if window else _surround(rng, size_wh, backdrop)
    view_label = np.zeros(size_wh[::-1], np.uint8)
    if window:
        small, along = inner * rng.uniform(0.2, 0.45), int(rng.integers(2))
        start = rng.choice((0.02, 0.98), 2) * (size_wh - small)
        for number in range(int(rng.integers(2, 8))):
            start[along] = 2 + number * small[along] * 1.12
            # A thumbnail is a cervix too. The outline goes to the largest.
            turn = int(rng.integers(-1, 2))
            _paste(view, view_label, cv2.flip(image, turn), cv2.flip(label, turn), start, small, 0)
    _paste(view, view_label, image, label, corner, inner, 0 if window or rng.random() < 0.5 else rng.uniform(0.03, 0.2))
    return view, view_label


def _surround(rng: Rng, size_wh: Size, backdrop: Callable[[], Image]) -> Image:
    kind = rng.random()
    if kind < 0.25:
        return cv2.resize(backdrop(), size_wh, interpolation=cv2.INTER_AREA)
    if kind < 0.55:
        colour = rng.uniform(0, 45) * rng.uniform(0.6, 1, 3)
    else:
        colour = (_DARKEST_SKIN + rng.random() ** 0.6 * (_LIGHTEST_SKIN - _DARKEST_SKIN)) * rng.uniform(0.88, 1.12, 3)
    textures = (0.2, 3), (0.08, 12), (0.04, 50)
    shade = np.sum([rng.uniform(0, most) * clouds(rng, size_wh, cells) for most, cells in textures], 0)
    return to_image(colour * (1 + shade * (rng.random() < 0.65))[..., None])


def _window(rng: Rng, size_wh: Size) -> Image:
    """Panels, buttons and lines of text."""
    grey = rng.uniform(200, 255) if rng.random() < 0.55 else rng.uniform(15, 130)
    view = np.full((*size_wh[::-1], 3), grey, np.uint8)
    for _ in range(rng.integers(3, 25)):
        near, extent = (
            rng.uniform(-0.1, 1, 2) * size_wh,
            rng.uniform(0.02, 0.5, 2) * size_wh * rng.choice((0.1, 1, 3), 2),
        )
        colour = rng.uniform(0, 255, 3) if rng.random() < 0.25 else np.full(3, grey + rng.normal(0, 45)).clip(0, 255)
        cv2.rectangle(view, near.astype(int).tolist(), (near + extent).astype(int).tolist(), colour.tolist(), -1)
    return view


def _paste(view: Image, view_label: Array, image: Image, label: Array, corner: Array, size: Array, fade: float) -> None:
    """`fade` is the share of each side over which the picture blends into its surround. The cervix never fades."""
    (x, y), (width, height) = corner.astype(int), size.astype(int).clip(2)
    place = np.s_[y : y + height, x : x + width]
    rows, columns = view_label[place].shape
    if not rows * columns:
        return
    picture = shrink(image, (width, height))[:rows, :columns]
    mask = cv2.resize(label, (width, height), interpolation=cv2.INTER_AREA)[:rows, :columns]
    if fade:
        across, down = ((1 - np.abs(np.linspace(-1, 1, n, dtype=np.float32))) / (2 * fade) for n in size_of(mask))
        cover = np.maximum(np.minimum(across, down[:, None]).clip(0, 1), mask / np.float32(255)).astype(np.float32)
        picture = cv2.blendLinear(picture, view[place], cover, 1 - cover)
    view[place], view_label[place] = picture, mask
