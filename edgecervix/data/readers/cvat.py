"""CVAT's own formats: its XML for images and for video, and Datumaro's JSON."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from pydantic import BaseModel

from edgecervix.core.schema import validated
from edgecervix.core.types import Mask, Size
from edgecervix.data.naming import split_in, split_named
from edgecervix.data.readers.coco import Attributes, Runs
from edgecervix.data.readers.labels import Reading
from edgecervix.data.readers.shapes import (
    BOX,
    PIXELS,
    POLYGON,
    Drawing,
    Shape,
    ellipse,
    from_runs,
    placed,
    rectangle,
    size_or_none,
)
from edgecervix.data.readers.xml_files import number, numbers


def is_cvat(content: Any) -> bool:
    return isinstance(content, Element) and content.tag == "annotations"


def read_cvat(path: Path, content: Element, reading: Reading) -> None:
    reading.declared |= {name.text: name.text for name in content.iterfind("meta//labels/label/name") if name.text}
    for entry in content.iterfind("image"):
        size_wh = size_or_none(number(entry.get("width") or "0"), number(entry.get("height") or "0"))
        shapes = [_shape(drawn, drawn) for drawn in entry if drawn.tag != "tag"]
        _add(reading, path, entry.get("name", ""), entry.get("subset", ""), shapes, size_wh)
    frames = defaultdict(list)
    for track in content.iterfind("track"):
        for drawn in track:
            if drawn.get("outside") != "1":
                frames[int(number(drawn.get("frame"))), track.get("subset", "")].append(_shape(drawn, track))
    size_wh = size_or_none(*(number(content.findtext(f"meta//original_size/{s}") or "0") for s in ("width", "height")))
    for (frame, subset), shapes in frames.items():
        _add(reading, path, f"frame_{frame:06d}", subset, shapes, size_wh)


def _add(reading: Reading, path: Path, name: str, subset: str, shapes: list[Shape], size_wh: Size | None) -> None:
    with reading.blaming(path.parent / name):
        image = reading.finder.find(name, path, subset)
        reading.drawings.append(Drawing(image, path, shapes, size_wh, split=split_named(subset) or split_in(path.stem)))


def _shape(drawn: Element, owner: Element) -> Shape:
    def values(*keys: str) -> list[float]:
        return [number(drawn.get(key)) for key in keys]

    # CVAT changes the source to semi-auto once a person edits the shape.
    shape = partial(Shape, owner.get("label", ""), by_model=owner.get("source") == "auto")
    degrees = number(drawn.get("rotation") or "0")
    if drawn.tag == "polygon":
        return shape(POLYGON, numbers(drawn.get("points")))
    if drawn.tag == "box":
        x0, y0, x1, y1 = values("xtl", "ytl", "xbr", "ybr")
        return shape(BOX, rectangle(x0, y0, x1, y1, degrees))
    if drawn.tag == "ellipse":
        x, y, across, down = values("cx", "cy", "rx", "ry")
        return shape(POLYGON, ellipse(x, y, across, down, degrees))
    if drawn.tag == "mask":
        window = [int(value) for value in values("left", "top", "width", "height")]
        return shape(PIXELS, paint=partial(_patch, [int(run) for run in numbers(drawn.get("rle"))], window))
    return shape(drawn.tag)


def _patch(runs: list[int], window: list[int], size_wh: Size) -> Mask:
    left, top, width, height = window
    if not (0 < width <= size_wh[0] + 1 and 0 < height <= size_wh[1] + 1):
        raise ValueError("the patch is larger than the image")
    return placed(from_runs(runs, width * height).reshape(height, width), left, top, size_wh)


class _Annotation(BaseModel, allow_inf_nan=False):
    type: str
    label_id: int | None = None
    points: list[float] = []
    bbox: tuple[float, float, float, float] | None = None
    rle: Runs | None = None
    attributes: Attributes = Attributes()


class _Picture(BaseModel):
    path: str = ""
    size: tuple[int, int] | None = None  # height, width


class _Item(BaseModel, coerce_numbers_to_str=True):
    id: str
    annotations: list[_Annotation] = []
    image: _Picture = _Picture()


class _Name(BaseModel):
    name: str


class _Names(BaseModel):
    labels: list[_Name] = []


class _Categories(BaseModel):
    label: _Names = _Names()


class _Datumaro(BaseModel):
    categories: _Categories
    items: list[_Item]


def is_datumaro(content: Any) -> bool:
    return isinstance(content, dict) and "items" in content and "categories" in content


def read_datumaro(path: Path, content: Any, reading: Reading) -> None:
    file = validated(_Datumaro, content, path, "Export it again.")
    names: dict[int | None, str] = {at: label.name for at, label in enumerate(file.categories.label.labels)}
    reading.declared |= {name: str(at) for at, name in names.items()}
    for item in file.items:
        drawn = [note for note in item.annotations if note.type not in ("label", "caption")]
        shapes = [_datumaro_shape(note, names.get(note.label_id, str(note.label_id))) for note in drawn]
        size_wh = size_or_none(*item.image.size[::-1]) if item.image.size else None
        _add(reading, path, item.image.path or item.id, path.stem, shapes, size_wh)


def _datumaro_shape(note: _Annotation, name: str) -> Shape:
    if note.rle:
        return Shape(name, PIXELS, paint=note.rle.paint)
    if note.type == "bbox" and note.bbox:
        x, y, width, height = note.bbox
        return Shape(name, BOX, rectangle(x, y, x + width, y + height, note.attributes.rotation))
    if note.type == "ellipse" and len(note.points) == 4:
        x0, y0, x1, y1 = note.points
        radii = (x1 - x0) / 2, (y1 - y0) / 2
        return Shape(name, POLYGON, ellipse((x0 + x1) / 2, (y0 + y1) / 2, *radii, note.attributes.rotation))
    return Shape(name, note.type, note.points)
