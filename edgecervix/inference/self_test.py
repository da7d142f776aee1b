"""Runs an engine on stored synthetic probes, and compares its probability maps with FP32's."""

import io
from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np

from edgecervix.backends.base import Runner
from edgecervix.core.choices import Precision
from edgecervix.core.errors import CheckError
from edgecervix.core.types import Array
from edgecervix.imaging.images import size_of
from edgecervix.imaging.outlines import probabilities

# Errors are in units of the references' own spread, so an engine with a constant output scores 1 or more.
TOLERANCES = {Precision.FP32: 0.005, Precision.FP16: 0.03, Precision.INT8: 0.1}  # where the graph's error is unknown
# Arm CPUs also sum in FP16, and so stray further from the graph as it is written than an INT8 runtime does.
_TIMES_GRAPH_ERROR = {Precision.FP16: 10.0, Precision.INT8: 2.5}
_LEAST_TOLERANCE, _MOST_TOLERANCE = 0.015, 0.5
PRESENCE_TOLERANCE = 0.25

# A model may hardly notice a fault, and rounding may hide it from any tolerance. It still fits better than no fault.
SHIFT_PIXELS = 4
BETTER_FIT = 0.7
LEAST_MISFIT = 1e-3
LEAST_PROBABILITY = 3e-4  # nearer to 0 or 1, a stored probability no longer tells its log-odds


def tolerance_for(precision: Precision, graph_error: float | None) -> float:
    """`graph_error` is the `probe_error` of the engine's graph, run just as it is written."""
    if graph_error is None or precision is Precision.FP32:
        return TOLERANCES[precision]
    return round(min(_LEAST_TOLERANCE + _TIMES_GRAPH_ERROR[precision] * graph_error, _MOST_TOLERANCE), 4)


def probe_error(runner: Runner, probes: bytes) -> float:
    """The mean difference from FP32's maps, in units of their spread."""
    images, expected, _ = read_probes(probes)
    return _error(answers(runner, images)[0], expected)


def self_test(runner: Runner, probes: bytes, precision: Precision, tolerance: float | None = None) -> float:
    """Returns the error. Raises CheckError where it is past the tolerance, or where the maps show a known fault."""
    images, expected, expected_presence = read_probes(probes)
    if images.shape[1:] != runner.image.shape:
        raise CheckError("the self-test failed: the engine takes another size of picture than its model")
    maps, presence = answers(runner, images)
    if maps.shape != expected.shape:
        raise CheckError("the self-test failed: the engine gives another size of map than its model")
    error, allowed = _error(maps, expected), tolerance or TOLERANCES[precision]
    if not error <= allowed:
        raise CheckError(f"the self-test failed: its maps are off by {error:.3f}, and {allowed:.3f} is allowed")
    if fault := next(_known_faults(runner, images, _log_odds(maps), _log_odds(expected)), None):
        raise CheckError(f"the self-test failed: {fault}")
    if not (off := np.abs(presence - expected_presence).max()) <= PRESENCE_TOLERANCE:
        raise CheckError(f"the self-test failed: its presence score is off by {off:.2f}")
    return error


def _known_faults(runner: Runner, images: Array, got: Array, expected: Array) -> Iterator[str]:
    """In log-odds, which also move where the model is sure. Half of the probes must agree, so one noisy one is moot."""

    def explains(with_fault: Array, without: Array) -> bool:
        return bool(np.mean((with_fault < BETTER_FIT * without) & (without > LEAST_MISFIT)) >= 0.5)

    if explains(misfits(_log_odds(answers(runner, images[..., ::-1])[0]), expected), misfits(got, expected)):
        yield "it swaps red and blue"
    map_wh = size_of(expected[0])
    step = SHIFT_PIXELS * np.divide(map_wh, size_of(runner.image))
    across, down = np.ceil(step).astype(int)
    inner = np.s_[:, down:-down, across:-across]
    if not expected[inner].size:
        return
    unshifted = misfits(got[inner], expected[inner])
    for direction in filter(any, product((-1, 0, 1), repeat=2)):
        move = np.column_stack([np.eye(2), step * direction])
        shifted = np.stack([cv2.warpAffine(one, move, map_wh) for one in expected])
        if explains(misfits(got[inner], shifted[inner]), unshifted):
            yield "its maps are shifted"


def read_probes(probes: bytes) -> tuple[Array, Array, Array]:
    """The pictures, and FP32's probability maps and presence scores for them."""
    with np.load(io.BytesIO(probes), allow_pickle=False) as stored:
        return stored["images"], stored["maps"], stored["presence"]


def _error(maps: Array, expected: Array) -> float:
    return float(misfits(maps, expected).mean() / spread(expected))


def misfits(maps: Array, others: Array) -> Array:
    return np.abs(maps - others).mean((1, 2))


def spread(maps: Array) -> float:
    """About the median, by hand: `np.median` would import masked arrays at every start."""
    return float(np.abs(maps - np.partition(maps, maps.size // 2, None)[maps.size // 2]).mean())


def _log_odds(maps: Array) -> Array:
    kept = maps.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    return np.log(kept / (1 - kept))


def answers(runner: Runner, images: Array) -> tuple[Array, Array]:
    maps, scores = [], []
    for image in images:
        runner.image[:] = image
        logits, presence = runner.infer()
        maps.append(np.where(np.isfinite(logits), probabilities(logits), np.float32(np.nan)))
        scores.append(presence)
    return np.stack(maps), np.array(scores, np.float32)
