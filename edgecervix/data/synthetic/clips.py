"""Simulated video: a virtual camera over a still, so that the true mask of every frame is known."""

import cv2
import numpy as np

from edgecervix.core.types import Array, Image, Mask, Size
from edgecervix.data.phantom import phantom
from edgecervix.imaging.images import size_of

FPS = 30


class Clip:
    """An endless clip. `motion` 0 is a camera on a stand, 1 a steady hand, and 3 an unsteady one."""

    def __init__(
        self, image: Image, mask: Mask, size_wh: Size, *, seed: int = 0, motion: float = 1.0, noise: float = 0.0
    ) -> None:
        self._image, self._mask, self._size_wh = image, mask.astype(np.uint8) * 255, size_wh
        self._seed, self._motion, self._noise = seed, motion, noise
        rng = np.random.default_rng([11, seed])
        # A drift, a sway and a tremor for each of x, y, roll and zoom.
        self._hertz = rng.uniform(0.7, 1.3, (4, 3)) * [0.13, 0.5, 3.0]
        self._phases = rng.uniform(0, 2 * np.pi, (4, 3))

    def frame(self, number: int) -> Image:
        frame = self._view(self._image, number)
        if self._noise:
            grain = np.random.default_rng([self._seed, number]).standard_normal(frame.shape, np.float32)
            frame = cv2.addWeighted(frame, 1, grain, self._noise, 0, dtype=cv2.CV_8U)
        return frame

    def mask(self, number: int) -> Mask:
        return self._view(self._mask, number) > 127

    def _view(self, still: Array, number: int) -> Array:
        waves = np.sin(2 * np.pi * self._hertz * number / FPS + self._phases)
        x, y, roll, zoom = self._motion * waves @ [1.0, 0.35, 0.03]
        width, height = size_of(still)
        centre = width * (0.5 + 0.03 * x), height * (0.5 + 0.03 * y)
        scale = max(self._size_wh[0] / width, self._size_wh[1] / height) * (1.08 + 0.03 * zoom)
        matrix = cv2.getRotationMatrix2D(centre, 2.5 * roll, scale)
        matrix[:, 2] += np.divide(self._size_wh, 2) - centre
        return cv2.warpAffine(still, matrix, self._size_wh, borderMode=cv2.BORDER_REFLECT)


def phantom_clip(seed: int = 0, size_wh: Size = (1280, 720), motion: float = 1.0, noise: float = 0.0) -> Clip:
    return Clip(*phantom(seed, size_wh), size_wh, seed=seed, motion=motion, noise=noise)
