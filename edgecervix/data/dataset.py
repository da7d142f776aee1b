"""One dataset type, whatever the layout on disk and whatever the labels."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from edgecervix.core.errors import InputError, bullets
from edgecervix.core.parallel import in_order
from edgecervix.core.types import Box, Mask
from edgecervix.formats.provenance import Maker
from edgecervix.imaging.images import Header, read_header, read_picture


@dataclass(frozen=True, eq=False)
class Sample:
    """An image with a mask, a box or nothing. An empty mask says that it shows no cervix.

    Labels are functions of the image's header, since only that says how they must be turned and scaled.
    """

    image: Path
    name: str  # its path within the dataset
    dataset: str = ""
    case: str | None = None
    phase: str | None = None
    mask_from: Callable[[Header], Mask] | None = None
    box_from: Callable[[Header], Box] | None = None
    model_labelled: bool = False
    synthetic: bool = False
    made_by: Maker | None = None  # of a model-labelled label, where the files say which model made it

    @property
    def labelled(self) -> bool:
        return self.mask_from is not None or self.box_from is not None

    @property
    def has_truth(self) -> bool:
        """Whether its label may be scored against."""
        return self.labelled and not self.model_labelled

    @property
    def group(self) -> str:
        """What must stay on one side of a split."""
        return f"case:{self.case}" if self.case else f"image:{self.dataset}/{self.name}"

    def mask(self) -> Mask | None:
        return self.mask_from(read_header(self.image)) if self.mask_from else None

    def box(self) -> Box | None:
        return self.box_from(read_header(self.image)) if self.box_from else None

    def without_labels(self) -> "Sample":
        return replace(self, mask_from=None, box_from=None, model_labelled=False, made_by=None)

    def problem(self) -> str | None:
        try:
            read_picture(self.image, (1, 1))
            self.mask()
            self.box()
        except InputError as error:
            return str(error)
        return None


class Problem(NamedTuple):
    message: str
    file: Path | None = None  # leaving this file out ends the problem


@dataclass(frozen=True)
class Dataset:
    name: str
    samples: Sequence[Sample]
    layout: str = ""
    problems: Sequence[Problem] = field(default_factory=list)  # found while listing, before any picture is decoded
    files: Sequence[Path] = ()  # all that it was read from
    split: str | None = None  # train, val or test, where it is one part of several; test also where it is alone
    notes: Sequence[str] = ()  # what was read in a way that its owner may not expect

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    def where(self, keep: Callable[[Sample], bool]) -> "Dataset":
        return replace(self, samples=[sample for sample in self if keep(sample)])

    def verify(self, watch: Callable[[Iterable[str | None]], Iterable[str | None]] = iter) -> None:
        """Decode every image and label, so that long work never starts on a bad file."""
        checks = watch(in_order(Sample.problem, self))
        problems = [*(problem.message for problem in self.problems), *filter(None, checks)]
        if problems:
            raise InputError(
                f"{self.name} cannot be used:\n{bullets(problems)}\n"
                "Mend these, or leave them out: check-data --write-exclude FILE lists them for --exclude FILE."
            )


def pooled(datasets: Iterable[Dataset]) -> list[Sample]:
    return [sample for dataset in datasets for sample in dataset]


def notes_of(datasets: Iterable[Dataset]) -> list[str]:
    """Each once, though the splits of a folder share theirs."""
    return list(dict.fromkeys(note for dataset in datasets for note in dataset.notes))
