"""The tables of Park et al. (2022), on any datasets. Run it again to resume; with finished runs it only scores.

    python -m tools.studies.wnet --train DATASET... --test DATASET... [--only ROW]...

Each --train and --test names one dataset. No label of the training images is used, but to score them and for the
mean-mask baseline.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from scipy.stats import wilcoxon

from edgecervix.core.errors import CollapseError
from edgecervix.core.types import Array
from edgecervix.data.dataset import Sample, pooled
from edgecervix.data.readers.layouts import open_datasets
from edgecervix.formats.model import Model
from edgecervix.training.label_free.plan import Clustering
from edgecervix.training.method import PAPER
from edgecervix.training.registry import training_request
from tools.markdown import print_table
from tools.studies.runs import baseline, folder, scored, trained

NCUT, CT, CNN, EW = Clustering.NCUT_WNET, Clustering.CT_WNET, Clustering.FEATURE_CLUSTERING, Clustering.EW_WNET
ROWS: dict[str, tuple[Clustering, dict[str, Any]]] = {
    **{method.value: (method, {}) for method in (NCUT, CT, CNN, EW)},
    **{f"{EW}, i = {i}": (EW, {"encoder_epochs": i}) for i in (3, 6, 10)},
}
# The pairs that the paper tests, as (old, new).
PAIRS = [(old.value, new.value) for new in (CT, EW) for old in (NCUT, CNN)] + [(row, EW.value) for row in [*ROWS][4:]]


@dataclass(frozen=True)
class Outcome:
    """One row under every seed."""

    models: list[Model | None]
    overlaps: list[Array]  # for each set of images: (seeds, images), and 0 for a seed that collapsed

    def cells(self) -> list[str]:
        kept = ", ".join(f"{m.manifest.training['kept_epoch']:.0f}" if m else "collapsed" for m in self.models)
        return [*(f"{o.mean():.3f} ({o.mean(1).min():.3f} to {o.mean(1).max():.3f})" for o in self.overlaps), kept]


def overlaps(models: Sequence[Model | None], samples: Sequence[Sample]) -> Array:
    return np.array([[s.overlap for s in scored(m, samples, raw=True)] if m else [0] * len(samples) for m in models])


def gain(old: Outcome, new: Outcome) -> list[str]:
    """On the training images, as in the paper. The test pairs each image's means over the seeds."""
    gains = new.overlaps[0] - old.overlaps[0]
    p = f"{wilcoxon(gains.mean(0)).pvalue:.1e}" if gains.any() else "–"
    return [f"{gains.mean():+.3f}", ", ".join(f"{seed:+.3f}" for seed in gains.mean(1)), p]


def with_cervix(samples: Sequence[Sample]) -> list[Sample]:
    return [
        sample for sample in samples if sample.has_truth and (sample.mask().any() if sample.mask_from else sample.box())
    ]


def main(
    train: Annotated[list[Path], typer.Option()],
    test: Annotated[list[Path], typer.Option()],
    only: Annotated[list[str] | None, typer.Option(help="A row to run, in place of all.")] = None,
    work: Path = Path("runs/wnet-study"),
    size: int = 32,
    epochs: int = 40,
    seeds: int = 3,
    part: str = typer.Option("1/1", help="Train only this part of the runs, to share them between machines or cores."),
) -> None:
    images, rows = pooled(open_datasets(train)), only or list(ROWS)

    def run(row: str, seed: int) -> Model | None:
        method, options = ROWS[row]
        out = folder(work, images, method, size, epochs, seed, *(f"{key}={value}" for key, value in options.items()))
        request = training_request(
            method.value, PAPER, out, seed=seed, size=size, epochs=epochs, gated=False, **options
        )
        try:
            return trained(request, images)
        except CollapseError:
            return None

    number, parts = map(int, part.split("/"))
    if parts > 1:
        for row, seed in [(row, seed) for row in rows for seed in range(seeds)][number - 1 :: parts]:
            run(row, seed)
        return
    sets = {"Training images": with_cervix(images)} | {d.name: with_cervix(d.samples) for d in open_datasets(test)}
    outcomes = {}
    for row in rows:
        models = [run(row, seed) for seed in range(seeds)]
        outcomes[row] = Outcome(models, [overlaps(models, samples) for samples in sets.values()])

    print(f"\n{len(images)} training images at {size} px, {epochs} epochs, {seeds} seeds.\n")
    columns = [f"{name}, {'Dice' if samples[0].mask_from else 'box IoU'}" for name, samples in sets.items()]
    table = [[row, *outcome.cells()] for row, outcome in outcomes.items()]
    if all(fixed := [baseline(images, samples) for samples in sets.values()]):
        table.append(["mean mask", *(f"{np.mean([s.overlap for s in scores]):.3f}" for scores in fixed), "–"])
    print_table(["Method", *columns, "Epoch kept"], table)
    if pairs := [(old, new) for old, new in PAIRS if {old, new} <= outcomes.keys()]:
        table = [[f"{new} over {old}", *gain(outcomes[old], outcomes[new])] for old, new in pairs]
        print_table(["Methods", "Gain", "By seed", "p"], table)


if __name__ == "__main__":
    typer.run(main)
