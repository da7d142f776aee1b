"""Works out what a network's output means, and turns it into the cervix's logits and a presence score."""

from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper

from edgecervix.core.errors import InputError
from edgecervix.core.types import Array, Size
from edgecervix.formats import graphs
from edgecervix.formats.model import LOGITS, PRESENCE

_LEAST_PROBABILITY = 1e-3  # and 1 minus this is still below 1 in FP16
_RESHAPING = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split", "Gather")
_PASSING = (*_RESHAPING, "Cast", "Identity", "Dropout", "Resize")
_LEARNT = (*graphs.CONVOLUTIONS, "MatMul", "Gemm")
_SQUASHING = {"Sigmoid", "Softmax", "HardSigmoid"}
_DECIDING = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")


class _Kind(Enum):
    LOGITS = auto()
    PROBABILITIES = auto()  # each class's own
    SHARES = auto()  # probabilities that sum to 1 over the classes
    LOG_PROBABILITIES = auto()
    INDICES = auto()


class Ending:
    """The nodes and constants that follow a network's output. `examples` are that output for a few pictures."""

    def __init__(
        self, path: Path, network: ModelProto, examples: Sequence[Array], size_wh: Size, channel: int | None
    ) -> None:
        self.nodes: list[NodeProto] = []
        self.values: dict[str, Array] = {}
        self._path, self._output = path, network.graph.output[0].name
        self._makers = {name: node for node in network.graph.node for name in node.output}
        axis, self.map_hw = self._layout(examples[0].shape, size_wh)
        classes = 1 if axis is None else examples[0].shape[axis]
        kind = self._kind(np.stack(examples).astype(np.float32), axis if classes > 1 else None)
        if kind is _Kind.INDICES or classes > 1:
            count = classes if classes > 1 else self._argmax_classes(network)
            if channel is None or channel >= count:
                raise InputError(
                    f"{path} returns {count} classes. Say which is the cervix with --cervix-channel 0"
                    f" {'or' if count == 2 else 'to'} {count - 1}."
                )
        name = self._output
        if examples[0].dtype != np.float32:
            name = self._add("Cast", name, to=TensorProto.FLOAT)
        logits = self._logits(name, kind, axis, classes, channel or 0)
        self.nodes.append(helper.make_node("Reshape", [logits, self._constant([1, 1, *self.map_hw])], [LOGITS]))
        strongest = self._add("Sigmoid", self._add("ReduceMax", LOGITS))
        self.nodes.append(helper.make_node("Reshape", [strongest, self._constant([1])], [PRESENCE]))

    def _layout(self, shape: tuple[int, ...], size_wh: Size) -> tuple[int | None, tuple[int, ...]]:
        """The axis of the classes, and the map's size. The map must cover the whole picture."""
        first = int(len(shape) == 4 and shape[0] == 1)
        axes: list[int | None] = [None] if len(shape) == 2 else [first, first + 2] if len(shape) == first + 3 else []
        layouts = [
            (axis, tuple(n for place, n in enumerate(shape) if place >= first and place != axis)) for axis in axes
        ]
        layouts = sorted((one for one in layouts if min(one[1]) >= 4), key=lambda one: -np.prod(one[1]))
        if not layouts:
            raise InputError(f"{self._path} returns {list(shape)}, which is no map. Export a segmentation network.")
        for axis, map_hw in layouts:
            if _is_strided(map_hw, size_wh[::-1]):
                return axis, map_hw
        if "Resize" in self._tail():
            return layouts[0]
        raise InputError(
            f"{self._path} returns {list(shape)}, which is no map of the whole {size_wh[0]}×{size_wh[1]} picture."
            " Correct --size, or export a segmentation network whose convolutions are padded."
        )

    def _kind(self, seen: Array, axis: int | None) -> _Kind:
        last, tail = self._last(self._output), self._tail()
        op = last.op_type if last else None
        if op == "ArgMax":
            return _Kind.INDICES
        if op == "LogSoftmax" or (last and op == "Log" and self._is_squashed(last.input[0])):
            return _Kind.LOG_PROBABILITIES
        if not np.isfinite(seen).all():
            raise InputError(f"{self._path} returns values that are not finite. Check --mean and --std.")
        within = seen.min() >= -1e-4 and seen.max() <= 1 + 1e-4
        if axis is not None and within and np.abs(seen.sum(axis + 1) - 1).max() < 1e-3:
            return _Kind.SHARES
        if op == "Softmax" and axis is not None:
            raise InputError(f"{self._path} ends in a Softmax that is not over its classes. Export its logits.")
        # Some exporters spell a Sigmoid or a Softmax out in Exp or Tanh, and some scripts threshold it.
        if op in _SQUASHING or (within and tail & {*_SQUASHING, *_DECIDING, "Exp", "Tanh"}):
            return _Kind.PROBABILITIES
        if seen.min() >= 0:
            raise InputError(
                f"{self._path} returns nothing below 0, yet no probabilities from a Sigmoid or Softmax."
                " Check --mean and --std, or export its logits."
            )
        if axis is None and seen.max() <= 1e-4 and tail & {"Log", "Softplus", "ReduceLogSumExp"}:
            raise InputError(f"{self._path} returns logarithms, and nothing above 0. Export its logits.")
        return _Kind.LOGITS

    def _logits(self, name: str, kind: _Kind, axis: int | None, classes: int, channel: int) -> str:
        if kind is _Kind.INDICES:
            # 1 at the cervix's index, and 0 or less at any other.
            name = self._add(
                "Sub", self._constant(1.0), self._add("Abs", self._add("Sub", name, self._constant(float(channel))))
            )
        elif axis is not None and classes > 1:
            if kind is _Kind.SHARES and classes > 2:
                name, kind = self._add("Log", self._clipped(name)), _Kind.LOGITS
            cervix = self._add("Gather", name, self._constant([channel]), axis=axis)
            if kind is _Kind.LOGITS or (kind is _Kind.LOG_PROBABILITIES and classes > 2):
                # By how much it leads its nearest rival, so that the outline is the argmax's.
                others = self._constant([other for other in range(classes) if other != channel])
                rival = self._add("Gather", name, others, axis=axis)
                rival = self._add("ReduceMax", rival, self._constant([axis])) if classes > 2 else rival
                return self._add("Sub", cervix, rival)
            name = cervix
        if kind is _Kind.LOGITS:
            return name
        name = self._clipped(self._add("Exp", name) if kind is _Kind.LOG_PROBABILITIES else name)
        return self._add("Sub", self._add("Log", name), self._add("Log", self._add("Sub", self._constant(1.0), name)))

    def _argmax_classes(self, network: ModelProto) -> int:
        node = self._last(self._output)
        shape = graphs.tensor_shapes(network).get(node.input[0]) if node else None
        return (shape[graphs.attribute(node, "axis", 0)] if node and shape else 0) or 2

    def _last(self, name: str, passing: Sequence[str] = _PASSING) -> NodeProto | None:
        """The last node that does more to a tensor than move or cast it."""
        while (node := self._makers.get(name)) and node.op_type in passing:
            name = node.input[0]
        return node

    def _is_squashed(self, name: str) -> bool:
        """Before a Log, a probability is often kept from 0 by a Clip or a small sum."""
        node = self._last(name, (*_PASSING, "Clip", "Max", "Add"))
        return node is not None and node.op_type in _SQUASHING

    def _tail(self) -> set[str]:
        """The operators between the last learnt layers and the output."""
        reached, operators = {self._output}, set()
        for name, node in reversed(self._makers.items()):
            if name in reached and node.op_type not in _LEARNT:
                reached.update(node.input)
                operators.add(node.op_type)
        return operators

    def _clipped(self, name: str) -> str:
        return self._add("Clip", name, self._constant(_LEAST_PROBABILITY), self._constant(1 - _LEAST_PROBABILITY))

    def _constant(self, value: float | list[int]) -> str:
        name = f"after/constant{len(self.values)}"
        self.values[name] = np.array(value, np.int64 if isinstance(value, list) else np.float32)
        return name

    def _add(self, op: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [f"after/{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]


def _is_strided(map_hw: tuple[int, ...], picture_hw: tuple[int, ...]) -> bool:
    """Whether one is the other divided by a whole number, give or take the rounding of a pooling."""
    small, large = sorted((map_hw, picture_hw))
    stride = round(large[0] / small[0])
    return all(abs(whole / stride - part) <= 1 for whole, part in zip(large, small, strict=True))
