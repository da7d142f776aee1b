import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from edgecervix.backends.tensorrt.lint import lint
from edgecervix.core.choices import Variant
from edgecervix.engines.rewrite.variants import write_variant

VALUES = {
    "one": np.float32(1),
    "nought": np.float32(0),
    "scales": np.ones(4, np.float32),
    "half": np.float16(1),
    "zero": np.int8(0),
    "five": np.int8(5),
    "unsigned": np.uint8(0),
    "zeros": np.zeros(4, np.int8),
    "bias": np.zeros(4, np.int32),
    "whole": np.ones((4, 4, 1, 1), np.int8),
    "nan": np.full((4, 4, 1, 1), np.nan, np.float32),
}


def node(op, *inputs, **attributes):
    return helper.make_node(op, inputs, ["out"], "culprit", **attributes)


def reader(op):
    return helper.make_node(op, ["x", "out"], ["y"], "reader")


@pytest.mark.parametrize(
    ("nodes", "fault"),
    [
        ([node("QuantizeLinear", "x", "one", "unsigned")], "reads as int8"),
        ([node("QuantizeLinear", "x", "one")], "reads as int8"),
        ([node("QuantizeLinear", "x", "one", "five")], "zero point"),
        ([node("QuantizeLinear", "x", "nought", "zero")], "positive"),
        ([node("QuantizeLinear", "x", "scales", "zeros")], "each channel of an activation"),
        ([node("DequantizeLinear", "bias", "one")], "int32 bias"),
        ([node("DequantizeLinear", "whole", "scales", "zeros", axis=1), reader("Conv")], "outputs are axis 0"),
        ([node("DequantizeLinear", "whole", "scales", "zeros", axis=0), reader("ConvTranspose")], "outputs are axis 1"),
        ([node("Conv", "x", "nan")], "not finite"),
        (
            [node("QLinearConv", "pixels", "one", "unsigned", "whole", "one", "zero", "one", "unsigned")],
            "integer operator",
        ),
        ([node("Resize", "x", "", "scales", antialias=1, mode="linear")], "antialiased"),
        ([node("NonZero", "x")], "no fixed shape"),
        ([node("NonMaxSuppression", "x", "x")], "no fixed shape"),
        ([node("RoiAlign", "x", "x", "x")], "plugin"),
        ([node("Add", "x", "half")], "mixes FP16 and FP32"),
        ([node("Transpose", "pixels")], "cast first"),
    ],
)
def test_each_rule_names_its_node(nodes, fault):
    inputs = [
        helper.make_tensor_value_info(name, kind, [1, 4, 8, 8])
        for name, kind in (("x", TensorProto.FLOAT), ("pixels", TensorProto.UINT8))
    ]
    stored = [numpy_helper.from_array(np.asarray(value), name) for name, value in VALUES.items()]
    model = helper.make_model(
        helper.make_graph(nodes, "g", inputs, [], stored), opset_imports=[helper.make_opsetid("", 19)]
    )
    (found,) = lint(model)
    assert found.startswith("culprit") and fault in found


@pytest.mark.parametrize("variant", Variant)
def test_only_the_graphs_meant_for_tensorrt_are_clean(starter, variant):
    graph = write_variant(onnx.load_from_string(starter.graph), variant, starter.manifest.ranges)
    onnx.checker.check_model(graph, full_check=True)
    assert bool(lint(graph)) == ("cpu" in variant)
