"""Which images a command may use: all are verified first, and a test split is never learnt from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgecervix.core.progress import Progress
from edgecervix.data.dataset import Dataset, Sample
from edgecervix.data.readers.layouts import open_datasets
from edgecervix.data.splits import training_split

Split = tuple[list[Sample], list[Sample]]


@dataclass(frozen=True)
class Selection:
    classes: Sequence[str]
    exclude: Path | None
    say: Progress
    counted: Callable[[Iterable[Any], str, int], Iterable[Any]]  # shows how far a list has come

    def to_score(self, paths: Sequence[Path]) -> list[Dataset]:
        return [self._verified(dataset) for dataset in open_datasets(paths, self.classes, self.exclude)]

    def to_learn_from(self, paths: Sequence[Path], *, labels: bool = True) -> list[Dataset]:
        datasets = open_datasets(paths, self.classes, self.exclude, labels=labels)
        for dataset in datasets:
            if dataset.split == "test":
                self.say(f"{dataset.name} is a test split, and is left out.")
        return [self._verified(dataset) for dataset in datasets if dataset.split != "test"]

    def labelled_split(
        self, paths: Sequence[Path], val: Sequence[Path], share: float, seed: int, *, by_image: bool = True
    ) -> Split:
        """Images to train on, and images held out."""
        datasets, given = self.to_learn_from(paths), self.to_learn_from(val)
        train, held_out, notes = training_split(datasets, given, share, seed, by_image=by_image)
        for note in notes:
            self.say(note)
        masks, boxes = sum(s.mask_from is not None for s in train), sum(s.box_from is not None for s in train)
        self.say(
            f"{len(train)} images to train on ({masks} with masks, {boxes} with boxes), and {len(held_out)} held out"
        )
        return train, held_out

    def label_free_split(self, paths: Sequence[Path], val: Sequence[Path]) -> Split:
        """No label of the training images is opened, and nothing is held out."""
        train, held_out, _ = training_split(self.to_learn_from(paths, labels=False), self.to_learn_from(val), 0, 0)
        self.say(f"{len(train)} images to train on; their labels, if any, are not read")
        return train, [sample for sample in held_out if sample.has_truth]

    def _verified(self, dataset: Dataset) -> Dataset:
        dataset.verify(lambda checks: self.counted(checks, f"Checking {dataset.name}", len(dataset)))
        return dataset
