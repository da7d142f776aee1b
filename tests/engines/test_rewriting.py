import re
import types
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from edgecervix import Segmenter
from edgecervix.backends.tensorrt.lint import lint
from edgecervix.core.choices import Variant
from edgecervix.engines.gate.evidence import Evidence
from edgecervix.engines.gate.settings import GateSettings
from edgecervix.engines.packaging import with_gates
from edgecervix.engines.rewrite import fp16, int8, variants
from edgecervix.formats import graphs
from edgecervix.formats.gate import Limits
from edgecervix.formats.model import STARTER, Model, Range
from tests.support.graphs import RELEASED, model_of

LOWER = [variant for variant in Variant if variant is not Variant.FP32]


def edit_rewriter(monkeypatch, pattern, replacement):
    for module, name in ((int8, "quantise"), (fp16, "to_half")):
        edited = types.ModuleType(name)
        exec(re.sub(pattern, replacement, Path(module.__file__).read_text()), edited.__dict__)
        monkeypatch.setattr(variants, name, getattr(edited, name))


@pytest.fixture(scope="module")
def normalised(samples):
    """As the papers' networks end: the map is normalised within each picture. It never trained in other light."""
    graph = onnx.load_from_string(Model.open(RELEASED / "model-v1").graph)
    nodes = [
        graphs.rewired(n, *([name.replace("logits", "raw") for name in side] for side in (n.input, n.output)))
        for n in graph.graph.node
    ]
    nodes.append(helper.make_node("InstanceNormalization", ["raw", "gain", "bias"], ["logits"], "normalise"))
    values = graphs.constants(graph) | {"gain": np.full(1, 4, np.float32), "bias": np.full(1, -1, np.float32)}
    return with_gates(model_of(graphs.rebuilt(graph, nodes, values)), samples)


@pytest.mark.parametrize("name", ["starter", "starter-v1", "model-v1", "new"])
def test_renaming_the_rewriters_tensors_keeps_every_gate(monkeypatch, normalised, name):
    model = normalised if name == "new" else Model.open(STARTER if name == "starter" else RELEASED / name)
    edit_rewriter(monkeypatch, r"/(dequantised|quantised|scale|zero|half|weight|bias)\b", r".\1_renamed")
    for variant in LOWER:
        verdict = Evidence(model, (), GateSettings()).verdict(variant)
        assert any("_renamed" in tensor.name for tensor in verdict.graph.graph.initializer)
        assert verdict.gate.source == "inherited" and verdict.gate.passed


def test_a_model_that_loses_its_gate_says_so_at_every_start(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("EDGECERVIX_CACHE", str(tmp_path / "cache"))
    edit_rewriter(monkeypatch, r"np\.rint", "np.floor")
    assert "has lost its" in cli("build-engine", RELEASED / "model-v1", "--out", "e").out
    for engine, builds in ((RELEASED / "model-v1", True), (RELEASED / "model-v1", False), ("e", False)):
        said = []
        with Segmenter.load(engine, progress=said.append) as segmenter:
            assert segmenter.manifest.precision != "int8"
        assert "has lost its stored gate result for INT8" in said[-1] and len(said) == 1 + builds


@pytest.mark.parametrize("variant", LOWER)
def test_a_last_normalisation_stays_in_fp32_and_passes(normalised, variant):
    verdict = Evidence(normalised, (), GateSettings()).verdict(variant)
    (node,) = (node for node in verdict.graph.graph.node if node.op_type == "InstanceNormalization")
    assert {graphs.tensor_types(verdict.graph)[name] for name in (*node.input, *node.output)} == {TensorProto.FLOAT}
    assert verdict.gate.comparison.failures(Limits()) == [] and verdict.probe_error > 0
    assert variant not in (Variant.FP16, Variant.INT8_TENSORRT) or lint(verdict.graph) == []


def test_the_first_rules_are_kept_for_the_gates_that_were_measured_under_them(normalised):
    graph = onnx.load_from_string(normalised.graph)
    first = variants.write_variant(graph, Variant.FP16, normalised.manifest.ranges, rewriting=1)
    (node,) = (node for node in first.graph.node if node.op_type == "InstanceNormalization")
    assert graphs.tensor_types(first)[node.output[0]] == TensorProto.FLOAT16


@pytest.mark.parametrize(("rewriting", "expected"), [(1, [63, 0, 0, 0, -1]), (2, [63, 0, 1, 0, -1])])
def test_a_channels_weights_keep_their_sum_when_they_are_rounded(rewriting, expected):
    graph = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["" : 19]> net (float[1,5,1,1] i) => (float[1,1,1,1] y)'
        " <float[1,5,1,1] w = {63, 0.3, 0.45, 0.4, -1.1}> { x = Relu(i) [conv] y = Conv(x, w) }"
    )
    written = variants.write_variant(graph, Variant.INT8_CPU_7BIT, {"x": Range(0, 1, 1)}, rewriting=rewriting)
    (weights,) = (value for value in graphs.constants(written).values() if value.ndim == 4)
    assert weights.ravel().tolist() == expected
