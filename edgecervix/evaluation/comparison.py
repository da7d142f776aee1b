"""`evaluate`: several engines and a fixed mask, on the same images."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_bytes, sha256
from edgecervix.core.types import Mask
from edgecervix.data.dataset import Dataset, Sample
from edgecervix.evaluation.scores import Score, predict_on, score, score_fixed, true_mask
from edgecervix.evaluation.statistics import LEAST_CASES
from edgecervix.formats.engine import EngineManifest
from edgecervix.formats.model import STARTER, read_model_manifest
from edgecervix.formats.provenance import mask_digest
from edgecervix.inference.outliner import Outliner

MEAN_MASK = "mean mask"


@dataclass(frozen=True)
class Row:
    name: str
    manifest: EngineManifest | None  # None for the mean mask
    scores: list[Score]


@dataclass(frozen=True)
class Table:
    dataset: Dataset
    rows: list[Row]  # the mean mask is last
    fingerprints: list[str]  # of each picture with its label


def scorable(dataset: Dataset) -> Dataset:
    if labelled := dataset.where(lambda sample: sample.has_truth):
        return labelled
    cause = "only model-labelled masks, which are never truth" if any(s.labelled for s in dataset) else "no labels"
    raise InputError(f"{dataset.name} has {cause}. Give it masks or boxes, or use edgecervix segment.")


def notes_on(dataset: Dataset) -> Iterator[str]:
    """What a reader of its scores must know."""
    scored = scorable(dataset)
    if left_out := len(dataset) - len(scored):
        yield f"{dataset.name}: {left_out} images with no label, or a model's, were not scored."
    if any(sample.case is None for sample in scored):
        yield f"{dataset.name} lacks case ids: if shots of its patients were trained on, its scores are too high."
    if (cases := len({sample.group for sample in scored})) < LEAST_CASES:
        yield f"{dataset.name} has too few cases for an interval or a test: {cases}, and they need {LEAST_CASES}."


def compare(
    contenders: Sequence[tuple[EngineManifest, Outliner]], dataset: Dataset, samples: Iterable[Sample], *, raw: bool
) -> Table:
    """The fixed mask is the mean of the first model's training masks, or of the starter's where it had none."""
    names = [f"{manifest.model} {manifest.backend} {manifest.precision}" for manifest, _ in contenders]
    rows = [
        Row(f"{name} #{number}" if names.count(name) > 1 else name, manifest, [])
        for number, (name, (manifest, _)) in enumerate(zip(names, contenders, strict=True), 1)
    ]
    mean = contenders[0][0].model.mean_mask_array()
    mean = read_model_manifest(STARTER).model.mean_mask_array() if mean is None else mean
    fixed, fingerprints = Row(MEAN_MASK, None, []), []
    for sample in samples:
        truth, pictures = true_mask(sample), {}
        for row, (_, outliner) in zip(rows, contenders, strict=True):
            if outliner.size_wh not in pictures:
                pictures[outliner.size_wh] = outliner.read(sample.image)
            row.scores.append(score(sample, predict_on(outliner, pictures[outliner.size_wh], raw=raw), truth))
        if mean is not None:
            fixed.scores.append(score_fixed(mean, sample, truth))
        fingerprints.append(_fingerprint(sample, truth))
    return Table(dataset, [*rows, fixed], fingerprints)


def _fingerprint(sample: Sample, truth: Mask | None) -> str:
    label = str([round(edge) for edge in sample.box() or ()]) if truth is None else mask_digest(truth)
    return sha256(f"{sha256(read_bytes(sample.image))} {label}".encode())[:16]
