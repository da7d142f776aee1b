"""Activation ranges, gathered one image at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal

import numpy as np
from onnx import ModelProto, TensorProto, helper
from pydantic import Field

from edgecervix.backends.onnxruntime import session
from edgecervix.core.errors import CheckError
from edgecervix.core.schema import Settings
from edgecervix.core.types import Array, Image
from edgecervix.formats import graphs
from edgecervix.formats.model import INPUT, Range
from edgecervix.imaging.sampling import shrink

_BINS = 2048
_MOST_VALUES = 50_000  # of one tensor in one image, for the histogram
# OpenVINO takes a scale of exactly 1 for no quantisation, and runs the first layer in FP32. Pixels still round true.
_PIXELS, _PIXELS_WIDENED = (0.0, 255.0), (0.0, 255 + 2.0**-8)


class Calibration(Settings):
    method: Literal["minmax", "percentile"] = "minmax"
    percentile: float = Field(default=99.999, gt=50, le=100)
    images: int = Field(default=128, ge=1)


def calibrate(model: ModelProto, images: Callable[[], Iterable[Image]], settings: Calibration) -> dict[str, Range]:
    """`images` is called once for each pass: one for the extremes, and one more for percentiles."""
    activations = _activations(model)
    extremes: dict[str, tuple[float, float]] = {}
    for name, values in activations(images()):
        low, high = float(values.min()), float(values.max())
        if not np.isfinite(high - low):
            raise CheckError(f"The FP32 graph's tensor {name} is not finite. The model is broken; train it again.")
        known = extremes.get(name, (low, high))
        extremes[name] = min(low, known[0]), max(high, known[1])
    extremes |= {name: _PIXELS_WIDENED for name, known in extremes.items() if known == _PIXELS}
    ranges = {name: Range(low, high, max(-low, high)) for name, (low, high) in extremes.items()}
    if settings.method == "minmax":
        return ranges

    counts = {name: np.zeros(_BINS, np.int64) for name in ranges}
    for name, values in activations(images()):
        low, high = extremes[name]
        some = values.ravel()[:: values.size // _MOST_VALUES | 1]
        bins = ((some - low) * ((_BINS - 1) / (high - low or 1))).astype(np.intp)
        counts[name] += np.bincount(bins.clip(0, _BINS - 1), minlength=_BINS)
    for name, (low, high, peak) in ranges.items():
        shares = counts[name].cumsum() / counts[name].sum()
        first, last = np.searchsorted(shares, [1 - settings.percentile / 100, settings.percentile / 100]).tolist()
        width = (high - low) / (_BINS - 1)
        ranges[name] = Range(low + first * width, min(high, low + (last + 1) * width), peak)
    return ranges


def _activations(model: ModelProto) -> Callable[[Iterable[Image]], Iterator[tuple[str, Array]]]:
    types = graphs.tensor_types(model)
    names = [name for node in model.graph.node for name in node.output if types.get(name) == TensorProto.FLOAT]
    exposed = ModelProto()
    exposed.CopyFrom(model)
    del exposed.graph.output[:]
    exposed.graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names)
    runner = session(exposed.SerializeToString(), threads=1, level="ORT_DISABLE_ALL")
    _, height, width, _ = graphs.shape_of(model.graph.input[0])

    def run(images: Iterable[Image]) -> Iterator[tuple[str, Array]]:
        for image in images:
            tensors = runner.run(names, {INPUT: shrink(image, (width, height))[None]})
            yield from ((name, values) for name, values in zip(names, tensors, strict=True) if values.size)

    return run
