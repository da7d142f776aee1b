"""LabelMe: one JSON file an image."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from edgecervix.core.errors import InputError
from edgecervix.core.schema import validated
from edgecervix.data.dataset import Problem
from edgecervix.data.listing import Finder
from edgecervix.data.readers.labels import Labels, Shapes, cervix_classes


class _Shape(BaseModel):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None


class LabelMeFile(BaseModel):
    shapes: list[_Shape]
    image_path: str = Field(alias="imagePath")
    width: int = Field(alias="imageWidth")
    height: int = Field(alias="imageHeight")


def parse_labelme(path: Path, content: Any) -> LabelMeFile | None:
    if isinstance(content, dict) and "shapes" in content:
        return validated(LabelMeFile, content, path, "Save it again from LabelMe.")
    return None


def read_labelme(root: Path, files: dict[Path, LabelMeFile], finder: Finder, classes: Collection[str]) -> Labels:
    wanted = cervix_classes({shape.label for file in files.values() for shape in file.shapes}, classes, root)
    labels = Labels("LabelMe")
    for path, file in files.items():
        shapes = Shapes(str(path), (file.width, file.height))
        try:
            image = finder.find(f"{path.parent.relative_to(root).as_posix()}/{file.image_path}", path)
            drawn = [shape for shape in file.shapes if shape.label in wanted]
            for shape in drawn:
                _add(shapes, shape)
            if drawn:
                labels.add(image, shapes)
        except InputError as error:
            labels.problems.append(Problem(str(error), path))
    return labels


def _add(shapes: Shapes, shape: _Shape) -> None:
    kind, points = (shape.shape_type or "polygon").lower(), shape.points
    if kind == "polygon":
        # LabelMe's coordinates name pixels; ours name the lines between them.
        shapes.polygons.append([value + 0.5 for point in points for value in point])
    elif kind == "rectangle" and len(points) >= 2:
        xs, ys = zip(*points, strict=True)
        shapes.boxes.append((min(xs), min(ys), max(xs), max(ys)))
    elif kind == "circle" and len(points) == 2:
        (x, y), radius = points[0], math.dist(*points)
        turns = [step * math.tau / 90 for step in range(90)]
        shapes.polygons.append([v for t in turns for v in (x + radius * math.cos(t), y + radius * math.sin(t))])
    else:
        raise InputError(f"{shapes.source} has a '{kind}' shape. Draw the cervix as a polygon, circle or rectangle.")
