"""`train` for the four label-free methods, by the recipe of Park et al. (2022)."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import nn

from edgecervix.core.errors import CollapseError
from edgecervix.core.progress import Progress
from edgecervix.core.types import Image
from edgecervix.data.dataset import Sample
from edgecervix.evaluation.scores import score_samples, summary_score
from edgecervix.formats.model import Model
from edgecervix.imaging.images import read_picture
from edgecervix.imaging.sampling import doubled, shrink
from edgecervix.inference.outliner import Outliner
from edgecervix.networks.wnet import Clusterer, feature_clusterer, wnet_decoder, wnet_encoder
from edgecervix.training.label_free.loop import ClusterTask
from edgecervix.training.label_free.plan import Clustering, Plan
from edgecervix.training.method import TrainingRequest
from edgecervix.training.output import Output
from edgecervix.training.torch_runner import TorchRunner
from edgecervix.training.trainer import run_task

DEPTHS = {Clustering.NCUT_WNET: 4, Clustering.CT_WNET: 4, Clustering.EW_WNET: 3}


def networks(method: Clustering) -> tuple[Clusterer, nn.Module | None]:
    if method in DEPTHS:
        return wnet_encoder(DEPTHS[method]), wnet_decoder(DEPTHS[method])
    return feature_clusterer(), None


def pictures_of(samples: Sequence[Sample], plan: Plan) -> list[Image]:
    size_wh = plan.size, plan.size
    return [shrink(read_picture(sample.image, doubled(size_wh)).pixels, size_wh) for sample in samples]


def train_clustering(
    request: TrainingRequest[Any], samples: Sequence[Sample], val: Sequence[Sample], progress: Progress
) -> Model:
    plan = Plan(Clustering(request.method), **request.options.given(*vars(request.options)))
    output = Output.of(request, [], samples)
    output.claim(asdict(plan), samples)
    size_wh = plan.size, plan.size
    torch.manual_seed(plan.seed)
    task = ClusterTask(*networks(plan.method), pictures_of(samples, plan), plan)
    run_task(task, plan.epochs, request.out, one_device=True)
    if not task.kept_epoch:
        raise CollapseError(
            f"{plan.method} collapsed into one cluster in each of its {plan.epochs} epochs, so there is no model."
            " Try another --seed and --out, or ew-wnet by its default recipe."
        )
    progress(f"Keeping epoch {task.kept_epoch:.0f}; {task.collapsed_epochs:.0f} of {plan.epochs} had collapsed")
    if val:
        progress(f"validation {summary_score(score_samples(Outliner(TorchRunner(task.kept, size_wh)), val))}")
    notes = asdict(plan) | {name: float(value) for name, value in task.named_buffers(recurse=False)}
    return output.finish(task.kept, size_wh, samples, notes, progress)
