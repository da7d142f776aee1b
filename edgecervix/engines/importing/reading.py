"""Reads an ONNX file as exporters and converters write it, and brings it to one form: FP32, static, at our opset."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
import onnx.parser
from onnx import ModelProto, TensorProto, helper, numpy_helper

from edgecervix.backends.onnxruntime import fold_constants
from edgecervix.core.errors import InputError
from edgecervix.core.types import Size
from edgecervix.formats import graphs
from edgecervix.formats.model import IR_VERSION, OPSET

MAX_SIDE = 4096
_OTHER_FLOATS = (TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE)
_QUANTISED = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear", "QLinearConv", "ConvInteger")
_GELU_CURVES = {
    b"none": "k = Constant<value=float{0.70710678}>() t = Mul(x, k) curve = Erf(t)",
    b"tanh": "k = Constant<value=float{0.79788456}>() c = Constant<value=float{0.03567741}>()"
    " square = Mul(x, x) u = Mul(square, c) v = Add(u, k) t = Mul(x, v) curve = Tanh(t)",
}
_GELU_FROM_CURVE = "half = Constant<value=float{0.5}>() h = Mul(x, half) g = Mul(h, curve) y = Add(h, g)"


@dataclass(frozen=True)
class Network:
    """One float32 input of a fixed shape, and one output."""

    graph: ModelProto  # still at its exporter's opset
    channels_first: bool
    takes_bytes: bool  # its input was uint8


def read_network(path: Path, size_wh: Size, output: str | None) -> Network:
    try:
        model = onnx.load(path, format="protobuf")
    except Exception as error:  # protobuf's, onnx's or the file system's
        raise InputError(
            f"{path} is not a whole ONNX file ({error}). Copy it again, with its external data file if it has one."
        ) from error
    if not (model.graph.node and model.graph.output and _opset(model)):
        raise InputError(f"{path} holds no ONNX graph: it is empty or cut off. Copy or export it again.")
    if model.functions:
        with refusing(path):
            model = onnx.inliner.inline_local_functions(model)
    if quantised := next((node for node in model.graph.node if node.op_type in _QUANTISED), None):
        raise InputError(f"{path} is already quantised ({quantised.op_type}). Give the graph from before that step.")
    # Up to IR version 3, weights had to be listed as inputs, which would keep them from being folded.
    model.ir_version = min(max(model.ir_version, 4), IR_VERSION)
    del model.graph.value_info[:]
    _keep_one_output(path, model, output)
    image = _keep_one_input(path, model)
    takes_bytes = image.type.tensor_type.elem_type == TensorProto.UINT8
    channels_first = _fix_input(path, image, size_wh)
    _widen(model)
    return Network(model, channels_first, takes_bytes)


def at_our_opset(path: Path, model: ModelProto) -> ModelProto:
    with refusing(path):
        # Folding comes first: it removes the branches and the arithmetic on shapes that the converter may not know.
        model = onnx.load_from_string(fold_constants(model.SerializeToString()))
        if (opset := _opset(model)) != OPSET:
            _spell_out_gelu(model)
            model = onnx.version_converter.convert_version(model, OPSET)
            if opset < 11:
                _keep_old_resizing(model)
            model = onnx.load_from_string(fold_constants(model.SerializeToString()))
    try:
        return graphs.tidied(model)
    except InputError as error:
        raise InputError(f"{path} cannot be used. {error}") from error


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # those of onnx and of ONNX Runtime share no base class
        raise InputError(
            f"{path} cannot be used: {error}\nCheck --size, or export it in FP32 with opset_version={OPSET}."
        ) from error


def _opset(model: ModelProto) -> int:
    return next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), 0)


def _keep_one_output(path: Path, model: ModelProto, wanted: str | None) -> None:
    outputs = {value.name: value for value in model.graph.output}
    if wanted is None and len(outputs) == 1:
        (wanted,) = outputs
    if wanted not in outputs:
        listed = ", ".join(f"{name} {graphs.shape_of(value)}" for name, value in outputs.items())
        raise InputError(f"{path} returns {listed}. Say which is the cervix's map with --onnx-output NAME.")
    # Its type and shape are worked out afresh, since converters leave stale ones.
    del model.graph.output[:]
    model.graph.output.add(name=wanted)
    needed = {wanted}
    for place in reversed(range(len(model.graph.node))):
        node = model.graph.node[place]
        if any(entry.type == onnx.AttributeProto.GRAPH for entry in node.attribute):
            return  # a branch may read any tensor
        if needed.intersection(node.output):
            needed.update(node.input)
        elif len(outputs) > 1:
            del model.graph.node[place]


def _keep_one_input(path: Path, model: ModelProto) -> onnx.ValueInfoProto:
    stored = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in stored]
    if len(inputs) != 1:
        raise InputError(f"{path} takes {[value.name for value in inputs]}. Export it with one input, the image.")
    if (kind := inputs[0].type.tensor_type.elem_type) not in (TensorProto.FLOAT, TensorProto.UINT8, *_OTHER_FLOATS):
        raise InputError(f"{path} takes {TensorProto.DataType.Name(kind).lower()}. Export it for floats or uint8.")
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    return model.graph.input[0]


def _fix_input(path: Path, image: onnx.ValueInfoProto, size_wh: Size) -> bool:
    """Make it float32, of one picture at this size. Returns whether its channels come first."""
    if not 0 < min(size_wh) <= max(size_wh) <= MAX_SIDE:
        raise InputError(f"--size must be from 1 to {MAX_SIDE} on each side.")
    (width, height), shape = size_wh, [max(size, 0) for size in graphs.shape_of(image)] or [0] * 4  # some write -1
    channels_first = shape[-1] != 3
    wanted = [1] * (len(shape) != 3) + ([3, height, width] if channels_first else [height, width, 3])
    if len(shape) != len(wanted) or any(have not in (0, want) for have, want in zip(shape, wanted, strict=True)):
        raise InputError(
            f"{path} takes the shape {shape}, not {wanted}. Correct --size, or export one image of 3 channels."
        )
    image.CopyFrom(helper.make_tensor_value_info(image.name, TensorProto.FLOAT, wanted))
    return channels_first


def _widen(model: ModelProto) -> None:
    """Every float becomes FP32: the reference for the gate, from which FP16 is written again where it is safe."""
    attributes = [(node, entry) for node in model.graph.node for entry in node.attribute]
    for tensor in (*model.graph.initializer, *(entry.t for _, entry in attributes if entry.HasField("t"))):
        if tensor.data_type in _OTHER_FLOATS:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))
    for node, entry in attributes:
        if (node.op_type, entry.name) == ("Cast", "to") and entry.i in _OTHER_FLOATS:
            entry.i = TensorProto.FLOAT


def _spell_out_gelu(model: ModelProto) -> None:
    """It became an operator in opset 20, which is PyTorch's default, and the converter cannot take it back."""
    nodes = []
    for node in model.graph.node:
        if node.op_type != "Gelu" or node.domain:
            nodes.append(node)
            continue
        curve = _GELU_CURVES[graphs.attribute(node, "approximate", b"none")]
        steps = onnx.parser.parse_graph(f"gelu (x) => (y) {{ {curve} {_GELU_FROM_CURVE} }}").node
        for step in steps:
            ends = {"x": node.input[0], "y": node.output[0]}
            names = (
                [ends.get(name, f"{node.output[0]}/{name}") for name in side] for side in (step.input, step.output)
            )
            nodes.append(graphs.rewired(step, *names))
    del model.graph.node[:]
    model.graph.node.extend(nodes)


def _keep_old_resizing(model: ModelProto) -> None:
    """Opset 11 changed where Resize samples by default, and the converter does not make up for it."""
    rules = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    for node in model.graph.node:
        if node.op_type == "Resize":
            others = [entry for entry in node.attribute if entry.name not in rules]
            del node.attribute[:]
            node.attribute.extend([*others, *(helper.make_attribute(*rule) for rule in rules.items())])
