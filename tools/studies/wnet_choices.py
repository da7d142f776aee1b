"""The choices that Park et al. (2022) leave open, one at a time. Masks are read to score, and never to train.

    python -m tools.studies.wnet_choices DATASET... [--only CHOICE]...

It holds out some cases of the datasets, and prints their raw Dice as `ew-wnet` trains on the rest.
"""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import torch
import typer

from edgecervix.data.dataset import Sample, pooled
from edgecervix.data.readers.layouts import open_datasets
from edgecervix.data.splits import VALIDATION_SHARE, split
from edgecervix.evaluation.scores import score_samples, summarise
from edgecervix.inference.outliner import Outliner
from edgecervix.training.label_free.clustering import networks, pictures_of
from edgecervix.training.label_free.loop import ClusterTask
from edgecervix.training.label_free.plan import Clustering, Plan, WholeStep
from edgecervix.training.torch_runner import TorchRunner
from edgecervix.training.trainer import run_task
from tools.markdown import print_table

CHOICES: dict[str, dict[str, Any]] = {
    "the recipe": {},
    **{f"variation × {weight}": {"variation_weight": weight} for weight in (0, 0.3, 1, 5)},
    "variation of the responses": {"variation_of_responses": True},
    **{f"batch of {batch}": {"batch": batch} for batch in (4, 8, 32)},
    **{f"whole step of one {step}": {"whole_step": step} for step in WholeStep},
    **{f"encoder at {rate:.0e} in the whole step": {"whole_encoder_rate": rate} for rate in (7e-5, 1e-3)},
}


def course(plan: Plan, train: list[Sample], val: list[Sample], epochs: list[int]) -> list[float]:
    """The Dice of the model that a run would keep, if it ended after each of these epochs."""
    dices = []

    class Watched(ClusterTask):
        def on_train_epoch_end(self) -> None:
            super().on_train_epoch_end()
            if self.current_epoch + 1 in epochs:
                outliner = Outliner(TorchRunner(self.kept.eval(), (plan.size, plan.size)))
                dices.append(summarise(score_samples(outliner, val, raw=True), "dice").mean)

    torch.manual_seed(plan.seed)
    with tempfile.TemporaryDirectory() as folder:
        task = Watched(*networks(plan.method), pictures_of(train, plan), plan)
        run_task(task, plan.epochs, Path(folder), one_device=True)
    return dices


def main(
    datasets: list[Path],
    only: Annotated[list[str] | None, typer.Option()] = None,
    size: int = 32,
    epochs: int = 40,
    seed: int = 0,
) -> None:
    train, val = map(pooled, split(open_datasets(datasets), VALIDATION_SHARE))
    recipe, looks = Plan(Clustering.EW_WNET, epochs, size, seed=seed), [epochs * n // 5 for n in range(1, 6)]
    plans = {name: replace(recipe, **CHOICES[name]) for name in only or CHOICES}
    rows = [
        (name, *(f"{dice:.3f}" for dice in course(plan, train, val, looks)))
        for name, plan in plans.items()
        if plan != recipe or not CHOICES[name]
    ]
    print_table(["Choice", *(f"Epoch {epoch}" for epoch in looks)], rows)


if __name__ == "__main__":
    typer.run(main)
