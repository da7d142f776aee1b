"""What both studies share: a run that is trained once, and scored through its exported graph."""

from collections.abc import Sequence
from pathlib import Path

from edgecervix.core.files import sha256
from edgecervix.data.dataset import Sample
from edgecervix.evaluation.scores import Score, mean_mask, score_fixed, score_samples
from edgecervix.formats.model import MANIFEST, Model
from edgecervix.training.behaviour import outliner_of
from edgecervix.training.method import TrainingRequest
from edgecervix.training.train import train


def trained(request: TrainingRequest, samples: Sequence[Sample]) -> Model:
    """A finished run is opened, and a killed one resumed."""
    if not (request.out / MANIFEST).exists():
        print(f"Training {request.out}", flush=True)
        train(request, samples, progress=print)
    return Model.open(request.out)


def scored(model: Model, samples: Sequence[Sample], *, raw: bool = False) -> list[Score]:
    return score_samples(outliner_of(model), samples, raw=raw)


def baseline(training: Sequence[Sample], samples: Sequence[Sample]) -> list[Score] | None:
    """The mean of the training masks, where there are any."""
    if (mean := mean_mask(training)) is None:
        return None
    return [score_fixed(mean, sample, sample.mask()) for sample in samples]


def folder(work: Path, samples: Sequence[Sample], *settings: object) -> Path:
    """Named by its data and settings, so that a run is never taken for another."""
    data = sha256(repr([(s.name, s.mask_from is None) for s in samples]).encode())[:8]
    return work / "_".join([*map(str, settings), data])
