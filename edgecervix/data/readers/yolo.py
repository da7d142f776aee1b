"""YOLO: one text file an image, with a polygon, a box, a turned box or a pose on each line."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_text
from edgecervix.data.finding import renamed_by_label_studio
from edgecervix.data.readers.labels import Reading
from edgecervix.data.readers.pairing import pair
from edgecervix.data.readers.shapes import BOX, POLYGON, Drawing, Shape


def read_yolo(texts: Sequence[Path], reading: Reading) -> None:
    """An empty file says that the image shows no cervix, as in YOLO's own tools. A missing one says nothing."""
    pairs, problems = pair(reading.images, texts, reading.root)
    reading.problems += problems
    folders = list(dict.fromkeys([reading.root, reading.root.absolute().parent, *(text.parent for text in texts)]))
    settings = next(filter(None, map(read_settings, folders[:2])), {})
    names = _class_names(settings, folders)
    reading.declared |= {name: number for number, name in names.items()}
    rows = {}
    for image, text in pairs.items():
        with reading.blaming(image):
            rows[image] = _shapes(text, names, poses="kpt_shape" in settings)
    if _are_turned_boxes([shape for shapes in rows.values() for shape in shapes], settings):
        rows = {image: [replace(shape, kind=BOX) for shape in shapes] for image, shapes in rows.items()}

    empty = [image for image, shapes in rows.items() if not shapes]
    unfinished = bool(empty) and _from_label_studio(reading.root, list(rows))
    if unfinished:
        reading.notes.append(
            f"{len(empty)} of the label files in {reading.root} are empty. Label Studio writes those for"
            " unfinished tasks, so their images count as unlabelled."
        )
    elif rows and len(empty) == len(rows):
        reading.notes.append(
            f"Every label file in {reading.root} is empty, which says that no image shows a cervix. The export may have"
            " dropped the shapes, as CVAT's YOLO 1.1 does with polygons and masks. If so, export them as COCO."
        )
    reading.drawings += [
        Drawing(image, pairs[image], shapes, fractions=True, shows_none=not shapes and not unfinished)
        for image, shapes in rows.items()
    ]


def read_settings(folder: Path) -> dict[str, Any]:
    """Ultralytics' `data.yaml`, by whatever name."""
    for path in sorted(folder.glob("[!.]*.y*ml")):
        try:
            content = yaml.safe_load(read_text(path))
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{path} is not valid YAML: {error}. Correct it.") from error
        if isinstance(content, dict) and isinstance(content.get("names"), dict | list):
            return content
    return {}


def _shapes(path: Path, names: dict[str, str], *, poses: bool) -> list[Shape]:
    shapes = []
    for first, *words in filter(None, map(str.split, read_text(path).splitlines())):
        try:
            number, values = str(int(float(first))), [float(word) for word in words]
        except (ValueError, OverflowError) as error:
            raise InputError(f"{path} is not a YOLO label ({error}). Each line holds a class and numbers.") from error
        name, scored, visibility = names.get(number, number), False, values[6::3]
        if poses or (len(values) % 3 == 1 and 2 in visibility[:-1] + visibility[:1] and {*visibility} <= {0, 1, 2}):
            values = values[:4]
        # A model adds its confidence to a row, and a tracker a whole number.
        if len(values) in (5, 6) and words[-1].isdigit() and values[-1] > 1:
            values.pop()
        if len(values) % 2 and len(values) > 4:
            scored = not values.pop().is_integer()
        if len(values) == 4:
            x, y, width, height = values
            corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
            shapes.append(Shape(name, BOX, corners, by_model=scored))
        else:
            shapes.append(Shape(name, POLYGON, values, by_model=scored))
    return shapes


def _are_turned_boxes(shapes: Sequence[Shape], settings: dict[str, Any]) -> bool:
    """Their rows look like polygons of four points, but each pair of opposite sides is equal."""
    if not shapes or any(len(shape.points) != 8 for shape in shapes):
        return False
    a, b, c, d = np.reshape([shape.points for shape in shapes], (-1, 4, 2)).clip(-9, 9).swapaxes(0, 1)
    # Clipping to the picture bends a box that reaches over its edge.
    even, turned = np.abs(a + c - b - d).max(1) < 0.01, np.abs(a - b).min(1) > 1e-4
    return settings.get("task") == "obb" or bool(even.mean() >= 0.5 and (even & turned).any())


def _from_label_studio(root: Path, images: Sequence[Path]) -> bool:
    if (notes := root / "notes.json").is_file():
        return "Label Studio" in read_text(notes)
    return all(map(renamed_by_label_studio, images)) and not all(image.name[:8].isdigit() for image in images)


def _class_names(settings: dict[str, Any], folders: Sequence[Path]) -> dict[str, str]:
    if names := settings.get("names"):
        return {str(k): str(v) for k, v in (names.items() if isinstance(names, dict) else enumerate(names))}
    for folder in folders:
        for pattern in ("[Cc]lasses.txt", "labels/classes.txt", "[!.]*.names", "_darknet.labels"):
            for path in sorted(folder.glob(pattern)):
                return {str(at): name.strip() for at, name in enumerate(read_text(path).splitlines()) if name.strip()}
    return {}
