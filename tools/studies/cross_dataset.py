"""The five strategies of Guo et al. (2020), on any datasets. Run it again to resume; with finished runs it only scores.

    python -m tools.studies.cross_dataset A B C

A and B have masks, and C, from another device, has boxes or masks. Each holds a train and a test folder. Part of each
train folder is held out, as `train` does, and that part alone decides between stage-wise and end-to-end training.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import typer

from edgecervix.data.boxes import boxes_only
from edgecervix.data.dataset import Sample
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.data.splits import VALIDATION_SHARE, training_split
from edgecervix.evaluation.scores import Score, paired_gain, summarise
from edgecervix.training.method import PAPER, QUICK
from edgecervix.training.methods.rcnn import Backbone, Stages
from edgecervix.training.registry import recipes_of, training_request
from tools.markdown import print_table
from tools.studies.runs import baseline, folder, scored, trained


@dataclass(frozen=True)
class Run:
    method: str
    data: str  # a capital for a dataset's masks, and a small letter for its boxes alone
    options: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        words = {"relax_boxes": "boxes relaxed by {}", "seed": "seed {}"}
        return ", ".join([f"`{self.method}`", *(words.get(key, "{}").format(v) for key, v in self.options.items())])


def _maskx(data: str, stages: Stages = Stages.STAGE_WISE, **options: Any) -> Run:
    return Run("maskx-rcnn", data, {"stages": stages, **options})


def tables(deeper: Backbone) -> dict[str, list[Run]]:
    mask = "mask-rcnn"
    return {
        "Within and across datasets": [
            Run(mask, "A"),
            Run(mask, "A", {"backbone": deeper}),
            _maskx("A"),
            _maskx("A", backbone=deeper),
            Run("unet", "A"),
            Run("edgenet", "A"),
            Run(mask, "B"),
            Run(mask, "B", {"backbone": deeper}),
            _maskx("B"),
        ],
        "Adding boxes": [
            _maskx("A"),
            _maskx("Ac"),
            _maskx("Ac", backbone=deeper),
            Run(mask, "A"),
            Run(mask, "Ac"),
            Run("edgenet", "Ac"),
        ],
        "Relaxed boxes": [_maskx("Ac"), *(_maskx("Ac", relax_boxes=pixels) for pixels in ("10", "20", "random"))],
        "Pooled datasets": [Run(mask, "AB"), Run(mask, "ABc"), _maskx("ABc"), _maskx("Abc"), _maskx("aBc")],
        "Stage-wise against end-to-end": [_maskx(data, stages) for data in ("A", "Ac") for stages in _BOTH_WAYS],
    }


_BOTH_WAYS = Stages.STAGE_WISE, Stages.END_TO_END
_PAIRS = {
    "Boxes, to stage-wise MaskX": (_maskx("A"), _maskx("Ac")),
    "Boxes, to end-to-end MaskX": (_maskx("A", Stages.END_TO_END), _maskx("Ac", Stages.END_TO_END)),
    "Boxes, to Mask R-CNN": (Run("mask-rcnn", "A"), Run("mask-rcnn", "Ac")),
    "Weight transfer, given boxes, end to end": (Run("mask-rcnn", "Ac"), _maskx("Ac", Stages.END_TO_END)),
}


def _gain(before: Sequence[Score], after: Sequence[Score]) -> object:
    return paired_gain(before, after, "dice") or paired_gain(before, after, "box_iou")


def _cell(scores: Sequence[Score]) -> object:
    return summarise(scores, "dice") or summarise(scores, "box_iou")


def main(
    a: Path,
    b: Path,
    c: Path,
    work: Path = Path("runs/cross-dataset-study"),
    recipe: str = QUICK,
    steps: int | None = None,
    deeper: Backbone = Backbone.RESNET50,
    seeds: int = 3,
    part: str = typer.Option("1/1", help="Train only this part of the runs, to share them between machines or cores."),
) -> None:
    roots = {"A": a, "B": b, "C": c}
    tests = {key: open_dataset(root / "test").samples for key, root in roots.items()}
    training, validation = {}, {}
    for key, root in roots.items():
        training[key], validation[key], _ = training_split(
            [open_dataset(root / "train")], [], VALIDATION_SHARE, 0, by_image=recipe != PAPER
        )
    training |= {key.lower(): list(map(boxes_only, samples)) for key, samples in training.items()}

    def model_of(run: Run) -> Any:
        samples: list[Sample] = [sample for key in run.data for sample in training[key]]
        own = recipe if recipe in recipes_of(run.method) else QUICK
        length = steps if own == recipe else None
        out = folder(work, samples, run.method, own, length, run.data, *run.options.values())
        request = training_request(run.method, own, out, steps=length, gated=False, **run.options)
        return trained(request, samples)

    def described(data: str) -> str:
        return " + ".join(f"{roots[key.upper()].name} {'masks' if key.isupper() else 'boxes'}" for key in data)

    repeats = [_maskx("Ac", stages, seed=seed) for seed in range(1, seeds) for stages in Stages]
    runs = {(str(run), run.data): run for listed in (*tables(deeper).values(), repeats) for run in listed}
    number, parts = map(int, part.split("/"))
    if parts > 1:
        for run in list(runs.values())[number - 1 :: parts]:
            model_of(run)
        return
    scores = {key: [scored(model_of(run), test) for test in tests.values()] for key, run in runs.items()}
    columns = [f"{roots[key].name} {'Dice' if test[0].mask_from else 'box IoU'}" for key, test in tests.items()]
    fixed = ["mean mask", described("A"), *(_cell(baseline(training["A"], test) or []) for test in tests.values())]
    for title, listed in tables(deeper).items():
        print(f"### {title}\n")
        rows = [[run, described(run.data), *map(_cell, scores[str(run), run.data])] for run in listed]
        print_table(["Method", "Trained on", *columns], [*rows, fixed])

    print("### Paired gains\n")
    rows = [
        [title, *map(_gain, scores[str(before), before.data], scores[str(after), after.data])]
        for title, (before, after) in _PAIRS.items()
    ]
    print_table(["Change", *columns], rows)

    print("### End-to-end over stage-wise, on the held-out training images\n")
    rows = []
    for data, seed in [("A", 0), *(("Ac", seed) for seed in range(seeds))]:
        models = [model_of(_maskx(data, stages, **{"seed": seed} if seed else {})) for stages in _BOTH_WAYS]
        gains = [_gain(*(scored(model, held) for model in models)) if held else "–" for held in validation.values()]
        rows.append([described(data), seed, *gains])
    print_table(["Trained on", "Seed", *columns], rows)


if __name__ == "__main__":
    typer.run(main)
