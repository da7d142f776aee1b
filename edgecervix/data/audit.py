"""`check-data`: what datasets hold, and what is wrong with them."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edgecervix.core.errors import InputError
from edgecervix.core.parallel import in_order
from edgecervix.core.types import Size
from edgecervix.data.dataset import Dataset, Sample, notes_of, pooled
from edgecervix.data.duplicates import Glance, copies, distinct
from edgecervix.data.tables import format_table
from edgecervix.imaging.images import read_picture
from edgecervix.imaging.quality import BLURRED_BELOW, WORKING_WH, quality

COLUMNS = (
    "dataset",
    "layout",
    "images",
    "cases",
    "masks",
    "empty masks",
    "boxes",
    "model-labelled",
    "no label",
    "sizes",
)


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    file: Path | None  # what to leave out
    serious: bool


@dataclass(frozen=True, slots=True)
class _Look:
    size_wh: Size
    empty_mask: bool
    blurred: bool
    green: bool
    glance: Glance


class Audit:
    """Each dataset counts as one side of a split."""

    def __init__(
        self, datasets: Sequence[Dataset], watch: Callable[[Iterable, int], Iterable] = lambda looks, _: looks
    ) -> None:
        self._datasets, samples = datasets, pooled(datasets)
        problems = dict.fromkeys(problem for dataset in datasets for problem in dataset.problems)
        self.findings = [Finding("Bad files", problem.message, problem.file, True) for problem in problems]
        self.warnings = notes_of(datasets)
        self._looks: dict[Sample, _Look] = {}
        for look, sample in zip(watch(in_order(_look, samples), len(samples)), samples, strict=True):
            if isinstance(look, str):
                self.findings.append(Finding("Bad files", look, sample.image, True))
            else:
                self._looks[sample] = look
        self.readable = list(self._looks)
        # Of two sides, the one that is judged on keeps its image.
        ordered = sorted(
            self.readable,
            key=lambda sample: not any(word in Path(sample.dataset).name.lower() for word in ("test", "val")),
        )
        glances = [self._looks[sample].glance for sample in ordered]
        self.distinct = distinct(ordered, glances)
        self.findings += [*_shared_cases(ordered), *_repeats(ordered, dict(copies(glances)), self.distinct.scene_of)]
        for kind, flag in (("Blurred", "blurred"), ("Green-filtered", "green")):
            flagged = (sample.image for sample, look in self._looks.items() if getattr(look, flag))
            self.findings += [Finding(kind, str(image), image, False) for image in flagged]

    def rows(self) -> Iterator[Sequence[object]]:
        for dataset in self._datasets:
            looks = [self._looks[sample] for sample in dataset if sample in self._looks]
            sizes = Counter(look.size_wh for look in looks)
            shown = [f"{width}×{height} ({count})" for (width, height), count in sizes.most_common(2)]
            yield (
                dataset.name,
                dataset.layout,
                len(dataset),
                len({sample.case for sample in dataset} - {None}) or "unknown",
                sum(sample.mask_from is not None for sample in dataset),
                sum(look.empty_mask for look in looks),
                sum(sample.box_from is not None for sample in dataset),
                sum(sample.model_labelled for sample in dataset),
                sum(not sample.labelled for sample in dataset),
                ", ".join(shown + ([f"{len(sizes) - 2} more"] if len(sizes) > 2 else [])),
            )

    def by_kind(self) -> dict[str, list[Finding]]:
        kinds: dict[str, list[Finding]] = {}
        for finding in self.findings:
            kinds.setdefault(finding.kind, []).append(finding)
        return kinds

    def exclusion_list(self, folder: Path) -> str:
        """Paths are relative to the list's folder, so that it can move along with the data."""
        base = folder.resolve()
        rows = [
            (os.path.relpath(f.file.parent.resolve() / f.file.name, base), f.kind.lower())
            for f in self.findings
            if f.file
        ]
        return format_table([("file", "reason"), *dict.fromkeys(rows)])


def _look(sample: Sample) -> _Look | str:
    try:
        picture, mask, _ = read_picture(sample.image, WORKING_WH), sample.mask(), sample.box()
    except InputError as error:
        return str(error)
    small = cv2.resize(picture.pixels, WORKING_WH, interpolation=cv2.INTER_AREA)
    region = None if mask is None else cv2.resize(mask.view(np.uint8), WORKING_WH, interpolation=cv2.INTER_NEAREST) > 0
    _, green, red, _ = cv2.mean(small)
    blurred = quality(small, region).sharpness < BLURRED_BELOW
    empty = mask is not None and not mask.any()
    return _Look(picture.size_wh, empty, blurred, green > 1.05 * red, Glance.of(picture.pixels))


def _shared_cases(samples: Sequence[Sample]) -> Iterator[Finding]:
    homes: dict[str, str] = {}
    for sample in samples:
        if sample.case and (home := homes.setdefault(sample.case, sample.dataset)) != sample.dataset:
            yield Finding(
                "Cases on both sides", f"{sample.image}: case {sample.case} is also in {home}", sample.image, True
            )


def _repeats(samples: Sequence[Sample], originals: dict[int, int], scene_of: Sequence[int]) -> Iterator[Finding]:
    """Copies, and frames of a scene that another dataset has too. Within a dataset, frames do no harm."""
    for number, sample in enumerate(samples):
        first = samples[scene_of[number]]
        if first.dataset != sample.dataset:
            yield Finding(
                "Near-duplicates across datasets", f"{sample.image} looks like {first.image}", sample.image, True
            )
        elif number in originals:
            original = samples[originals[number]]
            yield Finding("Near-duplicates", f"{sample.image} looks like {original.image}", sample.image, False)
