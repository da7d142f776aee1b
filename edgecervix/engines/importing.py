"""Wraps a plain binary segmentation network into the contract. What a graph cannot tell, the user must."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import ModelProto, TensorProto, helper

from edgecervix.backends.onnxruntime import fold_constants, session, try_in_child
from edgecervix.core.errors import EdgeCervixError, InputError
from edgecervix.core.types import Array, Size
from edgecervix.data.phantom import phantom
from edgecervix.engines.packaging import new_model
from edgecervix.formats import graphs
from edgecervix.formats.model import INPUT, IR_VERSION, LOGITS, OPSET, PRESENCE, Ancestor, Model
from edgecervix.imaging.sampling import shrink

MAX_SIDE = 4096
_LEAST_PROBABILITY = 1e-3  # and 1 minus this is still below 1 in FP16


@dataclass(frozen=True)
class Preprocessing:
    """The network takes (pixel / 255 - mean) / std, with both in its own channel order."""

    size_wh: Size
    rgb: bool
    mean: tuple[float, ...]
    std: tuple[float, ...]
    cervix_channel: int | None = None


def import_onnx(path: Path, preprocessing: Preprocessing) -> Model:
    try_in_child()
    network = _load(path)
    channels_first = _fix_input(path, network, preprocessing.size_wh)
    try:
        if next(entry.version for entry in network.opset_import if entry.domain in ("", "ai.onnx")) != OPSET:
            network = onnx.version_converter.convert_version(network, OPSET)
        network.ir_version = min(network.ir_version, IR_VERSION)
        network = onnx.load_from_string(fold_constants(network.SerializeToString()))
    except (
        RuntimeError,
        onnx.version_converter.ConvertError,
        onnx.shape_inference.InferenceError,
        EdgeCervixError,
    ) as error:
        raise InputError(
            f"{path} cannot be used: {error}\nCheck --size, or export it with opset_version={OPSET}."
        ) from error
    network = onnx.compose.add_prefix(graphs.tidied(network), "net/", rename_nodes=False)

    before, values = _before(network.graph.input[0].name, preprocessing, channels_first)
    values |= graphs.constants(network)
    output = network.graph.output[0].name
    del network.graph.input[:]
    width, height = preprocessing.size_wh
    network.graph.input.append(helper.make_tensor_value_info(INPUT, TensorProto.UINT8, [1, height, width, 3]))
    network.graph.output[0].type.tensor_type.ClearField("shape")
    nodes = [*before, *network.graph.node]
    runner = session(graphs.rebuilt(network, nodes, values).SerializeToString())
    example = runner.run([output], {INPUT: shrink(phantom(0)[0], (width, height))[None]})[0]

    squashed = _ends_in_probabilities(network, output)
    after, more, map_hw = _after(path, output, example, squashed, preprocessing.cervix_channel)
    del network.graph.output[:]
    network.graph.output.append(helper.make_tensor_value_info(LOGITS, TensorProto.FLOAT, [1, 1, *map_hw]))
    network.graph.output.append(helper.make_tensor_value_info(PRESENCE, TensorProto.FLOAT, [1]))
    wrapped = graphs.tidied(graphs.rebuilt(network, [*nodes, *after], values | more))
    ancestry = [Ancestor(name=path.name, terms="its owner's")]
    return new_model(wrapped, path, name=path.stem, method="imported", tells_other_scenes=False, ancestry=ancestry)


def _load(path: Path) -> ModelProto:
    try:
        network = onnx.load(path, format="protobuf")
    except Exception as error:  # protobuf's, onnx's or the file system's
        raise InputError(
            f"{path} is not a whole ONNX file ({error}). Copy it again, with its .data file if any."
        ) from error
    stored = {tensor.name for tensor in network.graph.initializer}
    inputs = [value for value in network.graph.input if value.name not in stored]
    if len(inputs) != 1 or len(network.graph.output) != 1 or inputs[0].type.tensor_type.elem_type != TensorProto.FLOAT:
        raise InputError(f"{path} must take one float32 image and return one map. Export it so.")
    del network.graph.input[:], network.graph.value_info[:]
    network.graph.input.extend(inputs)
    return network


def _fix_input(path: Path, network: ModelProto, size_wh: Size) -> bool:
    """Set the input's shape. Returns whether its channels come first."""
    (width, height), shape = size_wh, graphs.shape_of(network.graph.input[0])
    if not 0 < min(size_wh) <= max(size_wh) <= MAX_SIDE:
        raise InputError(f"--size must be from 1 to {MAX_SIDE} on each side.")
    channels_first = shape[3:] != [3]
    wanted = [1, 3, height, width] if channels_first else [1, height, width, 3]
    if len(shape) != 4 or any(have not in (0, want) for have, want in zip(shape, wanted, strict=True)):
        raise InputError(
            f"{path} takes the shape {shape}, not {wanted}. Correct --size, or export one image of 3 channels."
        )
    for dim, value in zip(network.graph.input[0].type.tensor_type.shape.dim, wanted, strict=True):
        dim.dim_value = value
    return channels_first


