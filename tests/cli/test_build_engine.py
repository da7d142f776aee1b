import re
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pytest

from edgecervix.backends.onnxruntime import OnnxRunner
from edgecervix.backends.registry import BACKENDS
from edgecervix.core.choices import BackendName
from edgecervix.core.schema import read_settings
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.engines.gate.images import GateImages
from edgecervix.engines.gate.settings import GateSettings
from edgecervix.engines.rewrite.calibration import Calibration
from edgecervix.formats.model import Model
from edgecervix.inference.outliner import Outliner
from tests.support.graphs import RELEASED

TINY = RELEASED / "model-v1"
RECIPE = Path(__file__).parents[2] / "calibration/recipe.toml"


def test_build_engine_ends_with_a_command_that_runs(cli):
    ran = cli("build-engine")
    *_, command = ran.out.splitlines()
    assert (
        ran.status == 0
        and ran.out.count("passed") >= 4
        and command.startswith("edgecervix stream --engine trt_engines/starter-")
    )
    assert cli(*command.split()[1:-2], "--demo", "--display", "none", "--frames", 1).status == 0


def test_the_starter_is_never_taken_silently_beside_another_model(cli):
    assert cli("build-engine", TINY, "--precision", "fp32").status == 0
    assert "This uses the starter model" in cli("profile", "--frames", 2, "--size", "64x64").out


def test_fp16_is_refused_on_a_cpu_that_would_not_compute_in_it(cli, monkeypatch):
    monkeypatch.setattr("edgecervix.backends.onnxruntime.cpu_features", lambda: ["avx2"])
    ran = cli("build-engine", "--backend", "onnxruntime", "--precision", "fp16")
    assert ran.status == 2 and "does not compute in FP16" in ran.err and not Path("trt_engines").exists()


def test_the_shipped_recipe_holds_the_defaults_and_calibrates(cli, phantoms):
    assert read_settings(GateSettings, RECIPE) == GateSettings(calibration=Calibration())
    assert (
        cli(
            "build-engine", "--recipe", RECIPE, "--data", phantoms, "--backend", "openvino", "--precision", "int8"
        ).status
        == 0
    )


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ("[gate]\nmin_mean_agreement = 0.5", 2, "0.985"),
        ("[Gate]\nmin_agrement = 0.99", 2, "did you mean 'min_agreement'"),
        ("[gate]\nmin_mean_agreement = 1.0", 3, "inherited gate failed"),
    ],
)
def test_a_recipe_can_only_tighten_the_gate(cli, text, status, message):
    Path("recipe.toml").write_text(text)
    ran = cli("build-engine", "--recipe", "recipe.toml", "--precision", "int8")
    assert ran.status == status and message in ran.err


def test_the_first_line_names_research_only_terms(cli):
    options = ["--backend", "onnxruntime", "--precision", "fp32"]
    assert "research and evaluation only" in cli("build-engine", *options).out.splitlines()[0]
    assert "research" not in cli("build-engine", TINY, *options).out


@pytest.mark.parametrize(
    "target",
    [
        "data/train/metadata.csv",
        "data/train/masks/phantom0001.png",
        "data/test/metadata.csv",
        "model/model.json",
        "e/engine.json",
    ],
)
def test_the_report_replaces_no_file_of_a_dataset_a_model_or_the_engine(cli, phantoms, target):
    for part in ("train", "test"):
        shutil.copytree(phantoms, f"data/{part}")
    shutil.copytree(TINY, "model")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    ran = cli("build-engine", "model", "--data", "data", "--out", "e", "--report", target)
    assert ran.status == 2 and target in ran.err
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_a_failed_report_counts_names_and_shows_the_pictures_that_failed(cli, phantoms, monkeypatch):
    class Wrong(OnnxRunner):
        def infer(self):
            logits, presence = super().infer()
            return (np.roll(logits, 2, 0) if self.image.tobytes() in spoilt else logits), presence

    fp32 = OnnxRunner(Model.open(TINY).graph)
    views = GateImages(fp32, open_dataset(phantoms).samples, GateSettings(), calibrates=False).views
    culprits, outliner = [view.sample for view in views[3:11]], Outliner(fp32)
    spoilt = {outliner(outliner.read(sample.image)) and fp32.image.tobytes() for sample in culprits}
    monkeypatch.setattr(BACKENDS[BackendName.ONNXRUNTIME], "load", lambda engine, *_: Wrong(engine))
    options = ["--backend", "onnxruntime", "--precision", "fp32", "--report", "r.html", "--images"]
    ran = cli("build-engine", TINY, "--data", phantoms, *options)
    assert ran.status == 3 and f"on 8 of {len(views)} images" in ran.err and "Worst: images/phantom" in ran.err
    page = Path("r.html").read_text()
    assert sorted(re.findall(r"phantom\d+\.jpg", page)) == sorted(2 * [sample.image.name for sample in culprits])
    assert page.count("<img") == 8 and "No candidate passed" in page


def test_a_passed_report_gives_the_reason_the_limits_the_data_and_the_warnings(cli, phantoms):
    shutil.copytree(phantoms, "data/train"), shutil.copytree(phantoms, "data/test")
    assert cli("build-engine", TINY, "--data", "data", "--backend", "onnxruntime", "--report", "r.html").status == 0
    page, chosen = Path("r.html").read_text(), next(Path("trt_engines").iterdir()).name.removeprefix("tiny-")
    facts = ["fastest of the", "0.985", "train (44 files)", f"{date.today()}", "is a test split", "own Dice is 0.9"]
    assert [fact for fact in facts if fact not in page] == []
    assert "phantom00" not in page and "<img" not in page
    arguments = ["--backend", "onnxruntime", "--precision", chosen.split("-")[1], "--report", "r.html", "--images"]
    assert cli("build-engine", TINY, "--data", "data", *arguments).status == 0
    assert f"{chosen.replace('-', ' ')} (chosen): its 6 worst" in Path("r.html").read_text()
