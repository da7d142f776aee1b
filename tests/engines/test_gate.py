import dataclasses
import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from edgecervix import InputError
from edgecervix.backends.onnxruntime import OnnxRunner
from edgecervix.core.choices import BackendName, Precision, Variant
from edgecervix.engines.gate.evidence import Evidence
from edgecervix.engines.gate.images import GateImages
from edgecervix.engines.gate.repair import lift_fewest
from edgecervix.engines.gate.settings import GateSettings, Repair
from edgecervix.engines.rewrite.calibration import Calibration, calibrate
from edgecervix.engines.rewrite.variants import run_as_written, write_variant
from edgecervix.engines.search import BuildRequest, build
from edgecervix.formats import graphs
from edgecervix.formats.gate import Comparison, Gate, Limits
from edgecervix.formats.model import Model, Range
from tests.support.graphs import RELEASED, changed, model_of, with_huge_activations

SOUND = Comparison(
    ran_on="",
    images=30,
    synthetic_images=0,
    found_images=30,
    not_finite=0,
    found_differs=0,
    agreements=[0.99] * 30,
    dice_drops=[0.0] * 30,
    fp32_dice=0.95,
)


@pytest.mark.parametrize(
    ("change", "failure"),
    [
        ({"not_finite": 1}, "not finite"),
        ({"found_images": 19}, "needs 20"),
        ({"found_differs": 1}, "found differs"),
        ({"agreements": [0.9849] * 30}, "mean agreement"),
        ({"agreements": [0.939] + [1] * 29}, "on 1 of 30 images (worst 0.9390)"),
        ({"found_cases": 2}, "in 2 cases"),
        ({"other_lights": {"dim light": [0.5] + [0.974] * 9, "warm light": [0.5] + [0.976] * 9}}, "with dim light"),
        ({"dice_drops": [0.0051] * 30}, "mean Dice drop"),
        ({"dice_drops": [0.051] + [0] * 29}, "on 1 of 30 images (worst 0.0510)"),
    ],
)
def test_each_limit_fails_alone(change, failure):
    assert SOUND.failures(Limits()) == []
    (found,) = SOUND.model_copy(update=change).failures(Limits())
    assert failure in found


def with_manifest(model, **update):
    return dataclasses.replace(model, manifest=model.manifest.model_copy(update=update))


@pytest.fixture(scope="module")
def starter():
    """The released one, since the faults that are planted here are sized for its weights."""
    return Model.open(RELEASED / "starter-v1")


@pytest.fixture(scope="module")
def images(starter, samples):
    return GateImages(OnnxRunner(starter.graph), samples, GateSettings(), calibrates=True)


def test_calibration_and_the_gate_share_no_case(images):
    assert len(images.spare) > 10 and len(images.views) >= 20
    assert not {sample.case for sample in images.spare} & {view.sample.case for view in images.views}


def test_corrupted_weights_fail(starter, images):
    sound = write_variant(onnx.load_from_string(starter.graph), Variant.INT8_CPU, starter.manifest.ranges)

    def corrupt(values):
        for name in [name for name in values if name.endswith("weight/quantised")][5:9]:
            np.random.default_rng(0).shuffle(values[name])

    passed, _ = images.compare(run_as_written(sound), "")
    assert passed.failures(Limits()) == [] and passed.synthetic_images == passed.images
    assert images.compare(run_as_written(changed(sound, corrupt)), "")[0].failures(Limits())


def test_shrunk_ranges_exit_3_and_leave_the_earlier_engine(cli, starter, phantoms):
    assert cli("build-engine", "--backend", "onnxruntime", "--precision", "int8", "--out", "engine").status == 0
    before = {path: path.read_bytes() for path in Path("engine").iterdir()}
    shrunk = {
        name: Range(seen.low / 100, seen.high / 100, seen.peak / 100) for name, seen in starter.manifest.ranges.items()
    }
    dataclasses.replace(with_manifest(starter, ranges=shrunk, weights_sha256=None), path=Path("shrunk")).save()
    command = ["build-engine", "shrunk", "--backend", "onnxruntime", "--precision", "int8", "--out", "engine"]

    measured = cli(*command, "--data", phantoms)
    assert measured.status == 3 and "gate failed" in measured.err and "lifting 20%" in measured.err
    inherited = cli(*command)  # the stored result is for another graph
    assert inherited.status == 2 and "--data" in inherited.err
    assert {path: path.read_bytes() for path in Path("engine").iterdir()} == before


