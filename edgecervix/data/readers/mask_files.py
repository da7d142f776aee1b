"""Masks as pictures: 0/1, 0/255, palette, coloured, alpha, soft-edged or saved as JPEG."""

from collections.abc import Collection, Sequence
from functools import partial, reduce
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_bytes
from edgecervix.core.types import Array, Mask
from edgecervix.data.listing import folded
from edgecervix.data.readers.labels import Labels
from edgecervix.data.readers.pairing import observer_of, pair
from edgecervix.imaging.images import Header, decode_jpeg, open_image, size_of, upright

_JPEG_TOLERANCE = 24
_MAX_CLASSES = 64


def read_mask_files(root: Path, images: Sequence[Path], masks: Sequence[Path], classes: Collection[str]) -> Labels:
    # A folder that the images have too mirrors their layout, whatever it is called.
    mirrored = {folded(folder) for image in images for folder in image.relative_to(root).parts[:-1]}
    named = {mask: observer_of(mask, root) for mask in masks}
    observers = {mask: name if name and folded(name) not in mirrored else None for mask, name in named.items()}
    drawn: dict[Path, list[Path]] = {}
    problems = []
    for observer in dict.fromkeys(observers.values()):
        pairs, found = pair(images, (mask for mask in masks if observers[mask] == observer), root, observer)
        problems += found
        for image, mask in pairs.items():
            drawn.setdefault(image, []).append(mask)
    return Labels("masks", {image: partial(_union, paths, classes) for image, paths in drawn.items()}, {}, problems)


def _union(paths: Sequence[Path], classes: Collection[str], image: Header) -> Mask:
    return reduce(np.logical_or, (read_mask(path, classes, image) for path in paths))


def read_mask(path: Path, classes: Collection[str], image: Header) -> Mask:
    with open_image(path) as (file, header):
        mask = upright(_foreground(path, file, classes), header.orientation)
    if size_of(mask) == image.size_wh:
        return mask
    if size_of(mask) == image.stored_wh:  # drawn by a tool that ignores EXIF rotation
        return upright(mask, image.orientation)
    raise InputError(
        f"{path} is {mask.shape[1]}×{mask.shape[0]}, but its image is {image.size_wh[0]}×{image.size_wh[1]}."
        " Export it at the image's size."
    )


def _foreground(path: Path, file: Pillow.Image, classes: Collection[str]) -> Mask:
    lossy = file.format in ("JPEG", "WEBP")
    if file.format == "JPEG":
        decode_jpeg(read_bytes(path), (1, 1))  # Pillow lets damage pass
    pixels = _pixels(file)
    if pixels.shape[2] == 1 and not lossy:
        top = pixels.max()
        if top == 0 or ((top == 255 or not classes) and ((pixels == 0) | (pixels == top)).all()):
            return pixels[..., 0] > 0

    levels = _levels(path, pixels, _JPEG_TOLERANCE if lossy else 0)
    nearest, least = np.zeros(pixels.shape[:2], np.uint8), np.full(pixels.shape[:2], np.inf, np.float32)
    for number, level in enumerate(levels):
        distance = np.abs(pixels - level).sum(2)
        nearest[distance < least] = number
        np.minimum(least, distance, out=least)
    names = [_name(file, pixels, level) for level in levels]
    drawn = [number for number, level in enumerate(levels) if level.max() > (_JPEG_TOLERANCE if lossy else 0)]
    values = {choice.strip().lower() for choice in classes if choice.strip().isdigit() or choice.startswith("#")}
    if lossy and not drawn and pixels.any():
        raise InputError(f"{path} is too faint to survive JPEG compression. Export it as PNG, or with 0 and 255.")
    if len(drawn) > 1 and not values:
        raise InputError(
            f"{path} has several classes: {', '.join(names[number] for number in drawn)}."
            " Say which make the cervix with --class VALUE."
        )
    if values and not (len(drawn) == 1 and levels[drawn[0]].min() >= 255 - _JPEG_TOLERANCE):
        drawn = [number for number, name in enumerate(names) if name in values]
        if lossy and not drawn:
            raise InputError(f"{path} is compressed, and its values are {', '.join(names)}. Export it as PNG.")
    return np.isin(nearest, drawn)


def _pixels(file: Pillow.Image) -> Array:
    """(H, W, 1) or (H, W, 3), with whatever is transparent made black."""
    if file.mode[0] in "IF":
        return np.asarray(file, np.float32)[..., None]
    if file.mode in ("1", "L"):
        return np.asarray(file.convert("L"))[..., None]
    rgba = np.asarray(file.convert("RGBA"))
    rgb, alpha = rgba[..., :3], rgba[..., 3:]
    if alpha.min() != alpha.max():
        opaque = alpha > alpha.max() // 2
        rgb = rgb * opaque
        if not rgb.any():
            return opaque * np.uint8(255)
    if file.mode == "P" and not rgb.any():  # a palette that was never filled in
        return np.asarray(file)[..., None]
    return rgb[..., :1] if (rgb == rgb[..., :1]).all() else rgb


def _levels(path: Path, pixels: Array, tolerance: int) -> list[Array]:
    """The values that fill areas. Those that only line an edge are softening or compression."""
    kernel = np.ones((3, 3), np.uint8)
    spread = cv2.morphologyEx(np.ascontiguousarray(pixels), cv2.MORPH_GRADIENT, kernel).reshape(pixels.shape).max(2)
    flat = pixels[spread <= tolerance // 4]
    levels: list[Array] = []
    if len(flat) >= 0.5 * spread.size:
        flat = flat[:: max(1, len(flat) // 50_000)].astype(np.float32)
        values, counts = np.unique(flat, axis=0, return_counts=True)
        for index in np.argsort(-counts)[: 50 * _MAX_CLASSES]:
            if counts[index] >= 2e-4 * len(flat) and all(np.abs(values[index] - v).max() > tolerance for v in levels):
                levels.append(values[index])
    if not 0 < len(levels) <= _MAX_CLASSES:
        raise InputError(f"{path} looks like a photograph or a heat map, not a mask. Export it with 0 and 255.")
    return sorted(levels, key=lambda level: level.sum())


def _name(file: Pillow.Image, pixels: Array, level: Array) -> str:
    if file.mode == "P":
        return str(np.asarray(file)[(pixels == level).all(2)][0])
    return f"{level[0]:g}" if len(level) == 1 else "#" + bytes(level.astype(np.uint8)).hex()
