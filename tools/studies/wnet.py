"""The tables of Park et al. (2022), on any datasets. Run it again to resume; with finished runs it only scores.

    python -m tools.studies.wnet --train DATASET... --test DATASET...

Each --train and --test names one dataset. No label of the training images is used, but for the mean-mask baseline.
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
from edgecervix.evaluation.scores import summarise
from edgecervix.evaluation.statistics import estimate
from edgecervix.formats.model import Model
from edgecervix.training.label_free.clustering import networks
from edgecervix.training.label_free.plan import Clustering, WholeStep
from edgecervix.training.method import PAPER
from edgecervix.training.registry import training_request
from tools.markdown import print_table
from tools.studies.runs import baseline, folder, scored, trained

METHODS = [Clustering.NCUT_WNET, Clustering.CT_WNET, Clustering.FEATURE_CLUSTERING, Clustering.EW_WNET]
PAIRS = [(old, new) for new in METHODS[1::2] for old in METHODS[::2]]
VARIANTS: dict[str, dict[str, Any]] = {
    "i = 3": {"encoder_epochs": 3},
    "i = 6": {"encoder_epochs": 6},
    "i = 7": {},
    "i = 10": {"encoder_epochs": 10},
    "i = 7, encoder at 1e-3 in the whole step": {"whole_encoder_rate": 1e-3},
    "i = 7, a whole step of one batch": {"whole_step": WholeStep.BATCH},
}


@dataclass(frozen=True)
class Outcome:
    """One setting under every seed. Dice is (seeds, images), and 0 for a seed that collapsed."""

    models: list[Model | None]
    raw: Array
    product: Array

    def cells(self, test: Sequence[Sample]) -> list[object]:
        groups = [sample.group for sample in test]
        seeds = (
            f"{row.mean():.3f}" if model else "collapsed" for model, row in zip(self.models, self.raw, strict=True)
        )
        return [estimate(self.raw.mean(0), groups), ", ".join(seeds), estimate(self.product.mean(0), groups)]

    def minutes(self) -> str:
        seconds = [float(model.manifest.training["cpu_seconds"]) for model in self.models if model]
        return f"{np.mean(seconds) / 60:.1f}" if seconds else "–"


def p_value(one: Outcome, other: Outcome) -> str:
    """Paired by image, on raw Dice averaged over the seeds."""
    gains = one.raw.mean(0) - other.raw.mean(0)
    return f"{wilcoxon(gains).pvalue:.1e}" if gains.any() else "–"


def parameters(method: Clustering) -> str:
    return f"{sum(p.numel() for part in networks(method) if part for p in part.parameters()) / 1e6:.2f} M"


def main(
    train: Annotated[list[Path], typer.Option()],
    test: Annotated[list[Path], typer.Option()],
    work: Path = Path("runs/wnet-study"),
    size: int = 32,
    epochs: int = 16,
    seeds: int = 3,
) -> None:
    images = pooled(open_datasets(train))
    judged = [s for s in pooled(open_datasets(test)) if s.has_truth and s.mask_from and s.mask().any()]

    def run(method: Clustering, seed: int, options: dict[str, Any]) -> Model | None:
        out = folder(work, images, method, size, epochs, seed, *(f"{key}={value}" for key, value in options.items()))
        request = training_request(
            method.value, PAPER, out, seed=seed, size=size, epochs=epochs, gated=False, **options
        )
        try:
            return trained(request, images)
        except CollapseError:
            return None

    def outcome(method: Clustering, options: dict[str, Any]) -> Outcome:
        models = [run(method, seed, options) for seed in range(seeds)]
        raw, product = (
            np.array([[s.dice for s in scored(m, judged, raw=raw)] if m else [0] * len(judged) for m in models])
            for raw in (True, False)
        )
        return Outcome(models, raw, product)

    variants = {name: outcome(Clustering.EW_WNET, options) for name, options in VARIANTS.items()}
    methods = {method: outcome(method, {}) for method in METHODS}
    print(f"\n{len(images)} training images at {size} px, {epochs} epochs, {seeds} seeds; {len(judged)} test images.\n")
    scores = ["Raw Dice", "By seed", "Product Dice"]
    rows = [[f"`{m}`", parameters(m), found.minutes(), *found.cells(judged)] for m, found in methods.items()]
    if fixed := baseline(images, judged):
        rows.append(["mean mask", "–", "–", summarise(fixed, "dice"), "–", summarise(fixed, "dice")])
    print_table(["Method", "Parameters", "CPU minutes", *scores], rows)
    print_table(
        ["Methods", "Gain in raw Dice", "p"],
        [
            (
                f"`{b}` over `{a}`",
                f"{methods[b].raw.mean() - methods[a].raw.mean():+.3f}",
                p_value(methods[a], methods[b]),
            )
            for a, b in PAIRS
        ],
    )
    print_table(
        ["`ew-wnet`", *scores, "p against i = 7"],
        [[name, *found.cells(judged), p_value(found, variants["i = 7"])] for name, found in variants.items()],
    )


if __name__ == "__main__":
    typer.run(main)
