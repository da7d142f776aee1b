"""What the readers share: the folder that they read, and the labels that they find."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from edgecervix.core.errors import InputError
from edgecervix.core.types import Array, Box, Mask
from edgecervix.data.dataset import Problem
from edgecervix.data.finding import Finder
from edgecervix.data.readers.classes import Classes
from edgecervix.data.readers.shapes import BOX, PIXELS, POLYGON, Drawing
from edgecervix.formats.proposals import VERTICES, Tag, is_sealed
from edgecervix.formats.provenance import UNKNOWN_MAKER, Maker
from edgecervix.imaging.images import Header, read_header

_ROUNDING = 0.8  # pixels by which a tool may move a vertex


@dataclass(frozen=True)
class Label:
    file: Path
    mask_from: Callable[[Header], Mask] | None = None
    box_from: Callable[[Header], Box] | None = None
    model_labelled: bool = False
    made_by: Maker | None = None
    proven: bool = False  # a checksum shows that nobody has changed the model's label


@dataclass
class Reading:
    """One folder, and what has been found in it so far."""

    root: Path
    files: Sequence[Path]
    images: Sequence[Path]
    tags: Mapping[Path, Tag]
    finder: Finder
    is_excluded: Callable[[Path], bool]
    layouts: list[str] = field(default_factory=list)
    drawings: list[Drawing] = field(default_factory=list)
    declared: dict[str, str] = field(default_factory=dict)  # each class that the files list, and its number
    listed: dict[Path, str | None] = field(default_factory=dict)  # the images that COCO files list, and their splits
    used: set[Path] = field(default_factory=set)  # files that a reader has dealt with
    labels: dict[Path, Label] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def blaming(self, file: Path) -> Iterator[None]:
        """An InputError in the block becomes a problem that leaving out `file` ends."""
        try:
            yield
        except InputError as error:
            self.problems.append(Problem(str(error), file))

    def add(self, image: Path, label: Label) -> None:
        """A person's label takes the place of a model's, whose file often still lies beside the tool's export."""
        earlier = self.labels.get(image)
        if earlier is None or earlier.model_labelled:
            self.labels[image] = label
        elif earlier.file == label.file:
            self.problems.append(Problem(f"{image} is labelled twice in {label.file}. Keep one entry.", image))
        elif not label.model_labelled:
            raise InputError(
                f"{self.root} holds more than one set of labels: {earlier.file} and {label.file} both label"
                f" {image.name}. Keep one set, or name its .json or .xml file."
            )


def add_drawings(reading: Reading, classes: Classes) -> None:
    drawings = [drawing for drawing in reading.drawings if not reading.is_excluded(drawing.image)]
    used = {shape.name for drawing in drawings for shape in drawing.shapes}
    wanted = classes.among(used, reading.declared, reading.root, reading.notes) if drawings else ()
    kept = [replace(drawing, shapes=[s for s in drawing.shapes if s.name in wanted]) for drawing in drawings]
    for drawing in kept:
        if odd := {shape.kind for shape in drawing.shapes} - {POLYGON, BOX, PIXELS}:
            fault = f"{drawing} has a '{min(odd)}' shape. Draw the cervix as a polygon, mask, ellipse or rectangle."
            reading.problems.append(Problem(fault, drawing.image))
        elif (drawing.shapes or drawing.shows_none) and (label := _label(drawing, reading.tags.get(drawing.image))):
            reading.add(drawing.image, label)
    polygons = [shape for drawing in kept for shape in drawing.shapes if shape.kind == POLYGON]
    if polygons and all(len({*shape.points[::2]}) == len({*shape.points[1::2]}) == 2 for shape in polygons):
        reading.notes.append(
            f"Every outline in {reading.root} is a rectangle, and is read as a mask. If they are boxes, export boxes."
        )


def _label(drawing: Drawing, tag: Tag | None) -> Label | None:
    # A region drawn only as a box makes the whole label a box: the mask would lack that region.
    boxed = any(shape.kind == BOX for shape in drawing.shapes)
    label = Label(drawing.file, box_from=drawing.box) if boxed else Label(drawing.file, drawing.mask)
    with suppress(InputError):  # which is told when the label is used
        if _is_untouched(drawing, tag if tag and tag.model else None):
            return by_model(label, (tag and tag.model) or UNKNOWN_MAKER, found=bool(drawing.shapes))
    return replace(label, model_labelled=not tag and any(shape.by_model for shape in drawing.shapes))


def by_model(label: Label, maker: Maker, *, found: bool, proven: bool = True) -> Label | None:
    """That a model found nothing is no evidence that the picture shows no cervix."""
    return replace(label, model_labelled=True, made_by=maker, proven=proven) if found else None


def _is_untouched(drawing: Drawing, tag: Tag | None) -> bool:
    shapes = drawing.shapes
    if not shapes:  # an empty YOLO file, which is also what CVAT makes of a polygon
        return tag is not None
    if any(shape.kind == POLYGON for shape in shapes):
        if any(len(shape.points) // 2 not in (VERTICES, VERTICES + 1) for shape in shapes):
            return False
        outlines = [drawing.in_pixels(shape, read_header(drawing.image)) for shape in shapes]
        return all(is_sealed(points) or (tag is not None and _has_vertices(points, tag)) for points in outlines)
    if tag is None or not tag.points:
        return False
    # The tool may have exported the polygon as a box or as a mask.
    if any(shape.kind == BOX for shape in shapes):
        bounds = np.r_[np.min(tag.points, 0), np.max(tag.points, 0)]
        return bool(np.abs(np.subtract(drawing.box(read_header(drawing.image)), bounds)).max() <= _ROUNDING)
    return tag.covers(drawing.mask(read_header(drawing.image)))


def _has_vertices(points: Array, tag: Tag) -> bool:
    near = np.abs(points[:, None] - np.reshape(tag.points, (-1, 2))).max(2) <= _ROUNDING
    return bool(near.any(0).all() and near.any(1).all())
