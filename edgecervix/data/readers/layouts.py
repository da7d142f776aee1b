"""Opens a dataset by recognising its layout."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_json
from edgecervix.data.dataset import Dataset, Sample
from edgecervix.data.listing import Finder, list_files
from edgecervix.data.readers.coco import is_coco, read_coco
from edgecervix.data.readers.labelme import parse_labelme, read_labelme
from edgecervix.data.readers.labels import Labels
from edgecervix.data.readers.mask_files import read_mask_files
from edgecervix.data.readers.metadata import with_metadata
from edgecervix.data.readers.pairing import LABEL_FOLDERS, MASK_SUFFIX
from edgecervix.data.readers.yolo import read_yolo
from edgecervix.data.tables import read_table
from edgecervix.imaging.images import is_image

_SPLITS = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_NOT_LABELS = {"classes.txt", "readme.txt", "license.txt", "train.txt", "val.txt", "test.txt"}


def open_datasets(
    paths: Iterable[Path], classes: Collection[str] = (), exclude: Path | None = None, *, labels: bool = True
) -> list[Dataset]:
    """A folder that is split into train, val and test gives a dataset for each, so that they are never mixed."""
    excluded = read_exclusions(exclude) if exclude else set()
    return [
        dataset for path in dict.fromkeys(paths) for dataset in _open(Path(path), classes if labels else None, excluded)
    ]


def open_dataset(path: Path, classes: Collection[str] = ()) -> Dataset:
    first, *others = open_datasets([path], classes)
    if others:
        raise InputError(f"{path} holds several splits. Name one, such as {first.name}.")
    return first


def read_exclusions(path: Path) -> set[Path]:
    return {(path.parent / row["file"].replace("\\", "/")).resolve() for row in read_table(path, ["file"])}


def is_mask_file(path: Path, root: Path) -> bool:
    folders = {folder.lower() for folder in path.relative_to(root).parts[:-1]}
    return bool(folders & LABEL_FOLDERS or MASK_SUFFIX.search(path.stem))


def _open(path: Path, classes: Collection[str] | None, excluded: set[Path]) -> list[Dataset]:
    """With None for `classes`, no label is read."""
    if classes is None and path.is_file():
        raise InputError(f"{path} is a file, and no labels are read here. Name the folder of images.")
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a dataset's folder.")
    root, files = _files(path)
    parts: dict[str | None, list[Path]] = {}
    for file in files:
        parts.setdefault(_split_of(file, root), []).append(file)
    split_folders = [name for name, part in parts.items() if name and any(map(is_image, part))]
    if path.is_file() or len(split_folders) < 2:
        return [_read(str(path), root, files, classes, excluded)]
    common = [file for file in parts.get(None, []) if not is_image(file)]
    datasets = []
    for name in split_folders:
        named_for_it = [file for file in common if file.suffix.lower() == ".json" and name[:3] in file.stem.lower()]
        tables = [file for file in common if file.suffix.lower() == ".csv"]
        folder = root / name if (root / name).is_dir() else f"{root} ({name})"
        dataset = _read(str(folder), root, parts[name] + named_for_it + tables, classes, excluded, whole=False)
        datasets.append(replace(dataset, split=_SPLITS[name.lower()]))
    if loose := [file for file in parts.get(None, []) if is_image(file) and not is_mask_file(file, root)]:
        datasets.append(_read(f"{root} (no split)", root, loose, classes, excluded, whole=False))
    return datasets


def _files(path: Path) -> tuple[Path, list[Path]]:
    if path.is_dir():
        twin = path.parent.parent / "labels" / path.name  # YOLO's images/train and labels/train
        if path.parent.name == "images" and twin.is_dir():
            return path.parent.parent, list_files(path) + list_files(twin)
        return path, list_files(path)
    if path.suffix.lower() != ".json":
        raise InputError(f"{path} is a file. Name a dataset's folder, or a COCO .json file.")
    root = path.parent.parent if path.parent.name.lower() == "annotations" else path.parent
    return root, [path, *(file for file in list_files(root) if is_image(file) and not is_mask_file(file, root))]


def _split_of(file: Path, root: Path) -> str | None:
    return next((folder for folder in file.relative_to(root).parts[:-1][:2] if folder.lower() in _SPLITS), None)


def _read(
    name: str,
    root: Path,
    files: list[Path],
    classes: Collection[str] | None,
    excluded: set[Path],
    *,
    whole: bool = True,
) -> Dataset:
    images = [file for file in files if is_image(file) and not is_mask_file(file, root)]
    if not images:
        raise InputError(f"{name} holds no images. Name a folder of JPEG, PNG, WebP, TIFF or BMP files.")
    finder = Finder(images, root)
    labels, listed = (
        (Labels("images only"), images) if classes is None else _labels(root, files, images, finder, classes)
    )
    samples = [
        Sample(
            image,
            image.relative_to(root).as_posix(),
            name,
            None,
            None,
            labels.masks.get(image),
            labels.boxes.get(image),
        )
        for image in listed
        if not excluded or image.resolve() not in excluded
    ]
    samples, problems = with_metadata(samples, root, files, finder, whole=whole)
    problems = [p for p in labels.problems + problems if not (p.file and p.file.resolve() in excluded)]
    return Dataset(name, samples, labels.layout, problems, files)


def _labels(
    root: Path, files: list[Path], images: list[Path], finder: Finder, classes: Collection[str]
) -> tuple[Labels, Sequence[Path]]:
    coco, labelme = {}, {}
    for file in (file for file in files if file.suffix.lower() == ".json"):
        content = read_json(file)
        if is_coco(content):
            coco[file] = content
        elif parsed := parse_labelme(file, content):
            labelme[file] = parsed
    masks = [file for file in files if is_image(file) and is_mask_file(file, root)]
    stems = {image.with_suffix("") for image in images}
    texts = [
        file
        for file in files
        if file.suffix.lower() == ".txt"
        and file.name.lower() not in _NOT_LABELS
        and (is_mask_file(file, root) or file.with_suffix("") in stems)
    ]
    kinds = [*coco, *(found[0] for found in (list(labelme), masks, texts) if found)]
    if len(kinds) > 1:
        raise InputError(
            f"{root} holds more than one set of labels ({kinds[0]} and {kinds[1]}). Keep one, or name the COCO file."
        )
    if coco:
        return read_coco(*coco.popitem(), finder, classes)
    if labelme:
        return read_labelme(root, labelme, finder, classes), images
    if masks:
        return read_mask_files(root, images, masks, classes), images
    return (read_yolo(root, images, texts, classes) if texts else Labels("images only")), images
