"""Masks with no label: a linear head on frozen self-supervised features, which teaches itself from a central disc."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from torch import Tensor

from edgecervix.core.types import Array
from edgecervix.data.dataset import Sample
from edgecervix.imaging.images import read_picture
from edgecervix.imaging.sampling import doubled, shrink
from edgecervix.training.label_free.clusters import centre_distance
from edgecervix.training.pretrained import loading
from edgecervix.training.torch_runner import as_input

GUIDE = "vit_small_patch14_dinov2.lvd142m"
GUIDE_TERMS = "Apache-2.0; self-supervised"
_SIDE, _CELLS = 224, 16
_ROUNDS = 10
# Strong, so that the head can learn what cervices share, and not where each picture's centre lies.
_RIDGE = 2.0
_PRIOR_WEIGHT = 0.15
_SMOOTHING_CELLS = 0.8
_MOST_FITTED = 2000  # images; their features take 800 MB


def features(samples: Sequence[Sample], weights_file: Path | None = None) -> Iterator[Tensor]:
    """For each image, (cells, channels)."""
    with loading(GUIDE, weights_file, "--guide-weights"):
        overlay = {"file": str(weights_file)} if weights_file else None
        network = timm.create_model(GUIDE, pretrained=True, pretrained_cfg_overlay=overlay, img_size=_SIDE)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network.eval().requires_grad_(False).to(device)
    mean, spread = (255 * torch.tensor(network.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    for sample in samples:
        image = shrink(read_picture(sample.image, doubled((_SIDE, _SIDE))).pixels, (_SIDE, _SIDE))
        rgb = (as_input(torch.from_numpy(image[None])).flip(1) - mean) / spread
        yield network.forward_features(rgb.to(device))[0, network.num_prefix_tokens :].cpu()


class Guide:
    def __init__(self, features: Tensor, cervix_share: float) -> None:
        """`features` are (images, cells, channels). The cervix is taken to fill `cervix_share` of the usual picture."""
        self._spread, self._mean = (x.flatten() for x in torch.std_mean(features, (0, 1)))
        cells = self._standard(features).flatten(0, 1)
        inverse = torch.linalg.inv(cells.T @ cells / len(cells) + _RIDGE * torch.eye(cells.shape[1]))
        prior = -centre_distance(_CELLS, _CELLS)
        maps = np.broadcast_to(prior, (len(features), _CELLS, _CELLS))
        for _ in range(_ROUNDS):
            # Holding the share fixed keeps the region from growing or shrinking away.
            scores = maps + _PRIOR_WEIGHT * prior
            inside = torch.from_numpy(scores > np.quantile(scores, 1 - cervix_share)).flatten()
            self._weights = inverse @ (cells.T @ (2.0 * inside - 1)) / len(cells)
            maps = np.stack([_smoothed(one) for one in (cells @ self._weights).view(len(features), -1)])
        self._threshold = float(np.quantile(maps, 1 - cervix_share))

    def logits(self, features: Tensor) -> Array:
        return _smoothed(self._standard(features) @ self._weights) - self._threshold

    def _standard(self, features: Tensor) -> Tensor:
        return (features - self._mean) / self._spread.clamp(min=1e-6)


def _smoothed(cells: Tensor) -> Array:
    return cv2.GaussianBlur(
        cells.view(_CELLS, _CELLS).numpy(), (0, 0), _SMOOTHING_CELLS, borderType=cv2.BORDER_REPLICATE
    )


def guide_maps(samples: Sequence[Sample], cervix_share: float, weights_file: Path | None = None) -> Iterator[Array]:
    """A small map of logits for each image. The head is fitted on the first images, so give them shuffled."""
    stream = features(samples, weights_file)
    first = torch.stack([one for _, one in zip(range(_MOST_FITTED), stream, strict=False)])
    guide = Guide(first, cervix_share)
    yield from map(guide.logits, first)
    yield from map(guide.logits, stream)
