"""A model in the format of ncnn, the usual runtime on phones and small Arm boards."""

import os
import subprocess
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import ncnn
import numpy as np
from onnx import ModelProto, TensorProto, helper

from edgecervix.core.errors import CheckError
from edgecervix.core.types import Array, Size
from edgecervix.formats.model import INPUT, LOGITS, PRESENCE

RAN_ON = f"ncnn {ncnn.__version__} in FP32, on a CPU"
FILES = "model.param", "model.bin"
_LEAVE_OUT = "Leave out --ncnn, and use the ONNX graphs."


def convert(graph: bytes, size_wh: Size) -> dict[str, bytes]:
    """The content of FILES, by name. Raises ModuleNotFoundError without pnnx."""
    # The converter is a program. Importing the package around it would load torch.
    if (package := find_spec("pnnx")) is None or package.origin is None:
        raise ModuleNotFoundError(name="pnnx")
    with TemporaryDirectory() as scratch:
        Path(scratch, "model.onnx").write_bytes(_planar(graph, size_wh).SerializeToString())
        command = [
            str(Path(package.origin).with_name("pnnx")),
            "model.onnx",
            "fp16=0",
            "ncnnparam=" + FILES[0],
            "ncnnbin=" + FILES[1],
        ]
        done = subprocess.run(
            command, cwd=scratch, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"}, capture_output=True
        )
        if done.returncode or not all(Path(scratch, name).is_file() for name in FILES):
            raise CheckError(f"pnnx cannot convert this model for ncnn (exit status {done.returncode}). {_LEAVE_OUT}")
        return {name: Path(scratch, name).read_bytes() for name in FILES}


def _planar(model: bytes, size_wh: Size) -> ModelProto:
    """ncnn takes planes of floats. A Transpose takes the Cast's place, and cancels the one that follows it."""
    planar = ModelProto.FromString(model)
    graph = planar.graph
    graph.input[0].CopyFrom(helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, [1, 3, *size_wh[::-1]]))
    for node in graph.node:
        if INPUT in node.input:
            node.CopyFrom(helper.make_node("Transpose", node.input, node.output, perm=[0, 2, 3, 1]))
    graph.output.sort(key=lambda output: [LOGITS, PRESENCE].index(output.name))
    return planar


class NcnnRunner:
    def __init__(self, files: dict[str, bytes], size_wh: Size) -> None:
        self.image = np.zeros((*size_wh[::-1], 3), np.uint8)
        self._net = ncnn.Net()
        options = self._net.opt
        options.num_threads = 1
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = False
        options.use_bf16_storage = options.use_vulkan_compute = False
        with TemporaryDirectory() as scratch:
            param, weights = (Path(scratch, name) for name in FILES)
            for path in (param, weights):
                path.write_bytes(files[path.name])
            if self._net.load_param(str(param)) or self._net.load_model(str(weights)):
                raise CheckError(f"ncnn lacks a layer that this model needs. {_LEAVE_OUT}")

    def infer(self) -> tuple[Array, float]:
        with self._net.create_extractor() as extractor:
            pixels = ncnn.Mat.from_pixels(self.image, ncnn.Mat.PixelType.PIXEL_BGR, *self.image.shape[1::-1])
            extractor.input("in0", pixels)
            (failed, logits), (failed_too, presence) = extractor.extract("out0"), extractor.extract("out1")
            if failed or failed_too:
                raise CheckError(f"ncnn cannot run this model. {_LEAVE_OUT}")
            return np.array(logits).reshape(logits.h, logits.w), np.array(presence).item()

    def close(self) -> None:
        self._net.clear()
