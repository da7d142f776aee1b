"""Shapes as labelling tools draw them, and the masks and boxes that they become."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edgecervix.core.errors import InputError
from edgecervix.core.types import Array, Box, Mask, Size
from edgecervix.imaging.images import Header, upright
from edgecervix.imaging.overlap import box_of

POLYGON, BOX, PIXELS = "polygon", "box", "mask"
_LEAST_PIXELS = 4


@dataclass(frozen=True)
class Shape:
    name: str  # of its class
    kind: str  # POLYGON, BOX or PIXELS; any other is the tool's word for a shape that has no area
    points: Sequence[float] = ()  # x, y, x, y, ...; a box is whatever spans them
    paint: Callable[[Size], Mask] | None = None  # of PIXELS; raises ValueError if they do not fit
    by_model: bool = False  # the tool says that a model drew it, and that nobody has changed it


@dataclass(frozen=True)
class Drawing:
    """One image's shapes."""

    image: Path
    file: Path
    shapes: Sequence[Shape]
    size_wh: Size | None = None  # of the picture that they were drawn on; None means the upright image
    fractions: bool = False  # of the width and height, in place of pixels
    shift: float = 0.0  # 0.5 where a polygon's coordinates name pixels; ours name the lines between them
    shows_none: bool = False  # having no shapes says that there is no cervix
    split: str | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return str(self.file) if self.file.stem == self.image.stem else f"{self.file} ({self.image.name})"

    def mask(self, header: Header) -> Mask:
        from pycocotools import mask as coco

        (width, height), orientation = self._canvas(header)
        mask = np.zeros((height, width), bool)
        for shape in self.shapes:
            if shape.kind == POLYGON:
                points = (self.in_pixels(shape, header) + self.shift).ravel().tolist()
                mask |= coco.decode(coco.frPyObjects([points], height, width))[..., 0] > 0
            elif shape.paint:
                try:
                    mask |= shape.paint((width, height))
                except ValueError as error:
                    raise InputError(f"{self} has a mask that does not fit its image. Export it again.") from error
        if self.shapes and np.count_nonzero(mask) < _LEAST_PIXELS:
            raise InputError(f"{self} has a shape that covers next to nothing of its image. Check its units.")
        return upright(mask, orientation)

    def box(self, header: Header) -> Box:
        (width, height), orientation = self._canvas(header)
        corners = np.vstack([self.in_pixels(shape, header) for shape in self.shapes if shape.kind == BOX])
        corners = corners.clip(0, (width, height))
        if orientation > 4:
            corners = corners[:, ::-1]
        mirrored = [orientation in (6, 7), orientation in (7, 8)]
        corners = np.where(mirrored, np.subtract(header.size_wh, corners), corners)
        if any(shape.kind != BOX for shape in self.shapes) and (drawn := box_of(self.mask(header))):
            corners = np.vstack([corners, np.reshape(drawn, (2, 2))])
        x0, y0, x1, y1 = map(float, [*corners.min(0), *corners.max(0)])
        if x1 - x0 < 2 or y1 - y0 < 2:
            raise InputError(f"{self} has a box that covers next to nothing of its image. Check its units.")
        return x0, y0, x1, y1

    def in_pixels(self, shape: Shape, header: Header) -> Array:
        size_wh, count = self._canvas(header)[0], len(shape.points)
        if count % 2 or count < (6 if shape.kind == POLYGON else 4):
            raise InputError(f"{self} has a shape with {count} coordinates. Draw it again.")
        points = np.reshape(shape.points, (-1, 2))
        if not (np.abs(points / (1 if self.fractions else size_wh) - 0.5) < 1.0).all():
            raise InputError(f"{self} has a shape far outside its image. Check its units.")
        return points * (np.array(size_wh, float) if self.fractions else 1.0)

    def _canvas(self, header: Header) -> tuple[Size, int]:
        if self.size_wh in (None, header.size_wh):
            return header.size_wh, 1
        if self.size_wh == header.stored_wh:  # drawn by a tool that ignores EXIF rotation
            return header.stored_wh, header.orientation
        raise InputError(f"{self} was drawn on {self.size_wh}, but the image is {header.size_wh}. Export it again.")


def size_or_none(width: float | None, height: float | None) -> Size | None:
    """Tools write null or 0 where they could not open the image."""
    return (int(width), int(height)) if width and height else None


def turned(points: Sequence[float], about: Sequence[float], degrees: float) -> list[float]:
    """Clockwise on the screen."""
    turn, pivot = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees))), complex(*about)
    moved = (pivot + (complex(x, y) - pivot) * turn for x, y in zip(points[::2], points[1::2], strict=True))
    return [value for point in moved for value in (point.real, point.imag)]


def rectangle(x0: float, y0: float, x1: float, y1: float, degrees: float = 0.0) -> list[float]:
    """Its four corners, turned about its middle."""
    corners = [x0, y0, x1, y0, x1, y1, x0, y1]
    return turned(corners, ((x0 + x1) / 2, (y0 + y1) / 2), degrees) if degrees else corners


def ellipse(x: float, y: float, across: float, down: float, degrees: float = 0.0) -> list[float]:
    """By its middle and its radii."""
    turns = [step * math.tau / 90 for step in range(90)]
    return turned([v for t in turns for v in (x + across * math.cos(t), y + down * math.sin(t))], (x, y), degrees)


def placed(patch: Mask, left: int, top: int, size_wh: Size) -> Mask:
    mask = np.zeros(size_wh[::-1], bool)
    patch, left, top = patch[max(0, -top) :, max(0, -left) :], max(0, left), max(0, top)
    window = mask[top : top + patch.shape[0], left : left + patch.shape[1]]
    window[:] = patch[: window.shape[0], : window.shape[1]]
    return mask


def from_runs(runs: Sequence[int], count: int) -> Mask:
    """Lengths of background and foreground by turns, which must fill `count` pixels."""
    if min(runs, default=-1) < 0 or sum(runs) != count:
        raise ValueError("the runs do not fill the mask")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs)
