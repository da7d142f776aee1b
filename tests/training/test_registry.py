"""A method of one file, this one, and one line in the registry."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from torch import nn

from edgecervix.formats.model import Model
from edgecervix.networks.layers import with_presence
from edgecervix.training.data.batches import Pool
from edgecervix.training.job import Job, run
from edgecervix.training.loop import Schedule
from edgecervix.training.method import Option, Recipe, StepOptions
from edgecervix.training.output import Output
from edgecervix.training.registry import METHODS


@dataclass(frozen=True)
class ToyOptions(StepOptions):
    kernel: Annotated[int | None, Option("The toy's one filter.", 1, 9)] = None


class Toy(nn.Conv2d):
    def forward(self, image):
        return with_presence(super().forward(image / 255))


def train_toy(request, samples, val, progress):
    job = Job(Output.of(request, [], []), [Pool(samples, 1)], val, Schedule(request.options.steps, size=32, batch=2))
    return run(job, lambda: Toy(3, 1, request.options.kernel), progress, kernel=request.options.kernel)


TOY = {"tiny": Recipe(train_toy, ToyOptions)}


def test_a_method_joins_through_the_registry_alone(cli, phantoms, monkeypatch):
    monkeypatch.setitem(METHODS, "toy", f"{__name__}:TOY")
    assert "The toy's one filter. For toy." in " ".join(cli("train", "--help").out.split())
    assert cli("train", "toy", phantoms, "--kernel", 3, "--steps", 2, "--out", "run").status == 0
    model = Model.open(Path("run"))
    assert (model.info.method, model.info.recipe, model.manifest.training["kernel"]) == ("toy", "tiny", 3)
    assert cli("segment", phantoms, "--engine", "run", "--out", "masks").status == 0
    assert "--kernel means nothing to unet" in cli("train", "unet", phantoms, "--kernel", 3, "--out", "other").err


def test_a_model_inherits_the_terms_of_the_model_that_labelled_its_images(cli, phantoms, starter, monkeypatch):
    monkeypatch.setitem(METHODS, "toy", f"{__name__}:TOY")
    shutil.copytree(phantoms / "images", "site/images")
    assert cli("segment", "site/images", "--out", "site/masks").status == 0
    assert cli("train", "toy", "site", "--kernel", 3, "--steps", 2, "--out", "a<b>").status == 0
    (ancestor,) = (info := Model.open(Path("a<b>")).info).ancestry
    assert info.research_only and starter.info.sha256[:12] in ancestor.name
    card = Path("a<b>/MODEL_CARD.md").read_text()
    assert card.startswith("# a\\<b\\>\n") and "**It is for research and evaluation only.**" in card
