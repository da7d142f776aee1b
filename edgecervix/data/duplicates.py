"""Which pictures are copies of one another or frames of one scene, and so how much a dataset really holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edgecervix.core.parallel import in_order
from edgecervix.core.types import Array, Image
from edgecervix.data.dataset import Sample
from edgecervix.imaging.images import read_picture, size_of

_SIGNATURE_BITS = 256
_MOST_DIFFERING_BITS = 36
_BLOCK = 1024
_SIDE = 224  # of a square with the area at which landmarks are sought
_COARSER = 3  # the texture's pixel, in those pixels
_NEIGHBOURS = 3
_LEAST_LANDMARKS = 6
_LEAST_OVERLAP = 0.5
_LEAST_CORRELATION = 0.7


@dataclass(frozen=True, slots=True)
class Glance:
    """Enough of a picture to know it again."""

    signature: bytes
    colours: Array
    places: Array
    landmarks: Array | None
    texture: Array

    @classmethod
    def of(cls, pixels: Image) -> "Glance":
        width, height = size_of(pixels)
        scale = _SIDE / (width * height) ** 0.5 / _COARSER
        coarse_wh = max(1, round(width * scale)), max(1, round(height * scale))
        small = cv2.resize(pixels, (coarse_wh[0] * _COARSER, coarse_wh[1] * _COARSER), interpolation=cv2.INTER_AREA)
        grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
        # The signs of the coarse frequencies survive scaling, compression and a change of exposure.
        square = cv2.resize(grey, (64, 64), interpolation=cv2.INTER_AREA).astype(np.float32)
        signature = np.packbits(cv2.dct(square)[1:17, 1:17] > 0).tobytes()
        colours = np.sqrt(cv2.calcHist([small], [0, 1, 2], None, [6] * 3, [0, 256] * 3).ravel() / grey.size)
        finder = cv2.ORB.create(150, nlevels=3, edgeThreshold=19, patchSize=19, fastThreshold=4)
        points, landmarks = finder.detectAndCompute(grey, None) if min(grey.shape) > 40 else ((), None)
        places = np.array([point.pt for point in points], np.float32).reshape(-1, 2)
        coarse = cv2.resize(grey, coarse_wh, interpolation=cv2.INTER_AREA).astype(np.float32)
        detail = cv2.GaussianBlur(coarse, (0, 0), 0.8) - cv2.GaussianBlur(coarse, (0, 0), 2)
        # Clipped, so that burnt-in text and a lens's dark rim, which all of a device's pictures share, weigh little.
        texture = (detail.clip(-1, 1) * 127).astype(np.int8)
        return cls(signature, colours, (places + 0.5) / _COARSER - 0.5, landmarks, texture)


@dataclass(frozen=True)
class Distinct:
    """For each sample, the index of the first one that shows the same scene, and of the first of the same case."""

    scene_of: list[int]
    case_of: list[int]

    @property
    def pictures(self) -> int:
        return len(set(self.scene_of))

    @property
    def cases(self) -> int:
        return len(set(self.case_of))


def distinct(samples: Sequence[Sample], glances: Sequence[Glance] | None = None) -> Distinct:
    """Copies and frames of one scene count as one picture. Those, and samples with one case id, count as one case.

    Without `glances`, every picture is decoded, and a bad one raises InputError.
    """
    if glances is None:
        glances = list(in_order(lambda sample: Glance.of(read_picture(sample.image, (_SIDE, _SIDE)).pixels), samples))
    groups = _Groups(len(samples))
    for later, earlier in copies(glances):
        groups.join(later, earlier)
    for later, earlier in _likely_pairs(glances):
        if groups.first(later) != groups.first(earlier) and _same_scene(glances[later], glances[earlier]):
            groups.join(later, earlier)
    scene_of = groups.firsts()
    seen: dict[str, int] = {}
    for number, sample in enumerate(samples):
        groups.join(number, seen.setdefault(sample.group, number))
    return Distinct(scene_of, groups.firsts())


def copies(glances: Sequence[Glance]) -> Iterator[tuple[int, int]]:
    """Each picture with the first earlier one that it is a copy of, by matrix products, a block at a time."""
    packed = np.frombuffer(b"".join(glance.signature for glance in glances), np.uint8).reshape(-1, _SIGNATURE_BITS // 8)

    def signs(start: int) -> Array:
        return np.unpackbits(packed[start : start + _BLOCK], axis=1).astype(np.float32) * 2 - 1

    for start in range(0, len(packed), _BLOCK):
        block = signs(start)
        first = np.full(len(block), -1)
        for other in range(0, start + 1, _BLOCK):
            near = block @ signs(other).T >= _SIGNATURE_BITS - 2 * _MOST_DIFFERING_BITS
            near = np.tril(near, -1) if other == start else near
            first = np.where((first < 0) & near.any(1), other + near.argmax(1), first)
        yield from ((start + int(row), int(first[row])) for row in np.flatnonzero(first >= 0))


def _likely_pairs(glances: Sequence[Glance]) -> Iterator[tuple[int, int]]:
    """Aligning every pair would take too long: each picture meets the one before it, and those nearest in colour."""
    colours = np.array([glance.colours for glance in glances])
    for later in range(1, len(glances)):
        nearest = np.argpartition(-(colours[:later] @ colours[later]), min(later - 1, _NEIGHBOURS))[:_NEIGHBOURS]
        yield from ((later, earlier) for earlier in dict.fromkeys([later - 1, *nearest.tolist()]))


def _same_scene(one: Glance, other: Glance) -> bool:
    """Whether a shift, a turn and a zoom lay one picture's texture on the other's."""
    if one.landmarks is None or other.landmarks is None:
        return False
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(one.landmarks, other.landmarks)
    if len(matches) < _LEAST_LANDMARKS:
        return False
    here, there = one.places[[m.queryIdx for m in matches]], other.places[[m.trainIdx for m in matches]]
    move, agreeing = cv2.estimateAffinePartial2D(here, there, ransacReprojThreshold=0.7, maxIters=300)
    if move is None or agreeing.sum() < _LEAST_LANDMARKS or not 0.5 < np.hypot(*move[0, :2]) < 2:
        return False
    moved = cv2.warpAffine(one.texture.astype(np.float32), move, size_of(other.texture), borderValue=(np.nan,))
    shared = np.isfinite(moved)
    a, b = moved[shared], other.texture[shared].astype(np.float32)
    return bool(shared.mean() >= _LEAST_OVERLAP and a @ b > _LEAST_CORRELATION * np.sqrt((a @ a) * (b @ b)))


class _Groups:
    def __init__(self, count: int) -> None:
        self._earlier = list(range(count))

    def first(self, member: int) -> int:
        while (earlier := self._earlier[member]) != member:
            self._earlier[member] = member = self._earlier[earlier]
        return member

    def join(self, one: int, other: int) -> None:
        first, second = sorted((self.first(one), self.first(other)))
        self._earlier[second] = first

    def firsts(self) -> list[int]:
        return [self.first(member) for member in range(len(self._earlier))]
