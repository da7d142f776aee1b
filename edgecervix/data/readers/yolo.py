"""YOLO: one text file an image, with a polygon or a box on each line."""

from collections.abc import Collection, Sequence
from pathlib import Path

import yaml

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_text
from edgecervix.data.dataset import Problem
from edgecervix.data.readers.labels import Labels, Shapes, cervix_classes
from edgecervix.data.readers.pairing import pair


def read_yolo(root: Path, images: Sequence[Path], texts: Sequence[Path], classes: Collection[str]) -> Labels:
    """An empty file says that the image shows no cervix, as in YOLO's own tools. A missing one says nothing."""
    pairs, problems = pair(images, texts, root)
    labels, names = Labels("YOLO", problems=problems), _class_names(root)
    rows = {}
    for image, text in pairs.items():
        try:
            rows[image] = _rows(text)
        except InputError as error:
            problems.append(Problem(str(error), image))
    used = {number: names.get(number, number) for lines in rows.values() for number, _ in lines}
    wanted = cervix_classes(set(used.values()), [used.get(choice, choice) for choice in classes], root)
    for image, lines in rows.items():
        shapes = Shapes(str(pairs[image]), None)
        drawn = [values for number, values in lines if used[number] in wanted]
        for values in drawn:
            if len(values) == 4:
                x, y, width, height = values
                shapes.boxes.append((x - width / 2, y - height / 2, x + width / 2, y + height / 2))
            else:
                shapes.polygons.append(values)
        if drawn or not lines:
            labels.add(image, shapes)
    return labels


def _rows(path: Path) -> list[tuple[str, list[float]]]:
    lines = [line.split() for line in read_text(path).splitlines() if line.strip()]
    try:
        return [(str(int(float(number))), [float(value) for value in values]) for number, *values in lines]
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path} is not a YOLO label ({error}). Each line holds a class and numbers.") from error


def _class_names(root: Path) -> dict[str, str]:
    for folder in (root, root.absolute().parent):
        for path in sorted(folder.glob("*.y*ml")):
            try:
                content = yaml.safe_load(read_text(path))
            except yaml.YAMLError as error:
                raise InputError(f"{path} is not valid YAML: {error}. Correct it.") from error
            if isinstance(content, dict) and isinstance(names := content.get("names"), dict | list):
                return {str(k): str(v) for k, v in (names.items() if isinstance(names, dict) else enumerate(names))}
        for path in (folder / "classes.txt", folder / "labels" / "classes.txt"):
            if path.is_file():
                return {str(number): name.strip() for number, name in enumerate(read_text(path).splitlines())}
    return {}
