"""The settings of the label-free recipes. Imports no PyTorch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from edgecervix.core.choices import Choice
from edgecervix.training.method import Option, StepOptions

ENCODER_RATE, DECODER_RATE = 7e-5, 1e-3
ENCODER, WHOLE = "encoder", "whole"
_CERVIX_SHARE = 0.5


class Clustering(Choice):
    """The four methods that Park et al. (2022) compare."""

    EW_WNET = "ew-wnet"
    CT_WNET = "ct-wnet"
    NCUT_WNET = "ncut-wnet"
    FEATURE_CLUSTERING = "feature-clustering"


class WholeStep(Choice):
    """What encoder-weighted learning's "single learning step" of the whole network spans."""

    EPOCH = "epoch"
    BATCH = "batch"


@dataclass(frozen=True)
class Plan:
    method: Clustering
    epochs: int = 500
    size: int = 64
    batch: int = 8
    seed: int = 0
    encoder_epochs: int = 7
    whole_step: WholeStep = WholeStep.EPOCH
    whole_encoder_rate: float = ENCODER_RATE
    variation_weight: float = 0.3  # in the CT loss; with more, the clusters drift to where their border is short
    variation_of_responses: bool = False  # or else of the probabilities

    def updates(self, epoch: int, batch: int) -> tuple[str, ...]:
        """What learns from one batch, in order."""
        if self.method is not Clustering.EW_WNET:
            return (ENCODER,) if self.method is Clustering.FEATURE_CLUSTERING else (ENCODER, WHOLE)
        if epoch % (self.encoder_epochs + 1) < self.encoder_epochs:
            return (ENCODER,)
        return (WHOLE,) if self.whole_step is WholeStep.EPOCH or batch == 0 else ()


@dataclass(frozen=True)
class GuidedOptions(StepOptions):
    cervix_share: Annotated[
        float | None, Option("How much of your usual picture the cervix fills (0.5).", 0.05, 0.9)
    ] = None
    guide_weights: Annotated[Path | None, Option("The guide's DINOv2 weights, for use offline.")] = None

    @property
    def share(self) -> float:
        return self.cervix_share or _CERVIX_SHARE
