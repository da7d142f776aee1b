"""Pairs each label file with its image by name."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from edgecervix.data.dataset import Problem
from edgecervix.data.listing import folded
from edgecervix.data.naming import IMAGE_SUFFIX, MASK_SUFFIX, folders_of, place, role_of

_OBSERVER = re.compile(r"(observer|annotator|rater|reader|expert)([_\- ].+|\d+)", re.IGNORECASE)


def observer_of(label: Path, root: Path) -> str | None:
    """From a folder such as `masks/observer_2`."""
    folders = pairwise(folders_of(label, root))
    return next((name for above, name in folders if role_of(above) == "labels" and _OBSERVER.fullmatch(name)), None)


def pair(
    images: Iterable[Path], labels: Iterable[Path], root: Path, observer: str | None = None
) -> tuple[dict[Path, Path], list[Problem]]:
    """`masks/a/b.png`, `masks/a/b.jpg.png` and `a/b_mask.png` all belong to `images/a/b.jpg`."""
    named = defaultdict(list)
    for image in images:
        for name in {image.stem, image.name, IMAGE_SUFFIX.sub("", image.stem)}:
            named[place(folders_of(image, root)), folded(name)].append(image)
    pairs: dict[Path, Path] = {}
    problems = []
    for label in labels:
        where = place(tuple(folder for folder in folders_of(label, root) if folder != observer))
        stem = folded(label.stem)
        owners = named.get((where, stem)) or named.get((where, MASK_SUFFIX.sub("", stem)), [])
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