def test_without_evidence_only_fp32_is_built(starter):
    outcome = build(with_manifest(starter, gates={}), BuildRequest(BackendName.ONNXRUNTIME))
    assert [candidate.precision for candidate in outcome.candidates if candidate.engine] == [Precision.FP32]


def test_too_few_images_are_refused(starter, samples):
    with pytest.raises(InputError, match="needs 20 images"):
        build(starter, BuildRequest(samples=samples[:19]))


def test_model_labelled_masks_are_no_truth(starter, samples):
    guessed = [dataclasses.replace(sample, model_labelled=True) for sample in samples]
    assert Evidence(starter, guessed, GateSettings()).verdict(Variant.INT8_CPU).gate.comparison.dice_drops == []


@pytest.mark.parametrize("variant", [Variant.INT8_CPU, Variant.INT8_TENSORRT])
def test_a_planted_outlier_fails_without_repair_and_passes_with_it(starter, samples, variant):
    graph, culprit = with_huge_activations(starter, 300, 0)
    model = model_of(graph)
    assert not Evidence(model, samples, GateSettings(repair=Repair(enabled=False))).verdict(variant).gate.passed
    verdict = Evidence(model, samples, GateSettings()).verdict(variant)
    assert verdict.gate.passed and verdict.lifted[0] == culprit


def test_only_the_layers_that_are_needed_stay_lifted():
    def judge(lifted):
        return Gate(source="measured", passed={"a", "d"} <= set(lifted))

    assert lift_fewest(list("abcdefghij"), 0.4, judge)[0] == ["a", "d"]
    assert lift_fewest(list("abcdefghij"), 0.3, judge) is None


def test_the_manifest_lists_lifted_layers(cli, starter, phantoms):
    graph, culprit = with_huge_activations(starter, 300, 0)
    model_of(graph).save()
    assert (
        cli(
            "build-engine", "planted", "--backend", "openvino", "--precision", "int8", "--data", phantoms, "--out", "e"
        ).status
        == 0
    )
    assert json.loads(Path("e/engine.json").read_text())["lifted_layers"][0] == culprit


def test_a_planted_fp16_overflow_is_seen_on_a_cpu_and_kept_in_fp32(starter, samples, images):
    graph, _ = with_huge_activations(starter, 20_000, slice(None))
    blind = {name: Range(0, 1, 1) for name in starter.manifest.ranges}
    assert images.compare(run_as_written(write_variant(graph, Variant.FP16, blind)), "")[0].failures(Limits())
    verdict = Evidence(model_of(graph), samples, GateSettings(repair=Repair(enabled=False))).verdict(Variant.FP16)
    types = graphs.tensor_types(verdict.graph)
    in_fp32 = [
        n for n in verdict.graph.graph.node if n.op_type == "Conv" and types[n.output[0]] == onnx.TensorProto.FLOAT
    ]
    assert verdict.gate.passed and len(in_fp32) == 2


def test_percentiles_ignore_a_rare_extreme_but_the_peak_keeps_it(starter):
    graph = onnx.load_from_string(starter.graph)
    picture = np.full((128, 128, 3), 100, np.uint8)
    picture[0, 0] = 250
    pixels = graph.graph.node[0].output[0]
    assert calibrate(graph, lambda: [picture], Calibration())[pixels] == (100, 250, 250)
    clipped = calibrate(graph, lambda: [picture], Calibration(method="percentile", percentile=99.9))[pixels]
    assert clipped == pytest.approx((100, 100, 250), abs=0.1)


@pytest.mark.parametrize(
    ("variant", "limit"), [(Variant.INT8_CPU, 127), (Variant.INT8_CPU_7BIT, 63), (Variant.INT8_TENSORRT, 127)]
)
def test_every_convolution_has_8_bit_weights_within_its_targets_range(starter, variant, limit):
    graph = onnx.load_from_string(starter.graph)
    values = graphs.constants(write_variant(graph, variant, starter.manifest.ranges))
    weights = [value for name, value in values.items() if name.endswith("weight/quantised")]
    assert len(weights) == len(graphs.convolutions(graph))
    assert max(np.abs(weight).max() for weight in weights) == limit
