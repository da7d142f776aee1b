"""Reading ONNX graphs: types, constants, neighbours, the contract and a stable hash."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from edgecervix.core.errors import InputError
from edgecervix.core.types import Array
from edgecervix.formats.model import INPUT, IR_VERSION, LOGITS, OPSET, PRESENCE

CONVOLUTIONS = ("Conv", "ConvTranspose")
# Coordinates and decisions steer features, and are none themselves: in 8 bits they would move a box.
_CARRIED_INPUTS = {"GridSample": 1, "Less": 0, "LessOrEqual": 0, "Greater": 0, "GreaterOrEqual": 0}


def constants(model: ModelProto) -> dict[str, Array]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def tensor_types(model: ModelProto) -> dict[str, int]:
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info, *graph.output)}
    return types | {tensor.name: tensor.data_type for tensor in graph.initializer}


def tensor_shapes(model: ModelProto) -> dict[str, list[int]]:
    return {value.name: shape_of(value) for value in onnx.shape_inference.infer_shapes(model).graph.value_info}


def shape_of(value: onnx.ValueInfoProto) -> list[int]:
    """0 for an axis that is not fixed."""
    return [dim.dim_value for dim in value.type.tensor_type.shape.dim]


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    return next((helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


def convolutions(model: ModelProto) -> list[str]:
    stored = {tensor.name for tensor in model.graph.initializer}
    return [node.name for node in model.graph.node if node.op_type in CONVOLUTIONS and node.input[1] in stored]


def next_convolutions(model: ModelProto) -> dict[str, set[str]]:
    """For each tensor, the convolutions that its values reach without passing through another."""
    reached: dict[str, set[str]] = defaultdict(set)
    for node in reversed(model.graph.node):
        onward = {node.name} if node.op_type in CONVOLUTIONS else set().union(*(reached[name] for name in node.output))
        for name in node.input[: _CARRIED_INPUTS.get(node.op_type)]:
            reached[name] |= onward
    return reached


def rebuilt(model: ModelProto, nodes: Sequence[NodeProto], values: dict[str, Array]) -> ModelProto:
    """The model's inputs and outputs around these nodes, with only the constants that they use."""
    used = {name for node in nodes for name in node.input}
    stored = [numpy_helper.from_array(np.asarray(value), name) for name, value in values.items() if name in used]
    graph = helper.make_graph(nodes, "edgecervix", model.graph.input, model.graph.output, stored)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)


def rewired(node: NodeProto, inputs: Iterable[str], outputs: Iterable[str] | None = None) -> NodeProto:
    copy = helper.make_node(node.op_type, list(inputs), list(node.output if outputs is None else outputs), node.name)
    copy.attribute.extend(node.attribute)
    return copy


def tidied(model: ModelProto) -> ModelProto:
    """Constants as initializers, a name for every node, and none of the exporter's notes, which hold file paths."""
    values, nodes, names = constants(model), [], set()
    for number, node in enumerate(model.graph.node):
        if node.domain not in ("", "ai.onnx") or any(a.type == onnx.AttributeProto.GRAPH for a in node.attribute):
            raise InputError(f"Node {node.name} ({node.op_type}) is a custom operator or a branch. Export without it.")
        if node.op_type == "Constant" and (value := attribute(node, "value")) is not None:
            values[node.output[0]] = numpy_helper.to_array(value)
            continue
        nodes.append(rewired(node, node.input))
        if not node.name or node.name in names:
            nodes[-1].name = f"{node.op_type}#{number}"
        names.add(nodes[-1].name)
    tidy = rebuilt(model, nodes, values)
    for value in (*tidy.graph.input, *tidy.graph.output):
        value.CopyFrom(helper.make_tensor_value_info(value.name, value.type.tensor_type.elem_type, shape_of(value)))
    return tidy


def contract_faults(model: ModelProto) -> list[str]:
    graph = model.graph
    inputs, outputs = (
        {value.name: (value.type.tensor_type.elem_type, shape_of(value)) for value in values}
        for values in (graph.input, graph.output)
    )
    if list(inputs) != [INPUT] or list(outputs) != [LOGITS, PRESENCE]:
        return [f"it must take '{INPUT}' and return '{LOGITS}' and '{PRESENCE}'"]
    (image_type, image), (logits_type, logits) = inputs[INPUT], outputs[LOGITS]
    checks = {
        f"its opset must be {OPSET} and its IR version {IR_VERSION}": [
            (entry.domain, entry.version) for entry in model.opset_import
        ]
        == [("", OPSET)]
        and model.ir_version == IR_VERSION,
        "its input must be uint8 [1, H, W, 3]": image_type == TensorProto.UINT8
        and len(image) == 4
        and all(image)
        and image[::3] == [1, 3],
        "its input must go straight into a Cast": all(n.op_type == "Cast" for n in graph.node if INPUT in n.input),
        "its logits must be float32 [1, 1, h, w]": logits_type == TensorProto.FLOAT
        and len(logits) == 4
        and all(logits)
        and logits[:2] == [1, 1],
        "its presence must be float32 [1]": outputs[PRESENCE] == (TensorProto.FLOAT, [1]),
    }
    return [rule for rule, holds in checks.items() if not holds]


def graph_hash(model: ModelProto, names: Mapping[str, str] | None = None) -> str:
    """Of what the graph computes, not of its bytes, which vary with the versions of onnx and protobuf.

    Tensors go by `names`, or else by the order in which they appear, so that renaming one changes nothing.
    """
    digest = hashlib.sha256()
    order = dict.fromkeys(name for node in model.graph.node for name in (*node.input, *node.output) if name)
    called = names or {name: str(number) for number, name in enumerate(order)}

    def add(value: Any) -> None:
        if isinstance(value, TensorProto):
            array = numpy_helper.to_array(value)
            digest.update(f"{array.dtype.name}{array.shape}".encode() + array.tobytes())
        else:
            digest.update(repr(value).encode())

    for node in model.graph.node:
        add((node.op_type, *([called.get(name, name) for name in side] for side in (node.input, node.output))))
        for entry in sorted(node.attribute, key=lambda entry: entry.name):
            add(entry.name)
            add(helper.get_attribute_value(entry))
    tensors = {called.get(tensor.name, tensor.name): tensor for tensor in model.graph.initializer}
    for name in sorted(tensors):
        add(name)
        add(tensors[name])
    return digest.hexdigest()
