"""Which images the starter trains on, which it is tuned on, and which it never sees."""

from dataclasses import dataclass
from pathlib import Path

from edgecervix.data.dataset import Dataset
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.data.splits import split

SETS = ("iarc", "jhpiego", "mobileodt", "iarc-phases")


@dataclass(frozen=True)
class Parts:
    train: dict[str, Dataset]
    val: dict[str, Dataset]
    kept_out_stains: Dataset


def parts(data: Path) -> Parts:
    sets = {name: open_dataset(data / name / "train") for name in SETS}
    (sets["iarc-phases"],), (kept_out,) = split([sets["iarc-phases"]], 0.15, seed=1)
    train, val = split(list(sets.values()), 0.12)
    return Parts(dict(zip(SETS, train, strict=True)), dict(zip(SETS, val, strict=True)), kept_out)
