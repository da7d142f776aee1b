"""Puts a network between the user's preprocessing and the contract's outputs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TensorProto, helper

from edgecervix.backends.onnxruntime import session, try_in_child
from edgecervix.core.errors import InputError
from edgecervix.core.types import Array, Size
from edgecervix.data.phantom import phantom
from edgecervix.data.synthetic.scenes import scene
from edgecervix.engines.importing.endings import Ending
from edgecervix.engines.importing.reading import Network, at_our_opset, read_network, refusing
from edgecervix.engines.packaging import new_model
from edgecervix.formats import graphs
from edgecervix.formats.model import IMPORTED, INPUT, LOGITS, OPSET, PRESENCE, Ancestor, Model
from edgecervix.imaging.sampling import shrink

_MOST_CHANGED = 0.005  # of a map's values, by converting its graph; an ArgMax may turn on the last bit


@dataclass(frozen=True)
class Preprocessing:
    """The network takes (pixel / 255 - mean) / std, with both in its own channel order. One for uint8 needs neither."""

    size_wh: Size
    rgb: bool
    mean: tuple[float, ...] | None
    std: tuple[float, ...] | None
    cervix_channel: int | None = None
    output: str | None = None  # its name, where there are several


def import_onnx(path: Path, how: Preprocessing) -> Model:
    try_in_child()
    theirs = read_network(path, how.size_wh, how.output)
    offset, factor = _normalisation(path, theirs, how)
    network = onnx.compose.add_prefix(at_our_opset(path, theirs.graph), "net/", rename_nodes=False)
    before, values = _before(network.graph.input[0], offset, factor, how.rgb, theirs.channels_first)

    pictures = [shrink(image, how.size_wh) for image in (phantom(0, (320, 240))[0], scene(0), scene(1))]
    prepared = [((image[..., ::-1] if how.rgb else image) - offset) * factor for image in pictures]
    feeds = [image.transpose(2, 0, 1) if theirs.channels_first else image for image in prepared]
    with refusing(path):
        # In the opposite order, so that a seeded random layer shows too.
        examples, expected = _outputs(network, feeds[::-1])[::-1], _outputs(theirs.graph, feeds)
    if not all(map(_alike, examples, expected)):
        raise InputError(
            f"{path} gives other results at a second run, or once it is converted to opset {OPSET}."
            f" Export it in evaluation mode, with opset_version={OPSET}."
        )

    after = Ending(path, network, examples, how.size_wh, how.cervix_channel)
    del network.graph.input[:], network.graph.output[:]
    network.graph.input.append(helper.make_tensor_value_info(INPUT, TensorProto.UINT8, [1, *pictures[0].shape]))
    network.graph.output.append(helper.make_tensor_value_info(LOGITS, TensorProto.FLOAT, [1, 1, *after.map_hw]))
    network.graph.output.append(helper.make_tensor_value_info(PRESENCE, TensorProto.FLOAT, [1]))
    nodes = [*before, *network.graph.node, *after.nodes]
    wrapped = graphs.tidied(graphs.rebuilt(network, nodes, values | graphs.constants(network) | after.values))
    ancestry = [Ancestor(name=path.name, terms="its owner's")]
    return new_model(wrapped, path, name=path.stem, method=IMPORTED, tells_other_scenes=False, ancestry=ancestry)


def _normalisation(path: Path, network: Network, how: Preprocessing) -> tuple[Array, Array]:
    """What is taken from each channel's pixels, and what they are then multiplied by."""
    if network.takes_bytes:
        if any(how.mean or ()) or any(std != 1 and abs(255 * std - 1) > 0.02 for std in how.std or ()):
            raise InputError(
                f"{path} takes uint8 pixels as they are, and normalises them itself. Drop --mean and --std."
            )
        return np.zeros(3, np.float32), np.ones(3, np.float32)
    if how.mean is None or how.std is None:
        raise missing_options(path, ["--mean"] * (how.mean is None) + ["--std"] * (how.std is None))
    return 255 * np.array(how.mean, np.float32), 1 / (255 * np.array(how.std, np.float32))


def missing_options(path: Path, names: list[str]) -> InputError:
    return InputError(
        f"{path} does not say how its pictures are prepared, and a guess could be silently wrong."
        f" Give {', '.join(names)}.\nFor a network trained with ImageNet's normalisation, for instance:"
        " --size 256x256 --channels rgb --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225"
    )


def _before(
    target: onnx.ValueInfoProto, offset: Array, factor: Array, rgb: bool, channels_first: bool
) -> tuple[list[NodeProto], dict[str, Array]]:
    shape, unbatched = (1, 3, 1, 1) if channels_first else (1, 1, 1, 3), len(graphs.shape_of(target)) == 3
    values = {
        "order": np.array([2, 1, 0] if rgb else [0, 1, 2], np.int64),
        "offset": offset.reshape(shape),
        "factor": factor.reshape(shape),
        "batch": np.array([0], np.int64),
    }
    return [
        helper.make_node("Cast", [INPUT], ["pixels"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["pixels"], ["laid_out"], perm=[0, 3, 1, 2] if channels_first else [0, 1, 2, 3]),
        helper.make_node("Gather", ["laid_out", "order"], ["ordered"], axis=shape.index(3)),
        helper.make_node("Sub", ["ordered", "offset"], ["centred"]),
        helper.make_node("Mul", ["centred", "factor"], ["batched" if unbatched else target.name]),
        *[helper.make_node("Squeeze", ["batched", "batch"], [target.name])] * unbatched,
    ], values


def _outputs(network: ModelProto, feeds: list[Array]) -> list[Array]:
    runner, image = session(network.SerializeToString(), threads=1), network.graph.input[0]
    return [runner.run(None, {image.name: feed.reshape(graphs.shape_of(image))})[0] for feed in feeds]


def _alike(got: Array, expected: Array) -> bool:
    if np.shape(got) != np.shape(expected):
        return False
    return bool(np.mean(~np.isclose(1.0 * got, 1.0 * expected, 1e-2, 1e-2, equal_nan=True)) <= _MOST_CHANGED)
