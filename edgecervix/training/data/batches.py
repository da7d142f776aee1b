"""Augmented examples. Example `n` depends on the seed and `n` alone, so a resumed run is the same run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
import torch

from edgecervix.core.types import Array, Image, Size
from edgecervix.data.dataset import Sample
from edgecervix.data.synthetic.scenes import scene
from edgecervix.imaging.images import read_picture, size_of
from edgecervix.training.data.augment import random_look, sampling_faults
from edgecervix.training.data.surrounds import wide_view
from edgecervix.training.data.views import random_view, scaled_view

SCENE_SHARE = 0.14
_SCENES = 2500
_CACHED_PIXELS = 800_000_000  # about 3 GB, with their labels


class Prepared(NamedTuple):
    """An example at the network's size, which is only ever mirrored. Its label runs from 0 to 255."""

    image: Image
    label: Array
    present: bool


@dataclass(frozen=True)
class Pool:
    """Samples that together fill `share` of the examples. An empty pool stands for generated scenes with no cervix."""

    samples: Sequence[Sample]
    share: float
    backdrops: bool = False  # its pictures show no cervix, and may surround those that do
    prepared: Sequence[Prepared] = ()  # drawn in place of samples


def pools_of(samples: Sequence[Sample]) -> list[Pool]:
    """Each dataset and kind of label weighs the root of its size, so that a large one does not drown a small one."""
    groups: dict[tuple[str, bool], list[Sample]] = {}
    for sample in samples:
        if sample.labelled:
            groups.setdefault((sample.dataset, sample.mask_from is None or sample.model_labelled), []).append(sample)
    pools = [Pool(group, len(group) ** 0.5 * (0.5 if weak else 1)) for (_, weak), group in groups.items()]
    return [*pools, Pool([], SCENE_SHARE * sum(pool.share for pool in pools))]


def samples_of(pools: Sequence[Pool]) -> list[Sample]:
    return [sample for pool in pools for sample in pool.samples]


def _source(sample: Sample | int, side: int) -> tuple[Image, Array]:
    """A picture of about `side` squared pixels, and its label from 0 to 255; a box is drawn filled."""
    if isinstance(sample, int):
        image = scene(sample, (side * 2 // 3, side // 2))
        return image, np.zeros(image.shape[:2], np.uint8)
    picture = read_picture(sample.image, (side, side))
    scale = min(1.0, side / np.sqrt(np.prod(picture.size_wh)))
    size_wh = max(1, round(picture.size_wh[0] * scale)), max(1, round(picture.size_wh[1] * scale))
    image = cv2.resize(picture.pixels, size_wh, interpolation=cv2.INTER_AREA)
    if (mask := sample.mask()) is not None:
        return image, cv2.resize(mask.astype(np.uint8) * 255, size_of(image), interpolation=cv2.INTER_AREA)
    x0, y0, x1, y1 = np.rint(np.multiply(sample.box() or (), scale)).astype(int)
    label = np.zeros(image.shape[:2], np.uint8)
    label[y0 : y1 + (y1 == y0), x0 : x1 + (x1 == x0)] = 255
    return image, label


@lru_cache(maxsize=1)
def _cached_source(side: int) -> Callable[[Sample | int, int], tuple[Image, Array]]:
    return lru_cache(maxsize=_CACHED_PIXELS // side**2)(_source)


class Examples(torch.utils.data.Dataset):
    def __init__(
        self,
        pools: Sequence[Pool],
        size_wh: Size,
        seed: int,
        numbers: range,
        varied_share: float = 1,
        wide_share: float = 0,
    ) -> None:
        self._pools, self._size_wh, self._seed, self._numbers = pools, size_wh, seed, numbers
        self._varied_share, self._side = varied_share, max(256, min(384, 2 * max(size_wh)), max(size_wh))
        self._wide_share = wide_share
        self._backdrops = [s for pool in pools if pool.backdrops for s in pool.samples]
        self._shares = np.divide([pool.share for pool in pools], sum(pool.share for pool in pools))

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: int) -> dict[str, Array | bool]:
        rng = np.random.default_rng([self._seed, self._numbers[index]])
        pool = self._pools[rng.choice(len(self._pools), p=self._shares)]
        if pool.prepared:
            image, label, present = pool.prepared[int(rng.integers(len(pool.prepared)))]
            mirrored = np.s_[:: rng.choice((-1, 1)), :: rng.choice((-1, 1))]
            return {
                "image": image[mirrored].copy(),
                "label": label[mirrored].copy(),
                "is_box": False,
                "present": present,
            }
        samples = pool.samples
        sample = samples[int(rng.integers(len(samples)))] if samples else int(rng.integers(_SCENES))
        image, label = _cached_source(self._side)(sample, self._side)
        is_box = isinstance(sample, Sample) and sample.mask_from is None
        present = bool(label.any())
        if self._varied_share < 1 and rng.random() >= self._varied_share:
            image, label = scaled_view(rng, image, label, self._size_wh, mirror=self._varied_share > 0)
        else:
            kind = rng.random() / self._wide_share if self._wide_share else np.inf
            if kind < (1 if present else 0.6) and not is_box:
                image, label = wide_view(rng, image, label, self._size_wh, lambda: self._backdrop(rng))
            else:
                zoomed = present and kind < 1.7
                image, label = random_view(rng, image, label, self._size_wh, keep_axes=is_box, zoomed=zoomed)
            if not present and rng.random() < 0.45:
                image = _in_tissue_colours(rng, image)
            # A box does not say where the edge is, so it gets no painted lesion.
            image = random_look(rng, image, np.zeros_like(label) if is_box else label)
            if self._wide_share:
                image = sampling_faults(rng, image)
        return {"image": image, "label": label, "is_box": is_box, "present": present}

    def _backdrop(self, rng: np.random.Generator) -> Image:
        known = self._backdrops
        source = known[int(rng.integers(len(known)))] if known else int(rng.integers(_SCENES))
        return _cached_source(self._side)(source, self._side)[0]


def _in_tissue_colours(rng: np.random.Generator, image: Image) -> Image:
    """So that pink alone does not count as a cervix. Half keep their pattern of hues, with the strongest as red."""
    if rng.random() < 0.5:
        return np.ascontiguousarray(image[..., np.argsort(cv2.mean(image)[:3] * rng.uniform(0.85, 1.15, 3))])
    tint = np.array([rng.uniform(0.3, 0.85), rng.uniform(0.45, 0.7), 1.0]) * rng.uniform(1.0, 1.6)
    return cv2.transform(image, 0.2 * np.eye(3) + 0.8 * np.outer(tint, [0.114, 0.587, 0.299]))
