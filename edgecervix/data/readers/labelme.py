"""LabelMe: one JSON file an image."""

import base64
import io
import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image as Pillow
from pydantic import BaseModel, Field

from edgecervix.core.errors import InputError
from edgecervix.core.schema import validated
from edgecervix.core.types import Mask, Size
from edgecervix.data.readers.labels import Reading
from edgecervix.data.readers.shapes import BOX, PIXELS, POLYGON, Drawing, Shape, ellipse, placed, size_or_none


class _Shape(BaseModel, coerce_numbers_to_str=True, allow_inf_nan=False):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    mask: str | None = None


class _File(BaseModel):
    shapes: list[_Shape]
    image_path: str | None = Field(None, alias="imagePath")
    width: int | None = Field(None, alias="imageWidth")
    height: int | None = Field(None, alias="imageHeight")


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and "shapes" in content


def read_labelme(path: Path, content: Any, reading: Reading) -> None:
    file = validated(_File, content, path, "Save it again from LabelMe.")
    image, shapes = image_of(path, file.image_path, reading), [_shape(shape) for shape in file.shapes]
    reading.drawings.append(Drawing(image, path, shapes, size_or_none(file.width, file.height), shift=0.5))


def image_of(label: Path, name: str | None, reading: Reading) -> Path:
    """The image that one label file belongs to. People rename the pair, which leaves the name inside it stale."""
    found, errors = [], []
    for candidate in filter(None, (name, label.stem)):
        try:
            found.append(reading.finder.find(candidate, label))
        except InputError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    if found[0] != found[-1]:
        raise InputError(f"{label} is named after {found[-1].name}, but says that it labels {name}. Correct one.")
    return found[0]


def _shape(shape: _Shape) -> Shape:
    kind, points = (shape.shape_type or POLYGON).lower(), shape.points
    flat = [value for point in points for value in point]
    if kind in ("rectangle", "oriented_rectangle"):
        return Shape(shape.label, BOX, flat)
    if kind == "circle" and len(points) == 2:
        radius = math.dist(*points)
        return Shape(shape.label, POLYGON, ellipse(*points[0], radius, radius))
    if kind == PIXELS:
        return Shape(shape.label, PIXELS, paint=partial(_patch, shape))
    return Shape(shape.label, kind, flat)


def _patch(shape: _Shape, size_wh: Size) -> Mask:
    """A PNG in base64, between two corners that both lie inside it."""
    (x0, y0), (x1, y1) = shape.points
    try:
        with Pillow.open(io.BytesIO(base64.b64decode(shape.mask or "")), formats=["PNG"]) as patch:
            if abs(patch.width - 1 - abs(x1 - x0)) > 2 or abs(patch.height - 1 - abs(y1 - y0)) > 2:
                raise ValueError("the patch does not fit its corners")
            return placed(np.asarray(patch.convert("L")) > 0, int(min(x0, x1)), int(min(y0, y1)), size_wh)
    except (OSError, SyntaxError, OverflowError, Pillow.DecompressionBombError) as error:
        raise ValueError("the patch is damaged") from error
