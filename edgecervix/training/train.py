"""`train`: from datasets to a finished model folder."""

from collections.abc import Sequence
from typing import Any

from edgecervix.core.errors import InputError
from edgecervix.core.progress import Progress, silent
from edgecervix.data.dataset import Sample
from edgecervix.formats.model import Model
from edgecervix.training.method import TrainingRequest
from edgecervix.training.registry import recipe_of


def train(
    request: TrainingRequest[Any], samples: Sequence[Sample], val: Sequence[Sample] = (), progress: Progress = silent
) -> Model | None:
    """`val` is only reported on. None in the extra processes of a run on several devices."""
    recipe = recipe_of(request)
    if recipe.label_free:
        samples = sorted((sample.without_labels() for sample in samples), key=lambda sample: sample.image)
    elif not (samples := [sample for sample in samples if sample.labelled]):
        raise InputError(
            f"{request.method} needs labels, and the training images have none. Try edgecervix adapt, or train ew-wnet."
        )
    return recipe.train(request, samples, val, progress)
