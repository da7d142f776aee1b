import io
import re

import numpy as np
import onnx
import pytest

from edgecervix import CheckError
from edgecervix.backends.onnxruntime import OnnxRunner
from edgecervix.core.choices import BackendName, Precision, Variant
from edgecervix.engines.gate.evidence import Evidence
from edgecervix.engines.gate.settings import GateSettings
from edgecervix.engines.rewrite.variants import run_as_written, write_variant
from edgecervix.engines.search import BuildRequest, build
from edgecervix.formats.model import STARTER, Model
from edgecervix.inference.probes import make_probes
from edgecervix.inference.self_test import TOLERANCES, probe_error, self_test, tolerance_for
from tests.support.graphs import RELEASED, changed

MODELS = {"starter": STARTER, "starter-v1": RELEASED / "starter-v1", "model-v1": RELEASED / "model-v1"}


class Faulty:
    def __init__(self, runner, before=lambda image: image, after=lambda logits, presence: (logits, presence)):
        self.image, self._runner, self._before, self._after = runner.image.copy(), runner, before, after

    def infer(self):
        self._runner.image[:] = self._before(self.image)
        return self._after(*self._runner.infer())


def shifted(runner, down, across):
    stride = len(runner.image) // len(runner.infer()[0])
    cells = down // stride, across // stride
    return Faulty(runner, after=lambda logits, presence: (np.roll(logits, cells, (0, 1)), presence))


@pytest.fixture(scope="module", params=[*MODELS, "fresh probes"])
def model_and_probes(request):
    model = Model.open(MODELS.get(request.param, MODELS["starter-v1"]))
    return model, model.probes if request.param in MODELS else make_probes(OnnxRunner(model.graph))


@pytest.mark.parametrize("variant", Variant)
def test_a_sound_graph_passes_and_a_swap_or_a_shift_fails_whatever_the_tolerance(model_and_probes, variant):
    model, probes = model_and_probes
    runner = run_as_written(Evidence(model, (), GateSettings()).verdict(variant).graph)
    for tolerance in (None, tolerance_for(variant.precision, probe_error(runner, probes))):
        self_test(runner, probes, variant.precision, tolerance)
    with pytest.raises(CheckError, match="swaps red and blue"):
        self_test(Faulty(runner, before=lambda image: image[..., ::-1]), probes, variant.precision, 99)
    for direction in ((0, 4), (0, -4), (4, 0), (-4, 4)):
        with pytest.raises(CheckError, match="shifted"):
            self_test(shifted(runner, *direction), probes, variant.precision, 99)


@pytest.mark.parametrize("fault", ["zeros", "nan", "deaf", "always present"])
def test_a_broken_engine_fails(starter, fault):
    broken = {
        "zeros": {"after": lambda logits, presence: (logits * 0, presence)},
        "nan": {"after": lambda logits, presence: (logits * np.nan, presence)},
        "deaf": {"before": lambda _: np.load(io.BytesIO(starter.probes))["images"][0]},
        "always present": {"after": lambda logits, _: (logits, 1.0)},
    }
    with pytest.raises(CheckError):
        self_test(Faulty(OnnxRunner(starter.graph), **broken[fault]), starter.probes, Precision.INT8)


@pytest.mark.parametrize("variant", [Variant.FP32, Variant.INT8_CPU_7BIT])
def test_a_model_that_is_blind_to_colour_is_not_taken_for_one_that_swaps(variant):
    model = Model.open(MODELS["model-v1"])
    graph = onnx.load_from_string(model.graph)
    first = next(node for node in graph.graph.node if node.op_type == "Conv").input[1]
    grey = changed(graph, lambda values: np.copyto(values[first], values[first].mean(1, keepdims=True)))
    probes = make_probes(OnnxRunner(grey.SerializeToString()))
    runner = run_as_written(write_variant(grey, variant, model.manifest.ranges))
    assert self_test(runner, probes, variant.precision, 0.5) < 0.5


@pytest.mark.parametrize("backend", [BackendName.ONNXRUNTIME, BackendName.OPENVINO])
def test_each_version_1_model_gets_a_tolerance_of_its_own(monkeypatch, backend):
    monkeypatch.setattr("edgecervix.backends.base.sums_int8_exactly", lambda: False)
    steady, noisy = (
        build(Model.open(MODELS[name]), BuildRequest(backend, Precision.INT8)).require_best().manifest
        for name in ("starter-v1", "model-v1")
    )
    # On a CPU without VNNI, the released starter's 8-bit weights overflow and score 0.116.
    assert 2 * steady.self_test_error < steady.self_test_tolerance < 0.03
    assert 0.03 < noisy.self_test_error < noisy.self_test_tolerance / 2


def test_an_engine_is_held_to_its_stored_tolerance_when_it_loads(cli, monkeypatch):
    options = ["--backend", "onnxruntime", "--precision", "int8", "--out", "e"]
    assert cli("build-engine", MODELS["starter-v1"], *options).status == 0
    infer = OnnxRunner.infer
    monkeypatch.setattr(OnnxRunner, "infer", lambda self: ((got := infer(self))[0] + 2.5, got[1]))
    ran = cli("profile", "--engine", "e")
    error, allowed = map(float, re.search(r"off by ([\d.]+), and ([\d.]+) is allowed", ran.err).groups())
    assert ran.status == 3 and allowed < error < TOLERANCES[Precision.INT8]
