"""`evaluate --baseline`: today's scores against an earlier run's, paired by image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from edgecervix.core.errors import InputError
from edgecervix.data.dataset import Dataset
from edgecervix.evaluation.comparison import Table
from edgecervix.evaluation.scores import Score, paired_gain, summarise
from edgecervix.evaluation.statistics import Estimate
from edgecervix.formats.stored import Record, Stored, read_stored

# The gate lets an engine lose this much Dice against FP32. A box's IoU moves about twice as far.
_ALLOWED = {"dice": 0.005, "box_iou": 0.01, "rejected": 0.01}
# A few pictures that fail outright make a drop that is large, and an interval too wide to show it.
_LARGE = 5
_WAY_OUT = "Write a new baseline: edgecervix evaluate DATASET --json FILE"


class _Image(Record):
    file: str
    found: bool
    dice: float | None = Field(allow_inf_nan=False)
    box_iou: float | None = Field(allow_inf_nan=False)
    fingerprint: str | None = None  # version 0.1 wrote none


class _Result(Record):
    dataset: str
    engine: str
    backend: str | None  # None for the mean mask
    images: list[_Image]


class _Scores(Stored):
    scored: str
    results: list[_Result]


@dataclass(frozen=True)
class Change:
    dataset: str
    engine: str
    earlier_engine: str
    metric: str
    before: float
    gain: Estimate

    @property
    def dropped(self) -> bool:
        drop, allowed = -self.gain.mean, _ALLOWED[self.metric]
        one_flip = self.metric == "rejected" and round(drop * self.gain.n) == 1
        return drop > allowed and (self.gain.below_zero or (drop > _LARGE * allowed and not one_flip))

    @property
    def verdict(self) -> str:
        if self.dropped:
            return "dropped"
        if self.gain.low is None:
            return "too few cases to test"
        return "rose" if self.gain.above_zero else "slight drop, allowed" if self.gain.below_zero else "no drop shown"


class Baseline:
    def __init__(self, path: Path, datasets: Sequence[Dataset], engines: int, *, raw: bool) -> None:
        """Refuses, before anything is scored, a file that is not of these pictures."""
        stored = read_stored(_Scores, path, _WAY_OUT)
        if (stored.scored == "raw") != raw:
            raise InputError(f"{path} was written {'without' if raw else 'with'} --raw. Run this one the same way.")
        self._path, self._by_dataset = path, dict[str, list[_Result]]()
        for result in stored.results:
            if result.backend:
                self._by_dataset.setdefault(result.dataset, []).append(result)
        for dataset in datasets:
            if (count := len(self._fitting(dataset)[0])) not in (1, engines):
                raise InputError(f"{path} holds {count} engines, not {engines}. Give as many, or a baseline of one.")

    def changes(self, table: Table) -> Iterator[Change]:
        """Each engine is held against the baseline's only one, or against the one in the same place."""
        prints = {sample.name: mark for sample, mark in zip(table.dataset, table.fingerprints, strict=True)}

        def altered(results: list[_Result]) -> list[str]:
            return [image.file for image in results[0].images if image.fingerprint not in (None, prints[image.file])]

        earlier, rows = min(self._fitting(table.dataset), key=lambda results: len(altered(results))), table.rows[:-1]
        if files := altered(earlier):
            raise InputError(
                f"{self._path} is of other pictures or labels than {table.dataset.name}: {len(files)} have changed,"
                f" such as {files[0]}. {_WAY_OUT}"
            )
        for row, old in zip(rows, earlier * len(rows), strict=False):
            before = self._scores(old, row.scores)
            for metric in _ALLOWED:
                if (was := summarise(before, metric)) and (gain := paired_gain(before, row.scores, metric)):
                    yield Change(table.dataset.name, row.name, old.engine, metric, was.mean, gain)

    def _fitting(self, dataset: Dataset) -> list[list[_Result]]:
        """By the pictures' names, since the folder may lie elsewhere today. One of the same name comes first."""
        names = {sample.name for sample in dataset}
        gaps = [
            ({name for result in results for name in names ^ {image.file for image in result.images}}, results)
            for _, results in sorted(self._by_dataset.items(), key=lambda item: item[0] != dataset.name)
        ]
        if fitting := [results for gap, results in gaps if not gap]:
            return fitting
        gap = min((gap for gap, _ in gaps), key=len, default=names)
        raise InputError(
            f"{self._path} is not of the same pictures as {dataset.name}: {len(gap)} are in only one of them,"
            f" such as {min(gap)}. {_WAY_OUT}"
        )

    def _scores(self, old: _Result, now: Sequence[Score]) -> list[Score]:
        images, scores = {image.file: image for image in old.images}, []
        for score in now:
            image = images[score.sample.name]
            if (image.dice is None, image.box_iou is None) != (score.dice is None, score.box_iou is None):
                raise InputError(f"{image.file} had another kind of label in {self._path}. {_WAY_OUT}")
            scores.append(Score(score.sample, score.has_cervix, image.found, image.dice, image.box_iou))
        return scores
