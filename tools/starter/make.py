"""Makes the starter model from the training splits. Run it again to resume.

    python -m tools.starter.make DATA --work runs/starter [--start MODEL]

Needs transformers, and these Debian packages for pictures with no cervix: opencv-doc, tuxpaint-stamps-default,
lomiri-wallpapers-16.04, lomiri-wallpapers-20.04, ukui-wallpapers, gimp-help-en, gnome-backgrounds, krita-data,
stellarium-data and gcompris-qt-data.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import torch
import typer
from torch import nn

from edgecervix.core.types import Image
from edgecervix.data.dataset import Sample, pooled
from edgecervix.data.phantom import write_phantoms
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.data.splits import shuffled
from edgecervix.formats.model import MANIFEST, Ancestor, Model
from edgecervix.networks.edgenet import ENCODER, EdgeNet
from edgecervix.training.adapt import edgenet_of
from edgecervix.training.behaviour import outliner_of
from edgecervix.training.data.batches import Pool, samples_of
from edgecervix.training.job import Job, finish, run
from edgecervix.training.loop import Schedule, fit
from edgecervix.training.methods.edgenet import WIDE_SHARE
from edgecervix.training.output import Output
from edgecervix.training.pretrained import ancestor, pretrained_edgenet
from tools.starter.labels import Outline, write_teacher_masks
from tools.starter.negatives import beside_the_cervix, hard_negatives, more_photos, training_negatives, write_negatives
from tools.starter.parts import Parts, parts

ANCESTRY = [
    ancestor(ENCODER, None),
    Ancestor(name="facebook/dinov2-small, as the teacher", terms="Apache-2.0"),
    Ancestor(name="IARC, Jhpiego and MobileODT images", terms="research and evaluation only"),
]
# On validation data a cervix has a presence logit of over 5 unless it is very small, and no photograph reaches this.
_PRESENCE_MARGIN = 3.5
_FROM_IMAGENET = Schedule(45_000, wide_share=WIDE_SHARE, cut_weight=1.25)
_FROM_A_STARTER = replace(_FROM_IMAGENET, steps=11_000, learning_rate=1e-3)
_TAUGHT = ("mobileodt", "iarc-phases")


def _dinov2(sets: Parts, masks: list[Sample], negatives: Sequence[Sample], val: list[Sample], work: Path) -> Outline:
    from tools.starter.teacher import SIZE, Teacher

    torch.manual_seed(0)
    teacher = Teacher()
    pools = [Pool(masks, 0.6), Pool(sets.train["mobileodt"].samples, 0.35), Pool(negatives, 0.035), Pool([], 0.015)]
    fit(teacher, pools, val, Schedule(1600, SIZE, batch=8, learning_rate=1e-3, encoder_share=0.06), work / "teacher")
    return teacher.outline


def student_job(data: Path, work: Path, start: Model | None) -> Job:
    sets = parts(data)
    masks = pooled(sets.train[name] for name in ("iarc", "jhpiego"))
    val = pooled(sets.val.values())
    negatives = _kept(work / "negatives", training_negatives)
    walls = _kept(work / "walls", lambda: beside_the_cervix(sets.train["mobileodt"]))
    photos = _kept(work / "photos", more_photos)
    # Each stage's last file marks it as done.
    if not (work / "phantoms/metadata.csv").exists():
        write_phantoms(work / "phantoms", 150, seed=10_000)
    if not (work / _TAUGHT[-1] / "metadata.csv").exists():
        teacher = outliner_of(start) if start else _dinov2(sets, masks, negatives, val, work)
        for name in _TAUGHT:
            write_teacher_masks(teacher, sets.train[name], work / name)

    boxes, stains, phantoms = (open_dataset(work / name).samples for name in (*_TAUGHT, "phantoms"))
    pools = [
        Pool(masks, 0.35),
        Pool(boxes, 0.28),
        Pool(stains, 0.155),
        Pool(phantoms, 0.015),
        Pool([*negatives, *photos], 0.13, backdrops=True),
        Pool(walls, 0.045, backdrops=True),
        Pool([], 0.025),
    ]
    # The gate takes 500 of these, and calibration 128 of the rest.
    gate_on = [*val, *masks, *shuffled(boxes)[:150], *shuffled(stains)[:120], *shuffled(negatives)[:40]]
    output = Output(work / "student", "edgenet", None, ANCESTRY, gate_on, tells_other_scenes=True, name="starter")
    return Job(output, pools, val, _FROM_A_STARTER if start else _FROM_IMAGENET)


def hardening_job(student: Job, model: Model, work: Path) -> Job:
    """Hard-negative mining: goes on from the student, with the pictures that it is most tempted to outline."""
    masks, boxes, stains, phantoms, negatives, walls, scenes = student.pools
    hard = _kept(work / "hard", lambda: hard_negatives(outliner_of(model), negatives.samples))
    pools = [masks, boxes, stains, phantoms, replace(negatives, share=0.06), walls, scenes, Pool(hard, 0.2)]
    schedule = replace(student.schedule, steps=3600, learning_rate=5e-4, varied_share=0.8, seed=1)
    return Job(replace(student.output, folder=work / "hardened"), pools, student.val, schedule)


def _kept(folder: Path, pictures: Callable[[], Iterable[Image]]) -> Sequence[Sample]:
    """Pictures with no cervix, made once."""
    if not folder.exists():
        write_negatives(unfinished := folder.with_suffix(".partial"), pictures())
        unfinished.rename(folder)
    return open_dataset(folder).samples


def _trained(job: Job, start: Callable[[], nn.Module]) -> Model:
    if not (job.output.folder / MANIFEST).exists():
        run(replace(job, output=replace(job.output, gate_on=[])), start, print)
    return Model.open(job.output.folder)


def _averaged(models: Sequence[Model]) -> EdgeNet:
    """Mining alone makes a model doubt a blurred cervix. The mean of the stages' weights does not."""
    network, states = EdgeNet(), [edgenet_of(model).state_dict() for model in models]
    network.load_state_dict({key: sum(state[key] for state in states) / len(states) for key in states[0]})
    return network


def main(
    data: Path,
    work: Path = Path("runs/starter"),
    start: Annotated[Path | None, typer.Option(help="An earlier starter, as teacher and first weights.")] = None,
) -> None:
    parent = Model.open(start) if start else None
    job = student_job(data, work, parent)
    student = _trained(job, partial(edgenet_of, parent) if parent else pretrained_edgenet)
    job = hardening_job(job, student, work)
    hardened = _trained(job, partial(edgenet_of, student))
    network = _averaged([student, hardened] * 2 + ([parent] if parent else []))
    network.presence.bias.data -= _PRESENCE_MARGIN
    job = replace(job, output=replace(job.output, folder=work / "model"))
    finish(job, network, samples_of(job.pools), student.manifest.training, print)


if __name__ == "__main__":
    typer.run(main)
