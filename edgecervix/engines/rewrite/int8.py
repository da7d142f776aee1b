"""INT8 as Q/DQ nodes. The arithmetic is IEEE's basic operations alone, so that every machine writes the same graph."""

from collections.abc import Collection, Mapping

import numpy as np
from onnx import ModelProto, NodeProto, helper

from edgecervix.core.choices import Variant
from edgecervix.core.types import Array
from edgecervix.formats import graphs
from edgecervix.formats.model import Range

# CPU runtimes stay in 8 bits across these only where each has Q/DQ on both sides.
_BETWEEN_CONVOLUTIONS = ("Add", "Concat", "Resize", "MaxPool", "AveragePool", "GlobalAveragePool")
_FUSED_ACTIVATIONS = ("Relu", "Clip")
_SMALLEST_SCALE = 1e-9
_SMALLEST_HALF_SCALE = 2.0**-14  # below this, FP16 is subnormal, and GPUs may flush it to zero
_LARGEST_BIAS = 2.0**30
_FINE = 1 << 20  # parts of a step, in which rounding errors are summed


def quantise(
    model: ModelProto, variant: Variant, ranges: Mapping[str, Range], lifted: Collection[str], rewriting: int
) -> ModelProto:
    writer = _Writer(model, variant, ranges, rewriting)
    reads = _quantised_reads(model, variant, ranges, lifted)
    quantised = {name for names in reads.values() for name in names}
    for node in model.graph.node:
        inputs = [f"{name}/dequantised" if name in reads.get(node.name, ()) else name for name in node.input]
        if node.op_type in graphs.CONVOLUTIONS and node.name in reads:
            inputs[1:] = writer.weights(node)
        writer.nodes.append(graphs.rewired(node, inputs))
        for name in node.output:
            if name in quantised:
                writer.activation(name)
    return graphs.rebuilt(model, writer.nodes, writer.values)


def _quantised_reads(
    model: ModelProto, variant: Variant, ranges: Mapping[str, Range], lifted: Collection[str]
) -> dict[str, list[str]]:
    """For each node, the activations that it reads in 8 bits. Nothing that only leads to an output is rounded."""
    nodes, int8 = model.graph.node, set(graphs.convolutions(model)) - set(lifted)
    reads = {node.name: [node.input[0]] for node in nodes if node.name in int8 and node.input[0] in ranges}
    onward = graphs.next_convolutions(model)
    inner = [n for n in nodes if n.name not in reads and onward[n.output[0]] and onward[n.output[0]] <= int8]
    if variant is Variant.INT8_TENSORRT:
        # TensorRT fuses a residual sum into the convolution before it, if only the shortcut comes quantised.
        shortcuts = {names[0] for names in reads.values()}
        return reads | {n.name: [name for name in n.input if name in shortcuts] for n in inner if n.op_type == "Add"}

    from_int8: set[str] = set()
    inner_names = {node.name for node in inner}
    for node in nodes:
        if node.op_type in _FUSED_ACTIVATIONS and node.input[0] in from_int8:
            from_int8.update(node.output)
            continue
        if node.name in inner_names:
            between = node.op_type in _BETWEEN_CONVOLUTIONS
            if names := [name for name in node.input if name in ranges and (between or name in from_int8)]:
                reads[node.name] = names
        if node.name in reads and node.op_type in (*graphs.CONVOLUTIONS, *_BETWEEN_CONVOLUTIONS):
            from_int8.update(node.output)
    return reads


