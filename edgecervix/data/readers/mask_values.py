"""The values that one mask file is painted in: 0/1, 0/255, palette, coloured, alpha, soft-edged or saved as JPEG."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image as Pillow

from edgecervix.core.errors import InputError
from edgecervix.core.types import Array, Mask
from edgecervix.formats.provenance import Mark, read_mark
from edgecervix.imaging.images import decode_jpeg, deep_colour, open_image, stored_bytes, upright

Colour = tuple[float, float, float]
BLACK, WHITE = (0, 0, 0), (255, 255, 255)
JPEG_TOLERANCE = 24
_MAX_CLASSES = 64
_FEW_VALUES = 8


class Level(NamedTuple):
    colour: Colour  # a grey value stands three times
    palette_index: int | None = None
    rough: bool = False  # compression may have moved it

    @property
    def number(self) -> str | None:
        if self.palette_index is not None:
            return str(self.palette_index)
        return f"{self.colour[0]:g}" if len(set(self.colour)) == 1 else None

    @property
    def code(self) -> str | None:
        return "#" + bytes(map(int, self.colour)).hex() if all(v in range(256) for v in self.colour) else None

    def __str__(self) -> str:
        return self.number or self.code or str(self.colour)


@dataclass(frozen=True)
class Painted:
    levels: tuple[Level, ...]
    numbers: Array  # upright; for each pixel, the place of its level in `levels`
    mark: Mark | None

    def where(self, levels: Collection[Level]) -> Mask:
        table = np.zeros(256, np.uint8)
        table[: len(self.levels)] = [level in levels for level in self.levels]
        return cv2.LUT(self.numbers, table).view(bool)

    def surround(self) -> Level | None:
        """The level that lines nearly all of the picture's edge."""
        edge = np.concatenate([self.numbers[0], self.numbers[-1], self.numbers[:, 0], self.numbers[:, -1]])
        counts = np.bincount(edge)
        return self.levels[counts.argmax()] if counts.max() >= 0.9 * len(edge) else None


def read_painted(path: Path) -> Painted:
    with open_image(path) as (file, header):
        lossy = file.format in ("JPEG", "WEBP")
        if file.format == "JPEG":
            decode_jpeg(stored_bytes(file), (1, 1))  # Pillow lets damage pass
        pixels, indices = _pixels(path, file)
        mark = read_mark(file)
    values = _values(path, pixels, JPEG_TOLERANCE if lossy else 0)
    levels = tuple(_level(value, indices, lossy) for value in values)
    if lossy and {level.colour for level in levels} == {BLACK} and pixels.any():
        raise InputError(f"{path} is too faint to survive JPEG compression. Export it as PNG, or with 0 and 255.")
    return Painted(levels, upright(_nearest(pixels, values), header.orientation), mark)


def _pixels(path: Path, file: Pillow.Image) -> tuple[Array, dict[Colour, int]]:
    """(H, W, 1) or (H, W, 3), with whatever is transparent made black; and a palette's index for each colour."""
    if file.mode[0] in "IF":
        values = np.asarray(file, np.float32)[..., None]
        if not np.isfinite(values).all():
            raise InputError(f"{path} holds values that are no numbers. Export it with 0 and 255.")
        return values, {}
    if file.mode in ("1", "L"):
        return np.asarray(file.convert("L") if file.mode == "1" else file)[..., None], {}
    rgb, indices = np.asarray(file.convert("RGB" if not file.has_transparency_data else "RGBA")), {}
    if file.mode == "P":
        palette = np.resize(np.r_[file.getpalette() or [], [0] * 768], (256, 3)).astype(int).tolist()
        used = np.flatnonzero(file.histogram()).tolist()
        indices = {tuple(palette[index]): index for index in used}
        if len(indices) < len(used) <= _FEW_VALUES and not file.has_transparency_data:  # a palette never filled in
            return np.asarray(file)[..., None], {}
        if indices.get(BLACK, 0) != 0:  # in the order that some encoder liked, so its indices mean nothing
            indices = {}
    if rgb.shape[2] == 4:
        rgb, alpha = rgb[..., :3], rgb[..., 3:]
        if alpha.min() != alpha.max():
            opaque = alpha > alpha.max() // 2
            rgb = rgb * opaque
            if not rgb.any():
                return opaque * np.uint8(255), {}
        elif not alpha.any():
            rgb = np.zeros_like(rgb)
    if not rgb.any() and (deep := deep_colour(path, file)) is not None:
        rgb = deep[..., ::-1].astype(np.float32)
    grey = np.array_equal(rgb[..., 0], rgb[..., 1]) and np.array_equal(rgb[..., 0], rgb[..., 2])
    return np.ascontiguousarray(rgb[..., :1] if grey else rgb), indices


