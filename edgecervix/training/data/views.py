"""Geometric augmentation: where the camera stands, and what frames its picture."""

import cv2
import numpy as np

from edgecervix.core.types import Array, Image, Size
from edgecervix.imaging.images import size_of
from edgecervix.imaging.sampling import doubled
from edgecervix.imaging.zoom import CROP_OVER_BOX

Rng = np.random.Generator
_ASPECTS = (4 / 3, 4 / 3, 16 / 9, 16 / 9, 1.0, 3 / 4, 9 / 16)


def random_view(
    rng: Rng, image: Image, label: Array, size_wh: Size, *, keep_axes: bool, zoomed: bool = False
) -> tuple[Image, Array]:
    """A view at the network's size, with its label from 0 to 255. A box stays a box only with `keep_axes`.

    `zoomed` asks for what a second look sees: a square about the cervix.
    """
    width, height = size_of(image)
    x, y, label_width, label_height = cv2.boundingRect(label) if label.any() else (0, 0, width, height)
    angle = _angle(rng, keep_axes)
    own_aspect = height / width if abs(np.sin(angle)) > 0.95 and rng.random() < 0.7 else width / height
    aspect = (own_aspect if rng.random() < 0.55 else rng.choice(_ASPECTS)) * np.exp(rng.normal(0, 0.06))
    extent = np.sqrt(width * height) * np.array([np.sqrt(aspect), 1 / np.sqrt(aspect)])
    centre, cervix = np.array([width, height]) / 2, np.array([x + label_width / 2, y + label_height / 2])
    kind = rng.random()
    if zoomed:
        aspect, extent = 1.0, np.full(2, CROP_OVER_BOX * max(label_width, label_height) * np.exp(rng.normal(0, 0.17)))
        centre = cervix + rng.normal(0, 0.06, 2) * extent
    elif kind < 0.24:  # far and off-centre, but no smaller than a fifth of the view
        share = np.sqrt(label_width * label_height / (width * height))
        extent *= min(rng.uniform(1.2, 2.5), max(1.0, share / 0.2))
        centre = cervix + rng.uniform(-0.27, 0.27, 2) * extent.min()
    elif kind < 0.36:  # close up
        extent *= np.sqrt(label_width * label_height / (width * height)) * rng.uniform(0.6, 1.25)
        centre = cervix + rng.uniform(-0.15, 0.15, 2) * extent.min()
    else:
        extent *= np.exp(rng.uniform(-0.25, 0.15))
        centre = centre + rng.uniform(0, 0.5) * (cervix - centre) + rng.normal(0, 0.06, 2) * extent.min()

    cos, sin = np.cos(angle), np.sin(angle)
    turn = np.array([[cos, -sin], [sin, cos]]) * [[rng.choice((-1, 1))], [1]]

    def matrix(out_wh: Size) -> Array:
        linear = (out_wh / extent)[:, None] * turn
        return np.column_stack([linear, np.divide(out_wh, 2) - 0.5 - linear @ (centre - 0.5)])

    # Reflection would show a second cervix that the label lacks.
    fill = rng.random()
    border = cv2.BORDER_REPLICATE if fill < 0.25 else cv2.BORDER_CONSTANT
    colour = (rng.uniform(0.6, 1, 3) * rng.uniform(0, 255) * (fill > 0.8)).tolist()
    large = cv2.warpAffine(image, matrix(doubled(size_wh)), doubled(size_wh), borderMode=border, borderValue=colour)
    view = cv2.resize(large, size_wh, interpolation=cv2.INTER_AREA)
    view_label = cv2.warpAffine(label, matrix(size_wh), size_wh)
    if not keep_axes:
        view, view_label = _frame(rng, view, view_label, aspect)
    return view, view_label


def scaled_view(rng: Rng, image: Image, label: Array, size_wh: Size, *, mirror: bool) -> tuple[Image, Array]:
    """The whole picture, up to a fifth larger or smaller."""
    zoom = np.exp(rng.uniform(-0.18, 0.18)) * np.array([rng.choice((-1, 1)) if mirror else 1, 1])
    place = 0.5 + (rng.random(2) - 0.5) * (1 - np.abs(zoom))

    def warped(pixels: Array, out_wh: Size) -> Array:
        scale = zoom * out_wh / size_of(pixels)
        shift = place * out_wh - 0.5 - scale * (np.divide(size_of(pixels), 2) - 0.5)
        return cv2.warpAffine(pixels, np.column_stack([np.diag(scale), shift]), out_wh)

    return cv2.resize(warped(image, doubled(size_wh)), size_wh, interpolation=cv2.INTER_AREA), warped(label, size_wh)


def _angle(rng: Rng, keep_axes: bool) -> float:
    kind = rng.random()
    quarter_turns = rng.integers(4) * np.pi / 2 if kind < 0.45 else 0.0
    if keep_axes:
        return float(quarter_turns)
    return float(rng.uniform(0, 2 * np.pi) if kind > 0.77 else quarter_turns + rng.normal(0, 0.12))


def _frame(rng: Rng, view: Image, label: Array, aspect: float) -> tuple[Image, Array]:
    """Black bars or a round vignette. What they hide is not cervix."""
    kind = rng.random()
    if kind > 0.2:
        return view, label
    width, height = size_of(view)
    x = np.linspace(-0.5, 0.5, width, dtype=np.float32)[None] * float(np.sqrt(aspect))
    y = np.linspace(-0.5, 0.5, height, dtype=np.float32)[:, None] / float(np.sqrt(aspect))
    if kind < 0.13:
        inside = (rng.uniform(0.38, 0.6) - np.hypot(x, y)) / rng.uniform(0.005, 0.08)
    else:
        across = np.abs(x / x.max()) + 0 * y if rng.random() < 0.6 else np.abs(y / y.max()) + 0 * x
        inside = (rng.uniform(0.6, 0.95) - across) * 100
    light = np.clip(inside + 0.5, 0, 1)
    visible = label * (light > 0.5)
    if visible.sum() < 0.5 * label.sum():
        return view, label
    return (view * light[..., None]).astype(np.uint8), visible
