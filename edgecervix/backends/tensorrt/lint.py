"""Forms that TensorRT accepts and then computes wrongly, or rejects obscurely."""

from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto

from edgecervix.core.errors import EdgeCervixError, bullets
from edgecervix.core.types import Array
from edgecervix.formats import graphs

_UNSUPPORTED = {
    "NonZero": "has an output of no fixed shape; select with TopK",
    "NonMaxSuppression": "has an output of no fixed shape; select with TopK",
    "RoiAlign": "needs a plugin; sample with GridSample",
    **dict.fromkeys(
        ["QLinearConv", "QLinearMatMul", "ConvInteger", "MatMulInteger", "DynamicQuantizeLinear"],
        "is an integer operator; give edgecervix the FP32 graph",
    ),
}


def lint(model: ModelProto) -> list[str]:
    types, values = graphs.tensor_types(model), graphs.constants(model)
    weight_axes = {
        node.input[1]: int(node.op_type == "ConvTranspose")
        for node in model.graph.node
        if node.op_type in graphs.CONVOLUTIONS
    }
    # Weights may be stored in float, with a Q before their DQ.
    for node in model.graph.node:
        if node.op_type == "DequantizeLinear" and node.output[0] in weight_axes:
            weight_axes[node.input[0]] = weight_axes[node.output[0]]
    return [
        f"{node.name} ({node.op_type}) {fault}"
        for node in model.graph.node
        for fault in (*_general(node, types, values), *_quantisation(node, types, values, weight_axes))
    ]


def check_for_tensorrt(model: ModelProto) -> None:
    if faults := lint(model):
        raise EdgeCervixError(
            f"TensorRT cannot be trusted with this graph:\n{bullets(faults)}\nExport it without these."
        )


def _general(node: NodeProto, types: dict[str, int], values: dict[str, Array]) -> Iterator[str]:
    if node.op_type in _UNSUPPORTED:
        yield _UNSUPPORTED[node.op_type]
    if node.op_type == "Resize" and graphs.attribute(node, "antialias"):
        yield "is antialiased; resize without it"
    if node.op_type == "Transpose" and types.get(node.input[0]) == TensorProto.UINT8:
        yield "moves uint8; cast first"
    if node.op_type != "Resize" and {TensorProto.FLOAT, TensorProto.FLOAT16} <= {
        types.get(name) for name in node.input
    }:
        yield "mixes FP16 and FP32 operands; cast one"
    for name in node.input:
        if name in values and values[name].dtype.kind == "f":
            # Infinity is a sound bound for a Clip, and never a sound weight.
            bad = ~np.isfinite(values[name]) if node.op_type in graphs.CONVOLUTIONS else np.isnan(values[name])
            if bad.any():
                yield f"has weights that are not finite in {name}; the model is broken"


def _quantisation(
    node: NodeProto, types: dict[str, int], values: dict[str, Array], weight_axes: dict[str, int]
) -> Iterator[str]:
    if node.op_type not in ("QuantizeLinear", "DequantizeLinear"):
        return
    stored = types.get(node.output[0] if node.op_type == "QuantizeLinear" else node.input[0])
    scale, zero = values.get(node.input[1]), values.get(node.input[2]) if node.input[2:] else None
    if stored == TensorProto.UINT8:
        yield "is uint8, which TensorRT reads as int8; quantise to int8"
    if stored == TensorProto.INT32:
        yield "holds an int32 bias; leave the bias in float"
    if zero is not None and zero.any():
        yield "has a zero point other than 0; quantise symmetrically"
    if scale is None or not (scale > 0).all():
        yield "has a scale that is not a positive constant"
    elif scale.size > 1:
        axis, wanted = graphs.attribute(node, "axis", 1), weight_axes.get(node.output[0])
        if wanted is None and node.input[0] not in values:
            yield "has a scale for each channel of an activation; use one scale"
        elif wanted is not None and axis % 4 != wanted:
            yield f"has its scales along axis {axis}; this convolution's outputs are axis {wanted}"
