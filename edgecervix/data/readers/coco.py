"""COCO: polygons, run-length masks and boxes."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from edgecervix.core.errors import InputError
from edgecervix.core.schema import validated
from edgecervix.core.types import Mask, Size
from edgecervix.data.naming import split_in
from edgecervix.data.readers.labels import Reading
from edgecervix.data.readers.shapes import BOX, PIXELS, POLYGON, Drawing, Shape, from_runs, rectangle, size_or_none

# What COCO and CVAT write beside `instances_*.json`.
OTHER_TASKS = ("captions_", "image_info_", "labels_", "panoptic_", "person_keypoints_", "stuff_")


class _Entry(BaseModel, coerce_numbers_to_str=True):
    id: str


class _Image(_Entry):
    file_name: str
    width: int | None = None
    height: int | None = None


class _Category(_Entry):
    name: str
    supercategory: str | None = None


class Runs(BaseModel):
    size: tuple[int, int]
    counts: list[int] | str

    def paint(self, size_wh: Size) -> Mask:
        from pycocotools import mask as coco

        (width, height), counts = size_wh, self.counts
        if self.size == (height, width):
            if isinstance(counts, list):
                return from_runs(counts, width * height).reshape(width, height).T
            # The decoder trusts its input: each run must end within the text, and the runs must fill the image.
            if all("0" <= c <= "o" for c in counts) and "0" <= counts[-1:] < "P":
                decoded = np.asfortranarray(coco.decode({"size": [height, width], "counts": counts}) > 0)
                if coco.encode(decoded.view(np.uint8))["counts"].decode() == counts:
                    return decoded
        raise ValueError("the runs do not fill the image")


class Attributes(BaseModel, allow_inf_nan=False):
    rotation: float = 0.0  # CVAT's, of a box


class _Annotation(BaseModel, coerce_numbers_to_str=True):
    image_id: str
    category_id: str
    bbox: list[float] | None = None
    segmentation: list[list[float]] | list[float] | Runs | None = None
    score: float | None = None
    attributes: Attributes | Any = Field(None, union_mode="left_to_right")


class _File(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and "images" in content and "annotations" in content


def read_coco(path: Path, content: Any, reading: Reading) -> None:
    """An image without annotations is unlabelled: tools export those too."""
    file = validated(_File, content, path, "Export it again as COCO instances.")
    names = {category.id: category.name for category in file.categories}
    # Roboflow lists the project as a category, above the real ones.
    above = {category.supercategory for category in file.categories if category.supercategory != category.name}
    reading.declared |= {name: number for number, name in names.items() if name not in above}
    shapes: dict[str, list[Shape]] = defaultdict(list)
    for note in file.annotations:
        shapes[note.image_id] += _shapes(note, names.get(note.category_id, note.category_id))
    ids = {entry.id for entry in file.images}
    if len(ids) < len(file.images) or shapes.keys() - ids:
        raise InputError(f"{path} repeats an image id, or annotates one that it does not list. Export it again.")
    for entry in file.images:
        with reading.blaming(path.parent / entry.file_name):
            image = reading.finder.find(entry.file_name, path)
            reading.listed[image] = split_in(path.stem)
            reading.drawings.append(Drawing(image, path, shapes[entry.id], size_or_none(entry.width, entry.height)))


def _shapes(note: _Annotation, name: str) -> list[Shape]:
    scored = note.score is not None and note.score < 1
    if isinstance(note.segmentation, Runs):
        return [Shape(name, PIXELS, paint=note.segmentation.paint, by_model=scored)]
    parts: list[Any] = note.segmentation or []
    if parts := [parts] if parts and not isinstance(parts[0], list) else list(filter(None, parts)):
        # Tracing a mask leaves specks of one or two points beside the outline.
        return [Shape(name, POLYGON, part, by_model=scored) for part in [p for p in parts if len(p) > 4] or parts]
    if note.bbox and len(note.bbox) == 4:
        x, y, width, height = note.bbox
        degrees = note.attributes.rotation if isinstance(note.attributes, Attributes) else 0.0
        return [Shape(name, BOX, rectangle(x, y, x + width, y + height, degrees), by_model=scored)]
    return [Shape(name, "empty")]
