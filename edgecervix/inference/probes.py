"""Chooses the synthetic pictures that a model stores for the self-test of its engines."""

import io

import numpy as np

from edgecervix.backends.base import Runner
from edgecervix.core.errors import CheckError
from edgecervix.data.phantom import phantom
from edgecervix.data.synthetic.scenes import scene
from edgecervix.imaging.images import size_of
from edgecervix.imaging.sampling import shrink
from edgecervix.inference.self_test import answers, misfits, spread

_IODINE_BGR = (0.16, 0.42, 0.65)


def make_probes(fp32: Runner) -> bytes:
    """Two phantoms with clear outlines, the one that a swap of red and blue moves most, and a scene with no cervix."""
    size_wh = size_of(fp32.image)
    # Cropped off-centre, so that an engine which ignores its input cannot match them all.
    crops = [np.s_[:, :], np.s_[:200, :230], np.s_[40:, 90:], np.s_[40:, :230], np.s_[:200, 90:]]
    plain = [shrink(phantom(900 + seed, (320, 240))[0][crops[seed % 5]], size_wh) for seed in range(10)]
    phantoms = np.stack([*plain, *((image * _IODINE_BGR).astype(np.uint8) for image in plain[:3])])
    images = np.concatenate([phantoms, [shrink(scene(seed), size_wh) for seed in range(900, 904)]])
    maps, presence = answers(fp32, images)
    # A probe that a little noise moves, or of which the model is unsure, would be moved by sound rounding too.
    noisy = (images + np.random.default_rng(0).integers(-1, 2, images.shape)).clip(0, 255).astype(np.uint8)
    unsteady, count = 5 * misfits(answers(fp32, noisy)[0], maps) + np.minimum(presence, 1 - presence), len(phantoms)
    chosen = list(np.argsort(unsteady[:count] - maps[:count].std((1, 2)))[:2])
    swapped = misfits(answers(fp32, phantoms[..., ::-1])[0], maps[:count])
    chosen.append(next(index for index in np.argsort(unsteady[:count] - swapped) if index not in chosen))
    chosen.append(count + (presence + unsteady)[count:].argmin())
    if not spread(maps[chosen]) > 1e-7:
        raise CheckError(
            "The model's output is constant or not finite, so no engine of it could be checked. Train it again."
        )
    np.savez_compressed(out := io.BytesIO(), images=images[chosen], maps=maps[chosen], presence=presence[chosen])
    return out.getvalue()
