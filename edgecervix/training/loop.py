"""Training on labels: the schedule, the optimiser and validation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import lightning
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader

from edgecervix.core.errors import EdgeCervixError
from edgecervix.core.hardware import usable_cores
from edgecervix.core.types import Size
from edgecervix.data.dataset import Sample
from edgecervix.evaluation.scores import score_samples, summary_score
from edgecervix.formats.behaviour import Behaviour
from edgecervix.inference.outliner import Outliner
from edgecervix.networks.rcnn import RCNN
from edgecervix.networks.static_rcnn import StaticRCNN
from edgecervix.training.data.batches import Examples, Pool
from edgecervix.training.losses import training_loss
from edgecervix.training.torch_runner import TorchRunner, as_input
from edgecervix.training.trainer import run_task

_STEPS_PER_ROUND = 200
_SGD_CUTS = (80 / 180, 120 / 180)


@dataclass(frozen=True)
class Schedule:
    steps: int
    size: int = 128  # the shorter edge
    batch: int = 32
    learning_rate: float = 2e-3
    encoder_share: float = 0.4  # of the learning rate, for pretrained layers
    freeze_statistics: bool = False  # keep the batch norms' statistics, when fine-tuning on few images
    seed: int = 0
    aspect: float = 1.0  # width over height
    varied_share: float = 1.0  # of the examples, that show what devices do; with 0, they are only scaled
    wide_share: float = 0.0  # of those, that show the picture small in a surround; such a model zooms in
    cut_weight: float = 1.0  # what leaving out a pixel of the cervix costs, against taking in another
    sgd: bool = False  # with momentum and two tenfold cuts; otherwise AdamW along a cosine

    @property
    def size_wh(self) -> Size:
        longer = 2 * round(self.size * max(self.aspect, 1 / self.aspect) / 2)
        return (longer, self.size) if self.aspect >= 1 else (self.size, longer)

    @property
    def behaviour(self) -> Behaviour:
        return Behaviour(zooms=self.wide_share > 0)

    def rate_share(self, step: int) -> float:
        if self.sgd:
            return 0.1 ** sum(step >= round(cut * self.steps) for cut in _SGD_CUTS)
        warm_up = max(1, min(150, self.steps // 10))
        return min(1, (step + 1) / warm_up) * (0.5 + 0.5 * math.cos(math.pi * step / self.steps))


def deployed(network: nn.Module, size_wh: Size) -> nn.Module:
    """The form that is validated and exported: from pixels to a map of logits and a presence logit."""
    return (StaticRCNN(network, size_wh) if isinstance(network, RCNN) else network).eval()


@dataclass(frozen=True)
class _Round:
    """The batches between two checkpoints."""

    batches: Iterator[Any]
    steps: int

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Any]:
        return islice(self.batches, self.steps)


class _Task(lightning.LightningModule):
    def __init__(self, network: nn.Module, pools: Sequence[Pool], val: Sequence[Sample], schedule: Schedule) -> None:
        super().__init__()
        self.network, self._pools, self._val, self._schedule = network, pools, val, schedule
        self._batches: Iterator[Any] | None = None

    def train_dataloader(self) -> "_Round":
        plan, gpu, processes = self._schedule, self.device.type != "cpu", self.trainer.world_size
        if self._batches is None:
            # One loader serves every round, so that its workers keep their decoded pictures.
            per_step = plan.batch * processes
            numbers = range(self.global_step * per_step + self.global_rank, plan.steps * per_step, processes)
            # On a CPU, workers would only take cores from the network.
            workers = min(12, usable_cores() // self.trainer.num_devices - 1) if gpu else 0
            examples = Examples(self._pools, plan.size_wh, plan.seed, numbers, plan.varied_share, plan.wide_share)
            self._batches = iter(DataLoader(examples, plan.batch, num_workers=max(0, workers), pin_memory=gpu))
        return _Round(self._batches, min(_STEPS_PER_ROUND, plan.steps - self.global_step))

    def on_train_epoch_start(self) -> None:
        self.network.train()
        if self._schedule.freeze_statistics:
            for module in self.network.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.eval()

    def training_step(self, batch: dict[str, Tensor], _: int) -> Tensor:
        image, label = as_input(batch["image"]), batch["label"] / 255
        if isinstance(self.network, RCNN):
            torch.manual_seed(self._schedule.seed + self.global_step)  # regions are drawn alike after a resume
            if not (losses := self.network.losses(image, label, batch["is_box"])):
                # No region held a cervix, and several processes must still take the step together.
                return 0 * sum(p.sum() for p in self.network.mask_head.parameters())
            loss = torch.stack(list(losses.values())).sum()
        else:
            (logits, presence), half = self.network(image), functional.avg_pool2d(label, 2)
            loss = training_loss(logits, presence, half, batch["is_box"], batch["present"], self._schedule.cut_weight)
        if not loss.isfinite() and self.trainer.precision != "16-mixed":
            raise EdgeCervixError(f"Training diverged at step {self.global_step}. Try another --seed or --batch.")
        self.log("loss", loss, prog_bar=True)
        return loss

    def on_train_epoch_end(self) -> None:
        if self._val and self.trainer.is_global_zero:
            size_wh = self._schedule.size_wh
            scores = score_samples(
                Outliner(TorchRunner(deployed(self.network, size_wh), size_wh), self._schedule.behaviour), self._val
            )
            self.print(
                f"step {self.global_step} of {self._schedule.steps}: validation {summary_score(scores)}", flush=True
            )

    def configure_optimizers(self) -> dict[str, Any]:
        optimizer = optimiser(self.network, self._schedule, fused=self.trainer.precision != "16-mixed")
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: self._schedule.rate_share(step))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}


def optimiser(network: nn.Module, plan: Schedule, *, fused: bool = False) -> torch.optim.Optimizer:
    learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
    if plan.sgd:
        return torch.optim.SGD(learning, plan.learning_rate, momentum=0.9, weight_decay=1e-4)
    pretrained = set(getattr(network, "encoder_parameters", list)())
    groups = [
        {
            "params": [p for p in learning if (p in pretrained, p.ndim > 1) == (old, wide)],
            "lr": plan.learning_rate * (plan.encoder_share if old else 1),
            "weight_decay": 0.05 if wide else 0.0,
        }
        for old in (True, False)
        for wide in (True, False)
    ]
    return torch.optim.AdamW(groups, fused=fused)


def fit(network: nn.Module, pools: Sequence[Pool], val: Sequence[Sample], schedule: Schedule, folder: Path) -> bool:
    """Train in place, from the folder's checkpoint if it has one. Of several processes, true only in the first."""
    return run_task(_Task(network, pools, val, schedule), math.ceil(schedule.steps / _STEPS_PER_ROUND), folder)
