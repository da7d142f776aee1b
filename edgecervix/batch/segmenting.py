"""`segment`: a mask for every image, and a table of results."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2

from edgecervix.core.errors import InputError
from edgecervix.core.files import check_output_folder, write_file
from edgecervix.core.parallel import in_order
from edgecervix.data.listing import folded, list_files
from edgecervix.data.readers.layouts import is_mask_file
from edgecervix.data.tables import format_table
from edgecervix.imaging.images import encode_mask, is_image
from edgecervix.imaging.result import Result

RESULTS = "results.csv"
_COLUMNS = ("file", "mask", "found", "confidence", "x0", "y0", "x1", "y1", "area_share", "width", "height", "error")


@dataclass(frozen=True)
class Task:
    image: Path
    name: str
    mask: str  # within the output folder


def plan(paths: Sequence[Path], out: Path) -> list[Task]:
    """Names every mask, and refuses an output that could replace something that `segment` did not write."""
    check_output_folder(out)
    named: dict[Path, str] = {}
    for path in paths:
        for image, name in _images(path, out):
            named.setdefault(image, name)
    if len(set(map(folded, named.values()))) < len(named):  # equal names under different paths
        common = os.path.commonpath([image.parent for image in named])
        named = {image: image.relative_to(common).as_posix() for image in named}
    stems = Counter(folded(name.rpartition(".")[0] or name) for name in named.values())
    # `a.jpg.png` may itself be the mask of `a.jpg`.
    taken = {folded(name) for name in named.values()}
    tasks = []
    for image, name in named.items():
        stem = name.rpartition(".")[0] or name
        tasks.append(Task(image, name, f"{name if stems[folded(stem)] > 1 or folded(stem) in taken else stem}.png"))

    inputs, ours = {task.image.resolve() for task in tasks}, (out / RESULTS).exists()
    if ours and not (out / RESULTS).read_bytes().startswith(",".join(_COLUMNS).encode()):
        raise InputError(f"{out / RESULTS} was not written by segment, and would be overwritten. Name another --out.")
    for task in tasks:
        if (target := out / task.mask).exists() and (target.resolve() in inputs or not ours):
            raise InputError(f"{target} exists, is no earlier result, and would be overwritten. Name another --out.")
    return tasks


def _images(path: Path, out: Path) -> list[tuple[Path, str]]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Name images, or folders of them.")
    if path.is_file():
        return [(path.parent.resolve() / path.name, path.name)]
    root, results = path.resolve(), out.resolve()
    if root == results:
        raise InputError(f"{out} is the input folder, where masks would mix with the images. Name another --out.")
    images = [
        file
        for file in list_files(root)
        if is_image(file) and not is_mask_file(file, root) and not (root in results.parents and results in file.parents)
    ]
    if not images:
        raise InputError(f"{path} holds no images. Name a folder of JPEG, PNG, WebP, TIFF or BMP files.")
    return [(image, image.relative_to(root).as_posix()) for image in images]


def segment_files(tasks: Sequence[Task], outline: Callable[[Path], Result], out: Path) -> Iterator[str | None]:
    """Yields None for each image done, and the error for each bad one. The table is written even after Ctrl-C."""
    rows: list[Sequence[object]] = [_COLUMNS]
    write_file(out / RESULTS, format_table(rows))  # marks the folder as ours before any mask is there

    def work(task: Task) -> Sequence[object]:
        try:
            result = outline(task.image)
        except InputError as error:
            (out / task.mask).unlink(missing_ok=True)  # an earlier run's mask must not pass for this file's
            return (task.name, *[""] * (len(_COLUMNS) - 2), str(error))
        write_file(out / task.mask, encode_mask(result.mask), durable=False)
        width, height = result.size_wh
        area = cv2.contourArea(result.outline) / (width * height) if result.found else 0.0
        box = result.box or ("",) * 4
        return (
            task.name,
            task.mask,
            str(result.found).lower(),
            round(result.confidence, 4),
            *box,
            round(area, 4),
            width,
            height,
            "",
        )

    try:
        for row in in_order(work, tasks):
            rows.append(row)
            yield str(row[-1]) or None
    finally:
        write_file(out / RESULTS, format_table(rows))
