"""Which split each image belongs to, as its folder, a list of images or its label file says."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_text
from edgecervix.data.naming import folders_of, role_of, split_named
from edgecervix.data.readers.labels import Reading
from edgecervix.data.readers.yolo import read_settings

SPLITS = ("train", "val", "test")


def split_folder(file: Path, root: Path) -> tuple[str, Path] | None:
    """Its split and the folder that says so. A test folder counts wherever it lies on the way."""
    folders = folders_of(file, root)
    found = [(split, root.joinpath(*folders[: at + 1])) for at, f in enumerate(folders) if (split := split_named(f))]
    return next((one for one in found if one[0] == "test"), found[0] if found else None)


def is_test_folder(folder: Path) -> bool:
    folder = folder.resolve() if folder.name in ("", "..") else folder.absolute()
    return "test" in (split_named(folder.name), role_of(folder.name) and split_named(folder.parent.name))


def splits_of(reading: Reading) -> dict[Path, str | None]:
    """What anything calls a test image stays one. Otherwise labels overrule folders, and folders overrule lists."""
    listed = dict(sorted(_listed(reading), key=lambda entry: ("val", "train", "test").index(entry[1])))
    labelled = reading.listed | {drawing.image: drawing.split for drawing in reading.drawings if drawing.split}
    splits = {}
    for image in reading.images:
        folder = split_folder(image, reading.root)
        said = [labelled.get(image), folder and folder[0], listed.get(image)]
        splits[image] = "test" if "test" in said else next(filter(None, said), None)
    return splits


def _listed(reading: Reading) -> Iterator[tuple[Path, str]]:
    """Darknet's and CamVid's `test.txt`, Pascal VOC's `ImageSets/*/test.txt`, and the folders in a `data.yaml`."""
    for file in reading.files:
        if file.suffix.lower() == ".txt" and (split := split_named(file.stem)):
            with reading.blaming(file):
                for line in filter(None, map(str.strip, read_text(file).splitlines())):
                    with suppress(InputError):  # it may list more than was copied
                        yield reading.finder.find(re.sub(r"(?<=\.\w{3})\s.*\.png$", "", line).strip('"'), file), split
    with suppress(InputError):  # which the YOLO reader tells, if the file is its own
        settings = read_settings(reading.root)
        for split in SPLITS[1:]:
            if isinstance(name := settings.get(split), str) and name and name != settings.get("train"):
                folder = reading.root / name.removeprefix("../")  # as Roboflow writes it
                yield from ((image, split) for image in reading.images if folder in image.parents)
