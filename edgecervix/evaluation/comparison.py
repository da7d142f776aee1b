"""`evaluate`: several engines and the mean-mask baseline, on the same images."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from edgecervix.core.errors import InputError
from edgecervix.data.dataset import Dataset, Sample
from edgecervix.evaluation.scores import Score, predict, score, score_fixed
from edgecervix.formats.engine import EngineManifest
from edgecervix.formats.model import STARTER, read_model_manifest
from edgecervix.inference.outliner import Outliner

BASELINE = "mean mask"


@dataclass(frozen=True)
class Row:
    name: str
    manifest: EngineManifest | None  # None for the baseline
    scores: list[Score]


@dataclass(frozen=True)
class Table:
    dataset: Dataset
    rows: list[Row]  # the baseline is last


def scorable(dataset: Dataset) -> Dataset:
    if labelled := dataset.where(lambda sample: sample.has_truth):
        return labelled
    cause = "only model-labelled masks, which are never truth" if any(s.labelled for s in dataset) else "no labels"
    raise InputError(f"{dataset.name} has {cause}. Give it masks or boxes, or use edgecervix segment.")


def compare(
    contenders: Sequence[tuple[EngineManifest, Outliner]], dataset: Dataset, samples: Iterable[Sample], *, raw: bool
) -> Table:
    """The baseline is the mean of the first model's training masks, or of the starter's where it had none."""
    names = [f"{manifest.model} {manifest.backend} {manifest.precision}" for manifest, _ in contenders]
    rows = [
        Row(f"{name} #{number}" if names.count(name) > 1 else name, manifest, [])
        for number, (name, (manifest, _)) in enumerate(zip(names, contenders, strict=True), 1)
    ]
    mean = contenders[0][0].model.mean_mask_array()
    mean = read_model_manifest(STARTER).model.mean_mask_array() if mean is None else mean
    baseline = Row(BASELINE, None, [])
    for sample in samples:
        truth = sample.mask()
        for row, (_, outliner) in zip(rows, contenders, strict=True):
            row.scores.append(score(sample, predict(outliner, sample, raw=raw), truth))
        if mean is not None:
            baseline.scores.append(score_fixed(mean, sample, truth))
    return Table(dataset, [*rows, baseline])
