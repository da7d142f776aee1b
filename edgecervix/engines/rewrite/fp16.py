"""FP16 as casts, and a way to measure such a graph on a CPU that would hide its rounding."""

from collections.abc import Collection, Mapping

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper

from edgecervix.formats import graphs
from edgecervix.formats.model import Range

FLOAT, HALF = TensorProto.FLOAT, TensorProto.FLOAT16
SAFE_PEAK = 65504 / 4  # leaves room for pictures that calibration did not see
_ALWAYS_FLOAT = ("Cast", "Constant", "ConstantOfShape", "Range", "RandomNormal", "RandomUniform")
# A picture's own statistics are sums of squares over all of it, which overflow or vanish in FP16.
_NORMALISATIONS = ("InstanceNormalization", "GroupNormalization", "LayerNormalization", "MeanVarianceNormalization")


def to_half(model: ModelProto, ranges: Mapping[str, Range], keep: Collection[str], rewriting: int) -> ModelProto:
    """Every node but those in `keep` and those near overflow. Inputs and outputs keep their types."""
    types, values = graphs.tensor_types(model), graphs.constants(model)
    full = {*keep, *near_overflow(model, ranges)}
    always_float = _ALWAYS_FLOAT + _NORMALISATIONS * (rewriting >= 2)
    outputs = {value.name for value in model.graph.output}
    nodes: list[NodeProto] = []
    versions: dict[tuple[str, int], str] = {(name, FLOAT): name for name in values}

    def as_type(name: str, wanted: int) -> str:
        if (name, wanted) not in versions:
            versions[name, wanted] = new = f"{name}/half" if wanted == HALF else name
            if name in values:
                values[new] = values[name].astype(np.float16)
            else:
                source = versions[name, FLOAT if wanted == HALF else HALF]
                nodes.append(helper.make_node("Cast", [source], [new], f"{new}/Cast", to=wanted))
        return versions[name, wanted]

    for node in model.graph.node:
        wanted = FLOAT if node.name in full or node.op_type in always_float else HALF
        inputs = [
            # The scales of a Resize are float32 by definition.
            as_type(name, FLOAT if node.op_type == "Resize" and place else wanted) if types.get(name) == FLOAT else name
            for place, name in enumerate(node.input)
        ]
        results = [f"{name}/half" if wanted == HALF and types.get(name) == FLOAT else name for name in node.output]
        versions |= {(name, wanted): result for name, result in zip(node.output, results, strict=True)}
        nodes.append(graphs.rewired(node, inputs, results))
        for name in node.output:
            if name in outputs:
                as_type(name, FLOAT)
    return graphs.rebuilt(model, nodes, values)


def near_overflow(model: ModelProto, ranges: Mapping[str, Range]) -> list[str]:
    """The nodes that read or write a tensor too large for FP16."""
    peaks = {
        name: float(np.abs(v).max(initial=0)) for name, v in graphs.constants(model).items() if v.dtype.kind == "f"
    }
    peaks |= {name: seen.peak for name, seen in ranges.items()}
    unrounded = {node.output[0]: node.input[0] for node in model.graph.node if node.op_type == "QuantizeLinear"}
    for node in model.graph.node:
        if node.op_type == "DequantizeLinear":
            peaks[node.output[0]] = max(127 * peaks[node.input[1]], peaks.get(unrounded.get(node.input[0], ""), 0))
    return [n.name for n in model.graph.node if any(peaks.get(name, 0) >= SAFE_PEAK for name in (*n.input, *n.output))]


def with_explicit_rounding(model: ModelProto) -> ModelProto:
    """The same graph in FP32, with every FP16 result rounded to FP16, so that overflow shows as infinity."""
    types = graphs.tensor_types(model)
    values = {name: v.astype(np.float32) if v.dtype == np.float16 else v for name, v in graphs.constants(model).items()}
    nodes = []
    for node in model.graph.node:
        halves = [name for name in node.output if types.get(name) == HALF]
        results = [f"{name}/exact" if name in halves else name for name in node.output]
        if node.op_type == "Cast" and halves:
            nodes.append(helper.make_node("Cast", node.input, results, node.name, to=FLOAT))
        else:
            nodes.append(graphs.rewired(node, node.input, results))
        for name in halves:
            nodes.append(helper.make_node("Cast", [f"{name}/exact"], [f"{name}/rounded"], f"{name}/round", to=HALF))
            nodes.append(helper.make_node("Cast", [f"{name}/rounded"], [name], f"{name}/widen", to=FLOAT))
    return graphs.rebuilt(model, nodes, values)