def _balanced(exact: Array, limit: int) -> Array:
    """Rounds so that each kernel, and then each output channel, keeps its sum.

    A layer's inputs are mostly positive and alike across a kernel, so errors that do not cancel shift all its output.
    """
    whole = np.rint(exact)
    for length in sorted({exact[0, 0].size, exact[0].size} - {1}):
        rows = whole.reshape(-1, length)
        # In whole numbers, whose sums and order are the same on every machine.
        errors = np.rint((exact.reshape(rows.shape) - rows) * _FINE).astype(np.int64)
        owed = (errors.sum(1, keepdims=True) + _FINE // 2) // _FINE
        step = np.sign(owed)
        leaning = np.where(np.abs(rows + step) <= limit, errors * step, 0)
        rank = np.empty_like(leaning)
        np.put_along_axis(rank, np.argsort(-leaning, 1, kind="stable"), np.arange(length)[None], 1)
        whole = (rows + step * ((rank < np.abs(owed)) & (leaning > 0))).reshape(exact.shape)
    return whole


class _Writer:
    def __init__(self, model: ModelProto, variant: Variant, ranges: Mapping[str, Range], rewriting: int) -> None:
        self.nodes: list[NodeProto] = []
        self.values = graphs.constants(model)
        self._ranges, self._symmetric = ranges, variant is Variant.INT8_TENSORRT
        self._weight_limit = 63 if variant is Variant.INT8_CPU_7BIT else 127
        self._balances = rewriting >= 2

    def activation(self, name: str) -> None:
        low, high = min(self._ranges[name].low, 0.0), max(self._ranges[name].high, 0.0)
        scale = self._scale(np.array(max(-low, high) / 127 if self._symmetric else (high - low) / 255))
        zero = np.array(0, np.int8) if self._symmetric else np.array(min(255, round(-low / float(scale))), np.uint8)
        self.values |= {f"{name}/scale": scale, f"{name}/zero": zero}
        parameters = [f"{name}/scale", f"{name}/zero"]
        self.nodes += [
            helper.make_node("QuantizeLinear", [name, *parameters], [f"{name}/quantised"], f"{name}/Q"),
            helper.make_node(
                "DequantizeLinear", [f"{name}/quantised", *parameters], [f"{name}/dequantised"], f"{name}/DQ"
            ),
        ]

    def weights(self, node: NodeProto) -> list[str]:
        """The names of a convolution's weight and bias."""
        axis = 1 if node.op_type == "ConvTranspose" else 0
        weight = self.values[node.input[1]].astype(np.float64)
        others = tuple(other for other in range(weight.ndim) if other != axis)
        step = np.abs(weight).max(others) / self._weight_limit
        bias = (
            self.values.get(node.input[2])
            if node.input[2:] and node.op_type == "Conv" and not self._symmetric
            else None
        )
        input_scale = float(self.values[f"{node.input[0]}/scale"])
        if bias is not None:  # a channel of tiny weights must not push its bias out of int32
            step = np.maximum(step, np.abs(bias.astype(np.float64)) / (input_scale * _LARGEST_BIAS))
        scale = self._scale(step)
        exact = weight / np.expand_dims(scale.astype(np.float64), others)
        whole = _balanced(exact, self._weight_limit) if self._balances and axis == 0 else np.rint(exact)
        names = [self._stored(f"{node.name}/weight", whole.clip(-127, 127).astype(np.int8), scale, axis)]
        if bias is None:
            return [*names, *node.input[2:]]
        bias_scale = (scale.astype(np.float64) * input_scale).astype(np.float32)
        whole = np.rint(bias.astype(np.float64) / bias_scale.astype(np.float64))
        return [*names, self._stored(f"{node.name}/bias", whole.astype(np.int32), bias_scale, 0)]

    def _stored(self, name: str, whole: Array, scale: Array, axis: int) -> str:
        parts = {f"{name}/quantised": whole, f"{name}/scale": scale, f"{name}/zero": np.zeros(scale.shape, whole.dtype)}
        self.values |= parts
        self.nodes.append(helper.make_node("DequantizeLinear", list(parts), [name], f"{name}/DQ", axis=axis))
        return name

    def _scale(self, step: Array) -> Array:
        if not self._symmetric:
            return np.asarray(np.maximum(step, _SMALLEST_SCALE), np.float32)
        # The graph around it is FP16, so the scale must be a number that FP16 holds exactly.
        fraction, exponent = np.frexp(np.maximum(step, _SMALLEST_HALF_SCALE))
        return np.asarray(np.ldexp(np.ceil(fraction * 2048) / 2048, exponent), np.float32)
