"""COCO: polygons, run-length masks and boxes."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from edgecervix.core.errors import InputError
from edgecervix.core.schema import validated
from edgecervix.data.dataset import Problem
from edgecervix.data.listing import Finder
from edgecervix.data.readers.labels import Labels, Shapes, cervix_classes


class _Entry(BaseModel, coerce_numbers_to_str=True):
    id: str


class _Image(_Entry):
    file_name: str
    width: int
    height: int


class _Category(_Entry):
    name: str


class _Runs(BaseModel):
    size: tuple[int, int]
    counts: list[int] | str


class _Annotation(BaseModel, coerce_numbers_to_str=True):
    image_id: str
    category_id: str
    bbox: list[float] | None = None
    segmentation: list[list[float]] | _Runs | None = None


class _File(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and "images" in content and "annotations" in content


def read_coco(path: Path, content: Any, finder: Finder, classes: Collection[str]) -> tuple[Labels, list[Path]]:
    """Also returns the images that it lists. One without annotations is unlabelled: tools export those too."""
    file = validated(_File, content, path, "Export it again as COCO.")
    names = {note.category_id: note.category_id for note in file.annotations}
    names |= {category.id: category.name for category in file.categories if category.id in names}
    wanted = cervix_classes(set(names.values()), classes, path)
    notes = defaultdict(list)
    for note in file.annotations:
        if names[note.category_id] in wanted:
            notes[note.image_id].append(note)
    ids = {entry.id for entry in file.images}
    if len(ids) < len(file.images) or notes.keys() - ids:
        raise InputError(f"{path} repeats an image id, or annotates one that it does not list. Export it again.")

    labels, listed = Labels("COCO"), []
    for entry in file.images:
        try:
            listed.append(finder.find(entry.file_name, path))
            if entry.id in notes:
                labels.add(listed[-1], _shapes(f"{path} ({entry.file_name})", entry, notes[entry.id]))
        except InputError as error:
            labels.problems.append(Problem(str(error), path.parent / entry.file_name))
    return labels, list(dict.fromkeys(listed))


def _shapes(source: str, entry: _Image, notes: list[_Annotation]) -> Shapes:
    shapes = Shapes(source, (entry.width, entry.height))
    for note in notes:
        if isinstance(note.segmentation, _Runs):
            shapes.runs.append(note.segmentation.model_dump())
        elif note.segmentation and any(note.segmentation):
            shapes.polygons += filter(None, note.segmentation)
        elif note.bbox and len(note.bbox) == 4:
            x, y, width, height = note.bbox
            shapes.boxes.append((x, y, x + width, y + height))
        else:
            raise InputError(f"{source} has an annotation with neither a segmentation nor a box. Remove it.")
    return shapes
