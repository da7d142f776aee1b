"""`adapt`: fine-tunes a model on one site's masks, boxes or unlabelled images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import safetensors.torch

from edgecervix.core.errors import InputError
from edgecervix.core.progress import Progress, silent
from edgecervix.data.dataset import Sample
from edgecervix.evaluation.scores import paired_gain, score_samples, summarise
from edgecervix.evaluation.statistics import LEAST_CASES, Estimate
from edgecervix.formats.model import Ancestor, Model
from edgecervix.networks.edgenet import EdgeNet
from edgecervix.training.behaviour import outliner_of
from edgecervix.training.data.batches import Pool, pools_of
from edgecervix.training.data.pseudo_labels import box_as_mask, self_labelled
from edgecervix.training.data.rehearsal import rehearsal
from edgecervix.training.job import Job, run
from edgecervix.training.loop import Schedule
from edgecervix.training.methods.edgenet import WIDE_SHARE
from edgecervix.training.output import Output

HELD_OUT = 0.2  # of the cases
_MOST_REHEARSED = 448


@dataclass(frozen=True)
class Change:
    metric: str
    before: Estimate
    after: Estimate
    gain: Estimate


@dataclass(frozen=True)
class Adapted:
    model: Model
    changes: list[Change]
    unlabelled_used: int
    unlabelled_left_out: int

    @property
    def verdict(self) -> str:
        if not self.changes:
            return "Nothing labelled was there to judge by, so it is not known whether this model is better or worse."
        if all(change.gain.low is None for change in self.changes):
            return (
                f"Fewer than {LEAST_CASES} cases were held out: too few to tell whether this model is better or worse."
            )
        if any(change.gain.below_zero for change in self.changes):
            return "The adapted model is worse than its parent. Keep the parent."
        if any(change.gain.above_zero for change in self.changes):
            return "The adapted model is better than its parent on the held-out images."
        return "The adapted model is no better than its parent, as far as the held-out images can show."


def edgenet_of(model: Model) -> EdgeNet:
    network = EdgeNet()
    network.load_state_dict(safetensors.torch.load(model.weights()))
    return network


def adapt(
    parent: Model,
    samples: Sequence[Sample],
    val: Sequence[Sample],
    out: Path,
    steps: int,
    seed: int = 0,
    progress: Progress = silent,
) -> Adapted | None:
    if parent.info.method != "edgenet":
        raise InputError(f"{parent.path} is a {parent.info.method} model. Only edgenet models can be adapted.")
    start, before = edgenet_of(parent), outliner_of(parent)
    progress("Labelling with the parent")
    unlabelled = [sample for sample in samples if not sample.labelled]
    guessed = [labelled for sample in unlabelled if (labelled := self_labelled(sample, before))]
    pools = pools_of([*(box_as_mask(sample, before) for sample in samples), *guessed])
    if len(pools) == 1:
        raise InputError("The parent is sure of none of these unlabelled images. Draw boxes on some, and try again.")

    progress("Making examples to rehearse what the parent knows")
    rehearsed = rehearsal(start, pools[:-1], parent.info.size_wh, min(_MOST_REHEARSED, max(8, steps)), seed)
    pools.append(Pool([], sum(pool.share for pool in pools), prepared=rehearsed))
    # Little augmentation, so that the site's way of drawing labels stays tied to the look of its pictures.
    schedule = Schedule(steps, parent.info.size_wh[0], 16, 1.5e-4, freeze_statistics=True, seed=seed, varied_share=0.3)
    schedule = replace(schedule, wide_share=WIDE_SHARE * parent.info.behaviour.zooms)
    ancestry = [
        *parent.info.ancestry,
        Ancestor(name=f"{parent.info.name} ({parent.info.sha256[:12]})", terms=parent.info.terms),
    ]
    output = Output(
        out, "edgenet", None, ancestry, [*val, *samples], tells_other_scenes=True, behaviour=parent.info.behaviour
    )
    model = run(Job(output, pools, val, schedule), lambda: start, progress)
    if model is None:
        return None

    old, new = score_samples(before, val), score_samples(outliner_of(model), val)
    changes = [
        Change(metric, was, now, gain)
        for metric in ("dice", "box_iou")
        if (was := summarise(old, metric))
        and (now := summarise(new, metric))
        and (gain := paired_gain(old, new, metric))
    ]
    return Adapted(model, changes, len(guessed), len(unlabelled) - len(guessed))
