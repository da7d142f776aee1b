"""Label Studio's JSON and JSON-MIN: polygons, brush masks, ellipses and rectangles, in percent of the picture."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

import numpy as np
from pydantic import BaseModel, Field, RootModel

from edgecervix.core.errors import InputError
from edgecervix.core.schema import validated
from edgecervix.core.types import Array, Mask, Size
from edgecervix.data.readers.labels import Reading
from edgecervix.data.readers.shapes import BOX, PIXELS, POLYGON, Drawing, Shape, ellipse, rectangle, turned
from edgecervix.formats.proposals import is_sealed
from edgecervix.imaging.images import IMAGE_SUFFIXES

_AGAIN = "Export it again as JSON."


class _Region(BaseModel, extra="allow", allow_inf_nan=False):
    original_width: int = Field(gt=0, lt=1 << 20)
    original_height: int = Field(gt=0, lt=1 << 20)
    origin: str | None = None
    points: list[tuple[float, float]] = []
    rle: list[Annotated[int, Field(ge=0, le=255)]] = []
    x: float = 0
    y: float = 0
    width: float | None = None
    height: float | None = None
    across: float | None = Field(None, alias="radiusX")
    down: float | None = Field(None, alias="radiusY")
    rotation: float = 0


class _Result(BaseModel, extra="allow", coerce_numbers_to_str=True):
    id: str | None = None
    value: dict[str, Any] = {}


class _Annotation(BaseModel):
    result: list[_Result] | None = None
    was_cancelled: bool = False


class _Task(BaseModel):
    data: dict[str, Any]
    annotations: list[_Annotation] = []


def is_label_studio(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else content
    return isinstance(first, dict) and ({"data", "annotations"} <= first.keys() or "annotation_id" in first)


def read_label_studio(path: Path, content: Any, reading: Reading) -> None:
    """A task that is unfinished, skipped or only predicted is unlabelled. Several people's regions are united."""
    annotations: dict[str, list[list[_Region]]] = defaultdict(list)
    rows = content if isinstance(content, list) else [content]
    for row in validated(RootModel[list[dict[str, Any]]], rows, path, _AGAIN).root:
        if "data" in row:
            task = validated(_Task, row, path, _AGAIN)
            data, drawn = task.data, [_joined(one.result or []) for one in task.annotations if not one.was_cancelled]
        else:
            data, drawn = row, [[value for cell in row.values() if isinstance(cell, list) for value in cell]]
        annotations[_image_name(path, data)] += [
            [validated(_Region, value, path, _AGAIN) for value in values if _is_region(value)] for values in drawn
        ]
    for name, versions in annotations.items():
        with reading.blaming(path.parent / name.lstrip("/")):
            image, versions = reading.finder.find(name, path), list(filter(None, versions))
            # An imported outline stays as an annotation of its own if somebody corrects a copy of it.
            corrected = [regions for regions in versions if not all(is_sealed(_vertices(r)) for r in regions)]
            if regions := [region for regions in corrected or versions for region in regions]:
                size_wh = regions[0].original_width, regions[0].original_height
                reading.drawings.append(Drawing(image, path, [s for r in regions for s in _shapes(r)], size_wh))


def _joined(results: list[_Result]) -> list[dict[str, Any]]:
    """A region and its labels may be two results with one id."""
    regions: dict[object, dict[str, Any]] = defaultdict(dict)
    for number, result in enumerate(results):
        regions[result.id or number] |= (result.model_extra or {}) | result.value
    return list(regions.values())


def _is_region(value: Any) -> bool:
    return isinstance(value, dict) and bool(value.keys() & {"original_width", "points", "rle", "x"})


def _image_name(path: Path, data: dict[str, Any]) -> str:
    for value in (data.get("image"), *data.values()):
        if isinstance(value, str):
            # Local storage is served as /data/local-files/?d=FILE.
            name = unquote(value.rpartition("?d=")[2].partition("?")[0])
            if Path(name).suffix.lower() in IMAGE_SUFFIXES:
                return name
    raise InputError(f"{path} has a task that names no image file. Export a project of images.")


def _vertices(region: _Region) -> Array:
    return np.reshape(region.points, (-1, 2)) * (region.original_width / 100, region.original_height / 100)


def _shapes(region: _Region) -> list[Shape]:
    extra = region.model_extra or {}
    names = [
        str(name) for key in extra if key.endswith("labels") and isinstance(extra[key], list) for name in extra[key]
    ]
    wide, high = region.original_width / 100, region.original_height / 100
    x, y, points, paint = region.x * wide, region.y * high, [], None
    if region.points:
        kind, points = POLYGON, _vertices(region).ravel().tolist()
    elif region.rle:
        kind, paint = PIXELS, partial(_brushed, bytes(region.rle))
    elif region.across and region.down:
        kind, points = POLYGON, ellipse(x, y, region.across * wide, region.down * high, region.rotation)
    elif region.width and region.height:
        corners = rectangle(x, y, x + region.width * wide, y + region.height * high)
        kind, points = BOX, turned(corners, (x, y), region.rotation)
    else:
        kind = str(extra.get("type", "point"))
    return [Shape(name, kind, points, paint, region.origin == "prediction") for name in names or ["unnamed"]]


def _brushed(packed: bytes, size_wh: Size) -> Mask:
    """The alpha of RGBA bytes, packed as bit fields: a header, then runs that repeat one byte or list several."""
    bits = np.unpackbits(np.frombuffer(packed, np.uint8))
    text, at = (bits + ord("0")).tobytes(), 0

    def take(count: int) -> int:
        nonlocal at
        at += count
        return int(text[at - count : at], 2)

    total, word = take(32), take(5) + 1
    widths = [take(4) + 1 for _ in range(4)]
    if (total, word) != (4 * size_wh[0] * size_wh[1], 8):
        raise ValueError("the brush mask is of another size")
    values, done = np.zeros(total, np.uint8), 0
    while done < total:
        repeats, length = take(1), take(widths[take(2)]) + 1
        if repeats:
            values[done : done + length] = take(8)
        else:
            values[done : done + length] = np.packbits(bits[at : (at := at + 8 * length)])
        done += length
    alpha = values[3::4].reshape(size_wh[::-1])
    return alpha > alpha.max() // 2
