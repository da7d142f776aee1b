"""Pairs each label file with its image by name."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from edgecervix.data.dataset import Problem
from edgecervix.data.listing import folded

MASK_SUFFIX = re.compile(r"[_\-. ](mask|seg|segmentation|gt)$", re.IGNORECASE)
LABEL_FOLDERS = {"masks", "mask", "labels", "label", "annotations", "gt", "ground_truth", "segmentationclass"}
_OBSERVER = re.compile(r"(observer|annotator|rater|reader|expert)([_\- ].+|\d+)", re.IGNORECASE)
_IMAGE_FOLDERS = {"images", "image", "imgs", "img", "jpegimages"}


def _place(path: Path, root: Path) -> tuple[str, ...]:
    folders = map(folded, path.relative_to(root).parts[:-1])
    return tuple(folder for folder in folders if folder not in LABEL_FOLDERS | _IMAGE_FOLDERS)


def observer_of(label: Path, root: Path) -> str | None:
    """From a folder such as `masks/observer_2`."""
    folders = pairwise(label.relative_to(root).parts[:-1])
    return next((name for above, name in folders if folded(above) in LABEL_FOLDERS and _OBSERVER.fullmatch(name)), None)


def pair(
    images: Iterable[Path], labels: Iterable[Path], root: Path, observer: str | None = None
) -> tuple[dict[Path, Path], list[Problem]]:
    """`masks/a/b.png`, `masks/a/b.jpg.png` and `a/b_mask.png` all belong to `images/a/b.jpg`."""
    named = defaultdict(list)
    for image in images:
        for name in (image.stem, image.name):
            named[_place(image, root), folded(name)].append(image)
    pairs: dict[Path, Path] = {}
    problems = []
    for label in labels:
        place = tuple(folder for folder in _place(label, root) if not observer or folder != folded(observer))
        stem = folded(label.stem)
        owners = named.get((place, stem)) or named.get((place, MASK_SUFFIX.sub("", stem)), [])
        if not owners:
            fault = f"{label} has no image of that name. Add the image or remove the label."
        elif len(owners) > 1:
            fault = f"{label} fits both {owners[0]} and {owners[1]}. Name it {owners[0].name}{label.suffix}."
        elif pairs.setdefault(owners[0], label) != label:
            fault = f"{owners[0]} has two labels, {pairs[owners[0]]} and {label}. Keep one."
        else:
            continue
        problems.append(Problem(fault, label))
    return pairs, problems
