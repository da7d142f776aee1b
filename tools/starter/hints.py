"""How often each hint fires on good pictures, and on the same pictures spoiled in its way."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np

from edgecervix import Segmenter
from edgecervix.core.types import Image, Mask
from edgecervix.data.dataset import Sample
from edgecervix.data.synthetic.scenes import scene
from edgecervix.imaging.hints import hints
from edgecervix.imaging.images import read_image, size_of
from edgecervix.imaging.quality import Hint


def _viewed(image: Image, mask: Mask, zoom: float, across: float) -> Image:
    """The cervix's centre goes to `across` of the width."""
    (y, x), (width, height) = np.argwhere(mask).mean(0), size_of(image)
    matrix = np.array([[zoom, 0, across * width - zoom * x], [0, zoom, height / 2 - zoom * y]])
    return cv2.warpAffine(image, matrix, (width, height))


def _glaring(image: Image, mask: Mask) -> Image:
    """A sixth of the cervix burnt out."""
    patches = cv2.resize(
        np.random.default_rng(0).random((12, 16), np.float32), size_of(mask), interpolation=cv2.INTER_CUBIC
    )
    return np.where((mask & (patches > np.quantile(patches[mask], 5 / 6)))[..., None], np.uint8(255), image)


SPOILERS: dict[Hint, Callable[[Image, Mask], Image]] = {
    Hint.TOO_DARK: lambda image, _: image // 4,
    Hint.NO_CERVIX: lambda image, mask: scene(int(mask.sum()), size_of(image), "drape"),
    Hint.CENTRE: lambda image, mask: _viewed(image, mask, 0.8, 0.78),
    Hint.CLOSER: lambda image, mask: _viewed(image, mask, (0.09 / mask.mean()) ** 0.5, 0.5),
    Hint.BACK: lambda image, mask: _viewed(image, mask, (2.2 / mask.mean()) ** 0.5, 0.5),
    Hint.OUT_OF_FOCUS: lambda image, _: cv2.GaussianBlur(image, (0, 0), 0.008 * image.shape[1]),
    Hint.GLARE: _glaring,
}


def hint_rates(segmenter: Segmenter, samples: Iterable[Sample]) -> dict[Hint, tuple[float, float]]:
    """The share of good pictures to which a hint applies, and of spoiled ones on which it is the one shown."""
    fired = []
    for sample in samples:
        image, mask = read_image(sample.image), sample.mask()
        good, spoiled = hints(image, segmenter(image)), {hint: spoil(image, mask) for hint, spoil in SPOILERS.items()}
        fired.append([(hint in good, hints(bad, segmenter(bad))[:1] == [hint]) for hint, bad in spoiled.items()])
    return dict(zip(SPOILERS, map(tuple, np.mean(fired, 0).tolist()), strict=True))
