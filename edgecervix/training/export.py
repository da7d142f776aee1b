"""From a trained network to the contract graph, checked against PyTorch."""

import logging
import warnings
from collections.abc import Iterable

import numpy as np
import onnxsim
import torch
from onnx import ModelProto
from torch import Tensor, nn

from edgecervix.backends.onnxruntime import OnnxRunner
from edgecervix.core.errors import CheckError
from edgecervix.core.types import Image, Size
from edgecervix.formats import graphs
from edgecervix.formats.model import INPUT, LOGITS, OPSET, PRESENCE
from edgecervix.imaging.outlines import probabilities
from edgecervix.inference.outliner import Outliner
from edgecervix.training.torch_runner import TorchRunner, as_input

_TOLERANCE = 1e-3


class _Contract(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        logits, presence = self.network(as_input(image))
        return logits, presence.sigmoid()


def export(network: nn.Module, size_wh: Size, check_on: Iterable[Image]) -> ModelProto:
    example = torch.zeros((1, size_wh[1], size_wh[0], 3), dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the exporter's own internals
        program = torch.onnx.export(
            _Contract(network).eval(),
            (example,),
            input_names=[INPUT],
            output_names=[LOGITS, PRESENCE],
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    graph = graphs.tidied(_with_global_pooling(onnxsim.simplify(program.model_proto)[0]))

    exported, original = Outliner(OnnxRunner(graph.SerializeToString())), Outliner(TorchRunner(network, size_wh))
    for image in check_on:
        (logits, presence), (expected, expected_presence) = exported.maps(image), original.maps(image)
        off = max(np.abs(probabilities(logits) - probabilities(expected)).max(), abs(presence - expected_presence))
        if off > _TOLERANCE:
            raise CheckError(
                f"The exported graph is off from PyTorch by {off:.4f}. Try other versions of torch and onnxsim."
            )
    return graph


def _with_global_pooling(model: ModelProto) -> ModelProto:
    """The exporter writes a global average as ReduceMean, which runtimes do not keep in 8 bits."""
    values = graphs.constants(model)
    for node in model.graph.node:
        axes = values.get(node.input[-1]) if node.op_type == "ReduceMean" else None
        if axes is not None and sorted(axes % 4) == [2, 3] and graphs.attribute(node, "keepdims", 1):
            node.op_type = "GlobalAveragePool"
            del node.input[1:], node.attribute[:]
    return model
