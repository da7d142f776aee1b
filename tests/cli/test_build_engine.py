from pathlib import Path

import pytest

from edgecervix.core.schema import read_settings
from edgecervix.engines.gate.settings import GateSettings
from edgecervix.engines.rewrite.calibration import Calibration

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
    released = Path(__file__).parents[1] / "released/model-v1"
    assert cli("build-engine", released, "--precision", "fp32").status == 0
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