def _values(path: Path, pixels: Array, tolerance: int) -> Array:
    """Those that stand for classes. One that only lines an edge, between its neighbours, is softening."""
    few = _few_values(pixels) if not tolerance else None
    if few is not None and len(few) <= 2:
        return few
    filled = _filling_values(path, pixels, tolerance)
    if few is None:
        return filled
    apart = ((few < filled.min(0)) | (few > filled.max(0))).any(1)  # such as a rim of 255 around class 1
    return np.vstack([filled, few[apart]])


def _few_values(pixels: Array) -> Array | None:
    if pixels.dtype == np.uint8 or pixels.shape[2] == 1:
        counted = Pillow.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).getcolors(_FEW_VALUES)
        return (
            np.array(sorted(value for _, value in counted), np.float32).reshape(len(counted), -1) if counted else None
        )
    return None


def _filling_values(path: Path, pixels: Array, tolerance: int) -> Array:
    kernel = np.ones((3, 3), np.uint8)
    spread = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, kernel).reshape(pixels.shape)
    flat = np.flatnonzero(reduce(np.maximum, np.moveaxis(spread, 2, 0)) <= tolerance // 4)
    found: list[Array] = []
    if len(flat) >= 0.5 * spread[..., 0].size:
        sample = pixels.reshape(-1, pixels.shape[2])[flat[:: max(1, len(flat) // 50_000)]].astype(np.float32)
        keys = sample @ (65536.0 ** np.arange(sample.shape[1]))
        _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
        for at in np.argsort(-counts, kind="stable")[: 50 * _MAX_CLASSES]:
            value = sample[firsts[at]]
            if counts[at] >= 2e-4 * len(sample) and all(np.abs(value - other).max() > tolerance for other in found):
                found.append(value)
    if not 0 < len(found) <= _MAX_CLASSES:
        raise InputError(f"{path} looks like a photograph or a heat map, not a mask. Export it with 0 and 255.")
    return np.array(sorted(found, key=lambda value: value.sum()))


def _level(value: Array, indices: dict[Colour, int], lossy: bool) -> Level:
    red, green, blue = np.resize(value, 3).tolist()
    colour = (red, green, blue)
    if lossy and (max(colour) <= JPEG_TOLERANCE or min(colour) >= 255 - JPEG_TOLERANCE):
        return Level(BLACK if max(colour) <= JPEG_TOLERANCE else WHITE)
    return Level(WHITE if colour == (65535,) * 3 else colour, indices.get(colour), lossy)


def _nearest(pixels: Array, values: Array) -> Array:
    if pixels.dtype == np.uint8 and pixels.shape[2] == 1:
        return cv2.LUT(pixels, np.abs(np.arange(256) - values).argmin(0).astype(np.uint8)).reshape(pixels.shape[:2])
    nearest, least = np.zeros(pixels.shape[:2], np.uint8), np.full(pixels.shape[:2], np.inf, np.float32)
    for number, value in enumerate(values):
        distance = sum(np.abs(pixels[..., channel] - part) for channel, part in enumerate(value))
        nearest[distance < least] = number
        np.minimum(least, distance, out=least)
    return nearest
