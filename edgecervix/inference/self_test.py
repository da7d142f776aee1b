"""Runs an engine on stored synthetic probes, and compares its probability maps with FP32's."""

import io
from itertools import chain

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
TOLERANCES = {Precision.FP32: 0.005, Precision.FP16: 0.03, Precision.INT8: 0.15}
_PROBES = 3
_PRESENCE_TOLERANCE = 0.25


def make_probes(fp32: Runner) -> bytes:
    """The phantoms that the model responds to most, and the scene in which it least sees a cervix."""
    size_wh = size_of(fp32.image)
    # Cropped off-centre, so that an engine which ignores its input cannot match them all.
    crops = [np.s_[:, :], np.s_[:200, :230], np.s_[40:, 90:], np.s_[40:, :230], np.s_[:200, 90:]]
    phantoms = [phantom(900 + seed, (320, 240))[0][crops[seed % 5]] for seed in range(10)]
    images = np.stack([shrink(image, size_wh) for image in chain(phantoms, map(scene, range(900, 904)))])
    maps, presence = _run(fp32, images)
    chosen = [
        *np.argsort(-maps[: len(phantoms)].std((1, 2)))[:_PROBES],
        len(phantoms) + presence[len(phantoms) :].argmin(),
    ]
    if not _spread(maps[chosen]) > 1e-7:
        raise CheckError(
            "The model's output is constant or not finite, so no engine of it could be checked. Train it again."
        )
    np.savez_compressed(out := io.BytesIO(), images=images[chosen], maps=maps[chosen], presence=presence[chosen])
    return out.getvalue()


def self_test(runner: Runner, probes: bytes, precision: Precision) -> float:
    """Returns the error, and raises CheckError where it is past the tolerance."""
    with np.load(io.BytesIO(probes), allow_pickle=False) as stored:
        images, expected, expected_presence = stored["images"], stored["maps"], stored["presence"]
    if images.shape[1:] != runner.image.shape:
        raise CheckError("the self-test failed: the engine takes another size of picture than its model")
    maps, presence = _run(runner, images)
    if maps.shape != expected.shape:
        raise CheckError("the self-test failed: the engine gives another size of map than its model")
    error = float(np.abs(maps - expected).mean() / _spread(expected))
    if not error <= TOLERANCES[precision]:
        raise CheckError(
            f"the self-test failed: its maps are off by {error:.3f}, and {TOLERANCES[precision]} is allowed"
        )
    if not (off := np.abs(presence - expected_presence).max()) <= _PRESENCE_TOLERANCE:
        raise CheckError(f"the self-test failed: its presence score is off by {off:.2f}")
    return error


def _spread(maps: Array) -> float:
    return float(np.abs(maps - np.median(maps)).mean())


def _run(runner: Runner, images: Array) -> tuple[Array, Array]:
    maps, scores = [], []
    for image in images:
        runner.image[:] = image
        logits, presence = runner.infer()
        maps.append(np.where(np.isfinite(logits), probabilities(logits), np.float32(np.nan)))
        scores.append(presence)
    return np.stack(maps), np.array(scores, np.float32)
