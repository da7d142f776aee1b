import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import timm
import torch

from edgecervix import Segmenter
from edgecervix.core.choices import Variant
from edgecervix.data.phantom import phantom
from edgecervix.evaluation.statistics import Estimate
from edgecervix.formats.graphs import contract_faults
from edgecervix.formats.model import STARTER, Model
from edgecervix.imaging.overlap import dice
from edgecervix.networks import edgenet
from edgecervix.training.adapt import Adapted, Change
from tests.support.cameras import wait_for
from tests.support.streaming import COMMAND


@pytest.fixture(scope="module")
def arguments(phantoms, weights_of):
    return [
        "train",
        "edgenet",
        str(phantoms),
        "--size",
        "64",
        "--batch",
        "4",
        "--steps",
        "400",
        "--encoder-weights",
        str(weights_of(edgenet.ENCODER)),
    ]


@pytest.fixture(scope="module")
def trained(arguments, tmp_path_factory):
    subprocess.run([*COMMAND, *arguments, "--out", out := tmp_path_factory.mktemp("runs") / "clinic"], check=True)
    return Model.open(out)


def test_the_first_layer_absorbs_the_normalisation():
    torch.manual_seed(0)
    encoder, rgb = timm.create_model(edgenet.ENCODER).eval(), torch.rand(1, 3, 16, 16)
    mean, spread = (torch.tensor(values).view(1, 3, 1, 1) for values in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
    encoder.conv_stem.weight.data = edgenet.in_eight_bits(encoder.conv_stem.weight.data / spread) * spread
    expected = encoder.bn1(encoder.conv_stem((rgb - mean) / spread))
    edgenet._absorb_normalisation(encoder)
    # The first row and column see the padding, which is now black.
    assert torch.allclose(
        encoder.bn1(encoder.conv_stem(255 * rgb.flip(1)))[..., 1:, 1:], expected[..., 1:, 1:], atol=1e-4
    )


def test_a_trained_model_keeps_the_contract_and_finds_phantoms(trained):
    assert contract_faults(onnx.load_from_string(trained.graph)) == []
    assert {stored.variant for stored in trained.manifest.gates.values()} == set(Variant) - {Variant.FP32}
    with Segmenter.load(trained.path) as segmenter:
        assert np.mean([dice(segmenter(image).mask, mask) for image, mask in map(phantom, range(100, 105))]) > 0.85


def test_a_killed_run_resumes_to_the_same_weights(cli, arguments, trained):
    with subprocess.Popen([*COMMAND, *arguments, "--out", "clinic"], stdout=subprocess.DEVNULL) as process:
        wait_for(Path("clinic/checkpoint.ckpt").exists, 200)
        process.kill()
    other = cli(*arguments, "--out", "clinic", "--seed", 1)
    assert other.status == 2 and "unfinished run" in other.err
    resumed = subprocess.run([*COMMAND, *arguments, "--out", "clinic"], capture_output=True, text=True, check=True)
    assert "step 200" not in resumed.stdout and "step 400" in resumed.stdout
    assert Model.open(Path("clinic")).weights() == trained.weights()


def test_a_model_is_never_overwritten(cli, arguments, trained, phantoms):
    for command in (arguments, ["adapt", phantoms, "--model", trained.path]):
        ran = cli(*command, "--out", trained.path)
        assert ran.status == 2 and "never overwritten" in ran.err


def test_missing_weights_are_an_error_and_never_a_random_start(cli, phantoms):
    ran = cli("train", "edgenet", phantoms, "--out", "run", "--encoder-weights", "absent.safetensors")
    assert ran.status == 2 and "absent.safetensors" in ran.err


def test_adapt_prints_before_and_after_and_inherits_the_starters_terms(cli, phantoms):
    before = (STARTER / "model.json").read_bytes()
    ran = cli("adapt", phantoms, "--steps", 3, "--out", "site")
    assert ran.status == 0 and "paired gain" in ran.out and "than its parent" in ran.out
    dice_row = next(line.split() for line in ran.out.splitlines() if line.split()[:1] == ["dice"])
    assert dice_row[1] == "9" and float(dice_row[2]) > 0.95 and float(dice_row[6]) > 0.95
    assert abs(float(dice_row[10])) < 0.005  # three steps change next to nothing
    assert "research and evaluation only" in Model.open(Path("site")).info.ancestry[-1].terms
    assert (STARTER / "model.json").read_bytes() == before


def test_adapt_without_labels_says_that_it_cannot_judge(cli, phantoms):
    Path("bare").mkdir()
    for image in sorted(phantoms.glob("images/*"))[:6]:
        shutil.copy(image, "bare")
    ran = cli("adapt", "bare", "--steps", 2, "--out", "site")
    assert ran.status == 0 and "Nothing labelled" in ran.out and "labelled 6 images" in ran.out


@pytest.mark.parametrize(
    ("gain", "verdict"),
    [
        ((0.1, 0.05, 0.15, 10, 10), "is better"),
        ((0.1, -0.01, 0.2, 10, 10), "no better"),
        ((0.1, None, None, 30, 1), "too few to tell"),
        ((-0.1, -0.2, -0.01, 10, 10), "worse"),
    ],
)
def test_the_verdict_follows_the_paired_interval(starter, gain, verdict):
    assert verdict in Adapted(starter, [Change("dice", None, None, Estimate(*gain))], 0, 0).verdict
