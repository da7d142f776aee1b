"""Training without labels, as in Park et al. (2022): which weights learn when, and which epoch is kept."""

import copy
from collections.abc import Iterator, Sequence
from time import process_time

import cv2
import lightning
import numpy as np
import torch
from torch import Tensor, nn

from edgecervix.core.types import Array, Image
from edgecervix.networks.wnet import Clusterer
from edgecervix.training.label_free.clusters import review
from edgecervix.training.label_free.losses import (
    ct_loss,
    feature_clustering_loss,
    pooled_ncut_loss,
    reconstruction_loss,
)
from edgecervix.training.label_free.plan import DECODER_RATE, ENCODER_RATE, WHOLE, Clustering, Plan
from edgecervix.training.torch_runner import as_input


def _encoder_loss(plan: Plan, responses: Tensor, image: Tensor) -> Tensor:
    if plan.method is Clustering.NCUT_WNET:
        return pooled_ncut_loss(responses, image)
    if plan.method is Clustering.FEATURE_CLUSTERING:
        return feature_clustering_loss(responses)
    return ct_loss(responses, plan.variation_weight, of_responses=plan.variation_of_responses)


class ClusterTask(lightning.LightningModule):
    """After it has run, `kept` is the surest epoch's encoder that has not collapsed, if `kept_epoch` is not 0."""

    def __init__(self, encoder: Clusterer, decoder: nn.Module | None, images: Sequence[Image], plan: Plan) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.encoder, self.decoder, self._images, self._plan = encoder, decoder, images, plan
        self.kept = copy.deepcopy(encoder).requires_grad_(False)
        # Buffers, so that the checkpoint holds them.
        for name in ("kept_epoch", "kept_confidence", "collapsed_epochs", "cpu_seconds"):
            self.register_buffer(name, torch.zeros((), dtype=torch.float64))
        self._started = 0.0

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        if self.decoder is None:
            return [torch.optim.SGD(self.encoder.parameters(), 0.1, momentum=0.9)]
        whole = [
            {"params": list(self.encoder.parameters()), "lr": self._plan.whole_encoder_rate},
            {"params": list(self.decoder.parameters()), "lr": DECODER_RATE},
        ]
        fused = self.trainer.precision != "16-mixed"
        return [
            torch.optim.Adam(self.encoder.parameters(), ENCODER_RATE, fused=fused),
            torch.optim.Adam(whole, fused=fused),
        ]

    def train_dataloader(self) -> torch.utils.data.DataLoader:
        rng = np.random.default_rng([self._plan.seed, self.current_epoch])
        images = [_flipped_and_blurred(rng, self._images[index]) for index in rng.permutation(len(self._images))]
        return torch.utils.data.DataLoader(images, min(self._plan.batch, len(images)), drop_last=True)

    def on_train_epoch_start(self) -> None:
        self._started = process_time()
        self.encoder.train()

    def training_step(self, batch: Tensor, number: int) -> None:
        image, optimisers = as_input(batch), self.optimizers()
        for update in self._plan.updates(self.current_epoch, number):
            responses = self.encoder.responses(image)
            if update == WHOLE and self.decoder is not None:
                loss = reconstruction_loss(self.decoder(responses.softmax(1)), image)
            else:
                loss = _encoder_loss(self._plan, responses, image)
            optimiser = optimisers[update == WHOLE] if isinstance(optimisers, list) else optimisers
            with torch.autocast(self.device.type, enabled=False):
                optimiser.zero_grad()
                self.manual_backward(loss)
                optimiser.step()
            # Autocast keeps its copies of the weights until the step ends, and these have just changed.
            torch.clear_autocast_cache()
            self.log(update, loss, prog_bar=True)

    def on_train_epoch_end(self) -> None:
        found = review(zip(self._images, self.second_cluster(), strict=True))
        self.collapsed_epochs += found.collapsed
        if not found.collapsed and found.confidence > self.kept_confidence:
            self.kept.load_state_dict(self.encoder.state_dict())
            self.kept.sign.fill_(1 if found.second_is_cervix else -1)
            self.kept_epoch.fill_(self.current_epoch + 1)
            self.kept_confidence.fill_(found.confidence)
        self.cpu_seconds += process_time() - self._started
        state = ", collapsed into one cluster" if found.collapsed else ""
        self.print(
            f"epoch {self.current_epoch + 1} of {self._plan.epochs}: confidence {found.confidence:.4f}{state}",
            flush=True,
        )

    def second_cluster(self) -> Iterator[Array]:
        self.encoder.eval()
        for batch in torch.utils.data.DataLoader(self._images, self._plan.batch):
            with torch.no_grad(), self.trainer.precision_plugin.forward_context():
                second = self.encoder.responses(as_input(batch.to(self.device))).softmax(1)[:, 1]
            yield from second.cpu().numpy()


def _flipped_and_blurred(rng: np.random.Generator, image: Image) -> Image:
    image = np.ascontiguousarray(image[:: rng.choice((-1, 1)), :: rng.choice((-1, 1))])
    return cv2.GaussianBlur(image, (0, 0), len(image) * rng.uniform(0.005, 0.02)) if rng.random() < 0.5 else image
