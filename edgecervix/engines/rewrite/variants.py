"""Writes each variant of a model's graph, and runs one just as it is written."""

from collections.abc import Collection, Mapping

from onnx import ModelProto

from edgecervix.backends.base import Runner
from edgecervix.backends.onnxruntime import OnnxRunner
from edgecervix.core.choices import Variant
from edgecervix.engines.rewrite.fp16 import to_half, with_explicit_rounding
from edgecervix.engines.rewrite.int8 import quantise
from edgecervix.formats.model import REWRITING, Range

AS_WRITTEN = "the graph alone, through ONNX Runtime on a CPU"


def write_variant(
    model: ModelProto,
    variant: Variant,
    ranges: Mapping[str, Range],
    lifted: Collection[str] = (),
    rewriting: int = REWRITING,
) -> ModelProto:
    """`lifted` convolutions stay one step up: FP32, or FP16 in TensorRT's INT8 graph."""
    if variant is Variant.FP32:
        return model
    if variant is Variant.FP16:
        return to_half(model, ranges, lifted, rewriting)
    quantised = quantise(model, variant, ranges, lifted, rewriting)
    return to_half(quantised, ranges, (), rewriting) if variant is Variant.INT8_TENSORRT else quantised


def run_as_written(model: ModelProto) -> Runner:
    return OnnxRunner(with_explicit_rounding(model).SerializeToString(), as_written=True)
