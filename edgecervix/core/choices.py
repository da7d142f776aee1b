"""The fixed vocabularies. Imports nothing heavy, because the CLI's help needs them."""

from enum import Enum


class Choice(str, Enum):
    def __str__(self) -> str:
        return self.value


class BackendName(Choice):
    AUTO = "auto"
    TENSORRT = "tensorrt"
    OPENVINO = "openvino"
    ONNXRUNTIME = "onnxruntime"


class Precision(Choice):
    AUTO = "auto"
    FP32 = "fp32"
    FP16 = "fp16"
    INT8 = "int8"


class Variant(Choice):
    """A form of a model's graph. Targets disagree on how INT8 must be written."""

    FP32 = "fp32"
    FP16 = "fp16"
    INT8_TENSORRT = "int8-tensorrt"
    INT8_CPU = "int8-cpu"
    INT8_CPU_7BIT = "int8-cpu-7bit"

    @property
    def precision(self) -> Precision:
        return Precision(self.value[:4])
