"""Runs a Lightning task: device, precision, progress, and a checkpoint after every round."""

import logging
import os
import sys
import warnings
from pathlib import Path
from time import monotonic
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import Callback, Checkpoint, RichProgressBar
from lightning.pytorch.plugins.io import TorchCheckpointIO

from edgecervix.core.errors import InputError
from edgecervix.core.files import replacing
from edgecervix.core.hardware import cpu_features

CHECKPOINT = "checkpoint.ckpt"
_LOG_EVERY_S = 30


class _AtomicIO(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Path, storage_options: Any = None) -> None:
        with replacing(Path(path)) as partial:
            torch.save(checkpoint, partial)


class _SaveEachRound(Checkpoint):
    def __init__(self, path: Path) -> None:
        self._path = path

    def on_train_epoch_end(self, trainer: lightning.Trainer, _: lightning.LightningModule) -> None:
        trainer.save_checkpoint(self._path)


class _LogLines(Callback):
    """For a log file, in which a progress bar shows nothing until the end."""

    def __init__(self) -> None:
        self._said = monotonic()

    def on_train_batch_end(self, trainer: lightning.Trainer, task: Any, outputs: Any, batch: Any, number: int) -> None:
        if monotonic() - self._said > _LOG_EVERY_S:
            self._said = monotonic()
            losses = "".join(f", {name} {float(value):.4f}" for name, value in trainer.progress_bar_metrics.items())
            where = f"round {trainer.current_epoch + 1} of {trainer.max_epochs}"
            task.print(f"{where}, batch {number + 1} of {trainer.num_training_batches}{losses}", flush=True)


class _SameStart(Callback):
    """Only the first process writes the checkpoint, so a machine that cannot see it would start from the beginning."""

    def on_train_start(self, trainer: lightning.Trainer, _: lightning.LightningModule) -> None:
        if not trainer.strategy.reduce_boolean_decision(
            trainer.strategy.broadcast(trainer.global_step) == trainer.global_step
        ):
            raise InputError(
                "The processes found different checkpoints. Put --out in a folder that all machines share."
            )


def _processes() -> tuple[int, int]:
    """On this machine, and how many machines: as torchrun says, or else one for each GPU."""
    if here := int(os.environ.get("LOCAL_WORLD_SIZE", 0)):
        return here, int(os.environ["WORLD_SIZE"]) // here
    return max(1, torch.cuda.device_count()), 1


def _precision() -> str:
    if torch.cuda.is_available():
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    return "bf16-mixed" if "avx512_bf16" in cpu_features() else "32-true"


def run_task(task: lightning.LightningModule, rounds: int, folder: Path, *, one_device: bool = False) -> bool:
    """From the folder's checkpoint, if it has one. With several processes, true only in the first process."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    if one_device and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise InputError("This method trains in one process. Run it without torchrun.")
    checkpoint, (devices, machines) = folder / CHECKPOINT, (1, 1) if one_device else _processes()
    terminal = sys.stdout.isatty()
    trainer = lightning.Trainer(
        accelerator="cuda" if torch.cuda.is_available() else "cpu",
        devices=devices,
        num_nodes=machines,
        # A batch of boxes leaves a mask head unused.
        strategy="ddp_find_unused_parameters_true" if devices * machines > 1 else "auto",
        precision=_precision(),
        max_epochs=rounds,
        reload_dataloaders_every_n_epochs=1,
        callbacks=[_SaveEachRound(checkpoint), _SameStart(), RichProgressBar() if terminal else _LogLines()],
        enable_progress_bar=terminal,
        plugins=[_AtomicIO()],
        logger=False,
        enable_model_summary=False,
        default_root_dir=folder,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")  # advice on workers and loggers
        trainer.fit(
            task.to(memory_format=torch.channels_last).train(),
            ckpt_path=checkpoint if checkpoint.exists() else None,
            weights_only=True,
        )
    task.cpu().eval()
    return bool(trainer.is_global_zero)
