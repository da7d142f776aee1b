"""Opens a dataset by recognising its layout."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from edgecervix.core.errors import InputError
from edgecervix.data.dataset import Dataset, Problem, Sample
from edgecervix.data.finding import Finder
from edgecervix.data.listing import folded, list_files
from edgecervix.data.naming import is_mask_file, role_of
from edgecervix.data.readers.classes import Classes
from edgecervix.data.readers.exams import Exams
from edgecervix.data.readers.labels import Reading
from edgecervix.data.readers.metadata import METADATA, described
from edgecervix.data.readers.recognition import DOCUMENTS, read_labels
from edgecervix.data.readers.subsets import SPLITS, is_test_folder, split_folder, splits_of
from edgecervix.data.tables import read_table
from edgecervix.formats.proposals import first_comment, read_tag
from edgecervix.formats.provenance import MARK_PREFIX
from edgecervix.imaging.images import KINDS, is_image


def open_datasets(
    paths: Iterable[Path], classes: Collection[str] = (), exclude: Path | None = None, *, labels: bool = True
) -> list[Dataset]:
    """A folder that is split into train, val and test gives a dataset for each, so that they are never mixed."""
    choice, excluded = Classes(classes), read_exclusions(exclude)
    datasets = [
        part for path in dict.fromkeys(paths) for part in open_parts(path, choice if labels else None, excluded)
    ]
    choice.check()
    return datasets


def open_dataset(path: Path, classes: Collection[str] = ()) -> Dataset:
    first, *others = open_datasets([path], classes)
    if others:
        raise InputError(f"{path} holds several splits. Name one, such as {first.name}.")
    return first


def read_exclusions(path: Path | None) -> set[str]:
    rows = read_table(path, ["file"]) if path else []
    return {_real(path.parent / row["file"].replace("\\", "/")) for row in rows if path}


def open_parts(path: Path, classes: Classes | None, excluded: set[str]) -> list[Dataset]:
    """With None for `classes`, no label is read."""
    path = Path(path)
    if classes is None and path.is_file():
        raise InputError(f"{path} is a file, and no labels are read here. Name the folder of images.")
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a dataset's folder.")
    root, files = _files(path)
    comments = {file: first_comment(file) for file in files if is_image(file) and not is_mask_file(file, root)}
    images = [file for file, comment in comments.items() if not comment.startswith(MARK_PREFIX)]
    if not images:
        raise InputError(
            f"{path} holds no images. Name a folder of {KINDS} files; a tool's export may need them added."
        )
    tags = {image: tag for image in images if (tag := read_tag(comments[image]))}
    reading = Reading(
        root, files, images, tags, Finder(images, root), lambda f: bool(excluded) and _real(f) in excluded
    )
    exams = Exams(images)
    if classes is not None:
        read_labels(reading, exams, classes)
    samples, splits = described(reading, exams, whole=root == path), splits_of(reading)
    parts: dict[str | None, list[Sample]] = {}
    for image in _in_order(reading, splits, only_listed=path.is_file()):
        parts.setdefault(splits[image], []).append(samples[image])
    if is_test_folder(root) or not parts.keys() & {"val", "test"} or len(parts) == 1:
        is_test = is_test_folder(root) or "test" in parts
        whole = [sample for part in parts.values() for sample in part]
        return [_dataset(str(path), "test" if is_test else None, whole, reading, reading.problems)]
    # A fault in one split does not stop the others.
    homes = [(problem, _home(problem, splits, root)) for problem in reading.problems]
    return [
        _dataset(
            _name(split, parts[split], root), split, parts[split], reading, [p for p, h in homes if h in (None, split)]
        )
        for split in (*SPLITS, None)
        if split in parts
    ]


def _real(path: Path) -> str:
    """The same for every spelling, since a list may have been typed on another system."""
    return folded(os.path.realpath(str(path).replace("\0", "")))


def _files(path: Path) -> tuple[Path, list[Path]]:
    if path.is_dir():
        above = path.parent.parent
        twins = [above / name / path.name for name in ("labels", "masks") if (above / name / path.name).is_dir()]
        if path.parent.name == "images" and twins:  # images/train, with labels/train
            return above, [*_table(above), *(file for folder in (path, *twins) for file in list_files(folder))]
        return path, _without_crops(list_files(path))
    if path.suffix.lower() not in DOCUMENTS:
        way_out = "Unzip it, and name the folder." if path.suffix.lower() == ".zip" else "Name a dataset's folder."
        raise InputError(f"{path} is a file, and no .json or .xml file of labels. {way_out}")
    root = path.parent.parent if role_of(path.parent.name) == "labels" else path.parent
    others = (file for file in _without_crops(list_files(root)) if not is_mask_file(file, root))
    return root, [path, *(file for file in others if is_image(file) or file.name.lower() == METADATA)]


def _table(folder: Path) -> list[Path]:
    return [file for file in folder.iterdir() if file.name.lower() == METADATA]


def _without_crops(files: list[Path]) -> list[Path]:
    """Those that `segment` wrote beside its table are cut from the pictures, and would count twice."""
    crops = {file.with_name("crops") for file in files if file.name == "results.csv"}
    return [file for file in files if crops.isdisjoint(file.parents)] if crops else files


def _in_order(reading: Reading, splits: dict[Path, str | None], *, only_listed: bool) -> list[Path]:
    """A COCO file says which images of its split belong to the dataset, and in what order."""
    if not reading.listed:
        named = dict.fromkeys(drawing.image for drawing in reading.drawings)
        return list(named if only_listed and named else reading.images)
    covered = {splits[image] for image in reading.listed}
    others = [] if only_listed else [image for image in reading.images if image not in reading.listed]
    kept = [image for image in others if splits[image] not in covered or image in reading.labels]
    if left := len(others) - len(kept):
        reading.notes.append(f"{left} of the images in {reading.root} are in no COCO file's list, and are left out.")
    return [*reading.listed, *kept]


def _home(problem: Problem, splits: dict[Path, str | None], root: Path) -> str | None:
    folder = split_folder(problem.file, root) if problem.file else None
    return (problem.file and splits.get(problem.file)) or (folder and folder[0])


def _name(split: str | None, samples: Sequence[Sample], root: Path) -> str:
    """Its folder, if it has one."""
    folders = {split_folder(sample.image, root) for sample in samples}
    only = folders.pop() if len(folders) == 1 else None
    return str(only[1]) if only and only[0] == split else f"{root} ({split or 'no split'})"


def _dataset(
    name: str, split: str | None, samples: Sequence[Sample], reading: Reading, problems: Sequence[Problem]
) -> Dataset:
    return Dataset(
        name,
        [replace(sample, dataset=name) for sample in samples if not reading.is_excluded(sample.image)],
        " and ".join(dict.fromkeys(reading.layouts)) or "images only",
        [problem for problem in problems if not (problem.file and reading.is_excluded(problem.file))],
        reading.files,
        split,
        reading.notes,
    )
