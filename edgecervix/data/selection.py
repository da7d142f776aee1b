"""Which images a command may use: all are verified first, and a test split is never learnt from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from edgecervix.core.errors import InputError
from edgecervix.core.progress import Progress
from edgecervix.data.dataset import Dataset, Sample, notes_of
from edgecervix.data.readers.classes import Classes
from edgecervix.data.readers.layouts import open_datasets, open_parts, read_exclusions
from edgecervix.data.splits import training_split

Split = tuple[list[Sample], list[Sample]]


@dataclass(frozen=True)
class Selection:
    classes: Sequence[str]
    exclude: Path | None
    say: Progress
    counted: Callable[[Iterable[Any], str, int], Iterable[Any]]  # shows how far a list has come

    def to_score(self, paths: Sequence[Path]) -> list[Dataset]:
        return self._verified(open_datasets(paths, self.classes, self.exclude))

    def to_learn_from(self, paths: Sequence[Path]) -> list[Dataset]:
        """For calibration and the gate. A test split is used only where it is named by itself."""
        return self._opened([], paths)[1]

    def labelled_split(
        self, paths: Sequence[Path], val: Sequence[Path], share: float, seed: int, *, by_image: bool = True
    ) -> Split:
        """Images to train on, and images held out."""
        datasets, given = self._opened(paths, val)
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
        train, held_out, _ = training_split(*self._opened(paths, val, labels=False), 0, 0)
        self.say(f"{len(train)} images to train on; their labels, if any, are not read")
        return train, [sample for sample in held_out if sample.has_truth]

    def _opened(
        self, train: Sequence[Path], judge: Sequence[Path], *, labels: bool = True
    ) -> tuple[list[Dataset], list[Dataset]]:
        """Datasets to train on, and datasets to judge by."""
        classes, excluded = Classes(self.classes), read_exclusions(self.exclude)
        trained = [part for p in dict.fromkeys(train) for part in open_parts(p, classes if labels else None, excluded)]
        judged = [open_parts(path, classes, excluded) for path in dict.fromkeys(judge)]
        classes.check()
        if trained and all(dataset.split == "test" for dataset in trained):
            raise InputError(
                f"{trained[0].name} is a test split, by its name, and is never trained on."
                " Name the training data, or rename it if it is no test split."
            )
        judging = [part for parts in judged for part in (parts if len(parts) == 1 else self._without_tests(parts))]
        return self._verified(self._without_tests(trained)), self._verified(judging)

    def _without_tests(self, datasets: list[Dataset]) -> list[Dataset]:
        for dataset in datasets:
            if dataset.split == "test":
                self.say(f"{dataset.name} is a test split, and is left out.")
        return [dataset for dataset in datasets if dataset.split != "test"]

    def _verified(self, datasets: list[Dataset]) -> list[Dataset]:
        for note in notes_of(datasets):
            self.say(f"Warning: {note}")
        for dataset in datasets:
            dataset.verify(partial(self._counted, dataset))
        return datasets

    def _counted(self, dataset: Dataset, checks: Iterable[Any]) -> Iterable[Any]:
        return self.counted(checks, f"Checking {dataset.name}", len(dataset))
