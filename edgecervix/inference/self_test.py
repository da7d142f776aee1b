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
from edgecervix.data.phantom import phantom
from edgecervix.data.synthetic.scenes import scene
from edgecervix.imaging.images import size_of
from edgecervix.imaging.outlines import probabilities
from edgecervix.imaging.sampling import shrink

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

_IODINE_BGR = (0.16, 0.42, 0.65)


def tolerance_for(precision: Precision, graph_error: float | None) -> float:
    """`graph_error` is the `probe_error` of the engine's graph, run just as it is written."""
    if graph_error is None or precision is Precision.FP32:
        return TOLERANCES[precision]
    return round(min(_LEAST_TOLERANCE + _TIMES_GRAPH_ERROR[precision] * graph_error, _MOST_TOLERANCE), 4)


def make_probes(fp32: Runner) -> bytes:
    """Two phantoms with clear outlines, the one that a swap of red and blue moves most, and a scene with no cervix."""
    size_wh = size_of(fp32.image)
    # Cropped off-centre, so that an engine which ignores its input cannot match them all.
    crops = [np.s_[:, :], np.s_[:200, :230], np.s_[40:, 90:], np.s_[40:, :230], np.s_[:200, 90:]]
    plain = [shrink(phantom(900 + seed, (320, 240))[0][crops[seed % 5]], size_wh) for seed in range(10)]
    phantoms = np.stack([*plain, *((image * _IODINE_BGR).astype(np.uint8) for image in plain[:3])])
    images = np.concatenate([phantoms, [shrink(scene(seed), size_wh) for seed in range(900, 904)]])
    maps, presence = _run(fp32, images)
    # A probe that a little noise moves, or of which the model is unsure, would be moved by sound rounding too.
    noisy = (images + np.random.default_rng(0).integers(-1, 2, images.shape)).clip(0, 255).astype(np.uint8)
    unsteady, count = 5 * _misfits(_run(fp32, noisy)[0], maps) + np.minimum(presence, 1 - presence), len(phantoms)
    chosen = list(np.argsort(unsteady[:count] - maps[:count].std((1, 2)))[:2])
    swapped = _misfits(_run(fp32, phantoms[..., ::-1])[0], maps[:count])
    chosen.append(next(index for index in np.argsort(unsteady[:count] - swapped) if index not in chosen))
    chosen.append(count + (presence + unsteady)[count:].argmin())
    if not spread(maps[chosen]) > 1e-7:
        raise CheckError(
            "The model's output is constant or not finite, so no engine of it could be checked. Train it again."
        )
    np.savez_compressed(out := io.BytesIO(), images=images[chosen], maps=maps[chosen], presence=presence[chosen])
    return out.getvalue()


def probe_error(runner: Runner, probes: bytes) -> float:
    """The mean difference from FP32's maps, in units of their spread."""
    images, expected, _ = read_probes(probes)
    return _error(_run(runner, images)[0], expected)


def self_test(runner: Runner, probes: bytes, precision: Precision, tolerance: float | None = None) -> float:
    """Returns the error. Raises CheckError where it is past the tolerance, or where the maps show a known fault."""
    images, expected, expected_presence = read_probes(probes)
    if images.shape[1:] != runner.image.shape:
        raise CheckError("the self-test failed: the engine takes another size of picture than its model")
    maps, presence = _run(runner, images)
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

    if explains(_misfits(_log_odds(_run(runner, images[..., ::-1])[0]), expected), _misfits(got, expected)):
        yield "it swaps red and blue"
    map_wh = size_of(expected[0])
    step = SHIFT_PIXELS * np.divide(map_wh, size_of(runner.image))
    across, down = np.ceil(step).astype(int)
    inner = np.s_[:, down:-down, across:-across]
    if not expected[inner].size:
        return
    unshifted = _misfits(got[inner], expected[inner])
    for direction in filter(any, product((-1, 0, 1), repeat=2)):
        move = np.column_stack([np.eye(2), step * direction])
        shifted = np.stack([cv2.warpAffine(one, move, map_wh) for one in expected])
        if explains(_misfits(got[inner], shifted[inner]), unshifted):
            yield "its maps are shifted"


def read_probes(probes: bytes) -> tuple[Array, Array, Array]:
    """The pictures, and FP32's probability maps and presence scores for them."""
    with np.load(io.BytesIO(probes), allow_pickle=False) as stored:
        return stored["images"], stored["maps"], stored["presence"]


def _error(maps: Array, expected: Array) -> float:
    return float(_misfits(maps, expected).mean() / spread(expected))


def _misfits(maps: Array, others: Array) -> Array:
    return np.abs(maps - others).mean((1, 2))


def spread(maps: Array) -> float:
    return float(np.abs(maps - np.median(maps)).mean())


def _log_odds(maps: Array) -> Array:
    kept = maps.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    return np.log(kept / (1 - kept))


def _run(runner: Runner, images: Array) -> tuple[Array, Array]:
    maps, scores = [], []
    for image in images:
        runner.image[:] = image
        logits, presence = runner.infer()
        maps.append(np.where(np.isfinite(logits), probabilities(logits), np.float32(np.nan)))
        scores.append(presence)
    return np.stack(maps), np.array(scores, np.float32)