def _before(target: str, how: Preprocessing, channels_first: bool) -> tuple[list[onnx.NodeProto], dict[str, Array]]:
    shape = (1, 3, 1, 1) if channels_first else (1, 1, 1, 3)
    values = {
        "order": np.array([2, 1, 0] if how.rgb else [0, 1, 2]),
        "offset": np.float32(255) * np.array(how.mean, np.float32).reshape(shape),
        "factor": 1 / (np.float32(255) * np.array(how.std, np.float32).reshape(shape)),
    }
    return [
        helper.make_node("Cast", [INPUT], ["pixels"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["pixels"], ["laid_out"], perm=[0, 3, 1, 2] if channels_first else [0, 1, 2, 3]),
        helper.make_node("Gather", ["laid_out", "order"], ["ordered"], axis=shape.index(3)),
        helper.make_node("Sub", ["ordered", "offset"], ["centred"]),
        helper.make_node("Mul", ["centred", "factor"], [target]),
    ], values


def _ends_in_probabilities(network: ModelProto, name: str) -> bool:
    makers = {output: node for node in network.graph.node for output in node.output}
    passing = ("Resize", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Identity", "Slice", "Gather")
    while name in makers and makers[name].op_type in passing:
        name = makers[name].input[0]
    return name in makers and makers[name].op_type in ("Sigmoid", "Softmax")


def _after(
    path: Path, name: str, example: Array, squashed: bool, channel: int | None
) -> tuple[list[onnx.NodeProto], dict[str, Array], list[int]]:
    shape = list(example.shape)
    axis = next((axis for axis in (1, 3) if len(shape) == 4 and shape[axis] <= 2), None)
    map_hw = [size for place, size in enumerate(shape) if place not in (0, axis)]
    if example.dtype != np.float32 or len(map_hw) != 2 or min(map_hw) < 4:
        raise InputError(
            f"{path} returns {example.dtype} {shape}, which is no float32 map of one or two classes. Export it so."
        )
    if not squashed and example.min() >= 0:
        raise InputError(f"{path} returns nothing below 0 and ends in no Sigmoid or Softmax. Export its logits.")
    nodes: list[onnx.NodeProto] = []
    values = {"map_shape": np.array([1, 1, *map_hw]), "one_value": np.array([1])}

    def add(op: str, *inputs: str, **attributes: int) -> str:
        nodes.append(helper.make_node(op, inputs, [f"after/{len(nodes)}"], **attributes))  # type: ignore[arg-type]
        return nodes[-1].output[0]

    if axis and shape[axis] == 2:
        if channel not in (0, 1):
            raise InputError(f"{path} returns two classes. Say which is the cervix with --cervix-channel 0 or 1.")
        values |= {"cervix": np.array([channel]), "other": np.array([1 - channel])}
        cervix = add("Gather", name, "cervix", axis=axis)
        name = cervix if squashed else add("Sub", cervix, add("Gather", name, "other", axis=axis))
    if squashed:
        bounds = {"least": _LEAST_PROBABILITY, "most": 1 - _LEAST_PROBABILITY, "one": 1}
        values |= {key: np.array(value, np.float32) for key, value in bounds.items()}
        name = add("Clip", name, "least", "most")
        name = add("Sub", add("Log", name), add("Log", add("Sub", "one", name)))
    nodes.append(helper.make_node("Reshape", [name, "map_shape"], [LOGITS]))
    strongest = add("Sigmoid", add("ReduceMax", LOGITS))
    nodes.append(helper.make_node("Reshape", [strongest, "one_value"], [PRESENCE]))
    return nodes, values, map_hw
