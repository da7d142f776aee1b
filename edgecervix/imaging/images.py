"""Decoding and encoding pictures. A damaged file is an error, never a picture."""

import os
import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
import simplejpeg
from PIL import Image as Pillow

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_bytes
from edgecervix.core.types import Array, Image, Size
from edgecervix.imaging.dicom import HEAD_BYTES, is_dicom, open_dicom
from edgecervix.imaging.heic import is_heic, open_heic
from edgecervix.imaging.jpeg import decode_despite

MAX_PIXELS = 120_000_000
MAX_IMAGE_BYTES = 512 << 20
KINDS = "JPEG, PNG, WebP, TIFF, BMP, HEIC or DICOM"
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp"}
IMAGE_SUFFIXES |= {".heic", ".heif", ".hif", ".dcm", ".dicom"}
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF")
_ORIENTATION_TAG = 0x0112
_LATE_EXIF_BYTES = 1 << 18
_REDUCED_FROM_PIXELS = 16_000_000
# The size is judged here, with an error.
warnings.filterwarnings("ignore", category=Pillow.DecompressionBombWarning)
# Cameras write faulty EXIF and preview data, which leave the pixels whole.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")


@dataclass(frozen=True)
class Header:
    size_wh: Size  # of the upright picture
    orientation: int  # as in EXIF: 1 is stored upright

    @property
    def stored_wh(self) -> Size:
        return self.size_wh[::-1] if self.orientation > 4 else self.size_wh


@dataclass(frozen=True)
class Picture:
    pixels: Image  # upright, and perhaps decoded at a reduced size
    size_wh: Size  # at full size
    # Decodes the whole upright picture again, at this size or more. None where `pixels` is all that there is.
    finer: Callable[[Size], Image] | None = None


def size_of(array: Array) -> Size:
    return array.shape[1], array.shape[0]


def is_image(path: Path) -> bool:
    if path.name.startswith("."):
        return False
    # DICOM archives name a picture by a number or a UID, with no suffix.
    if (not path.suffix or path.suffix[1:].isdigit()) and path.name.upper() != "DICOMDIR" and path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return is_dicom(file.read(HEAD_BYTES))
    return path.suffix.lower() in IMAGE_SUFFIXES


def upright(array: Array, orientation: int) -> Array:
    if orientation > 4:
        array = array.swapaxes(0, 1)
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(array[::rows, ::columns])


def decode_jpeg(data: bytes, at_least_wh: Size | None = None) -> Picture:
    """Decode at a half, a quarter or an eighth where that leaves `at_least_wh`. Raises ValueError on damage."""
    try:
        height, width, _, _ = simplejpeg.decode_jpeg_header(data, strict=False)
    except KeyError:
        raise ValueError("its colours are sampled in a way that is not read") from None
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width}×{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    factor = _reduction((width, height), at_least_wh)
    reduced = {"min_width": -(-width // factor), "min_height": -(-height // factor)}
    try:
        pixels = simplejpeg.decode_jpeg(data, "BGR", strict=True, **reduced)
    except ValueError as error:
        pixels = decode_despite(
            error, data, lambda jpeg, strict: simplejpeg.decode_jpeg(jpeg, "BGR", strict=strict, **reduced)
        )
    return Picture(pixels, (width, height), (lambda wh: decode_jpeg(data, wh).pixels) if factor > 1 else None)


def _reduction(size_wh: Size, at_least_wh: Size | None) -> int:
    (width, height), (least_width, least_height) = size_wh, at_least_wh or size_wh
    return next((f for f in (8, 4, 2) if width // f >= least_width and height // f >= least_height), 1)


def encode_jpeg(image: Image, quality: int = 85) -> bytes:
    return simplejpeg.encode_jpeg(np.ascontiguousarray(image), quality, "BGR", "420", fastdct=True)


def encode_png(image: Array) -> bytes:
    return cv2.imencode(".png", image)[1].tobytes()


@contextmanager
def open_image(path: Path) -> Iterator[tuple[Pillow.Image, Header]]:
    """Open a picture lazily. Whatever its decoder raises inside the block becomes an error that names the file."""
    too_large = f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down."
    try:
        if not 0 < path.stat().st_size <= MAX_IMAGE_BYTES:
            raise InputError(f"{path} is empty or over the limit of {MAX_IMAGE_BYTES >> 20} MB. Replace or remove it.")
        with path.open("rb") as file:
            image, turnable = _opened(path, file)
            if image.width * image.height > MAX_PIXELS:
                raise InputError(too_large)
            orientation = _orientation(image, file) if turnable else 1
            yield image, Header(image.size[::-1] if orientation > 4 else image.size, orientation)
    except InputError:
        raise
    except Pillow.DecompressionBombError as error:
        raise InputError(too_large) from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except Pillow.UnidentifiedImageError as error:
        raise InputError(f"{path} is not a {KINDS} picture. Replace or remove it.") from error
    except Exception as error:  # the decoders raise many kinds
        raise InputError(f"{path} is damaged or cut off ({error}). Replace or remove it.") from error


def _opened(path: Path, file: BinaryIO) -> tuple[Pillow.Image, bool]:
    """By its content, since phones misname files. Also whether its EXIF orientation is still to be applied."""
    head = file.read(HEAD_BYTES)
    file.seek(0)
    if is_dicom(head):
        return open_dicom(path, MAX_PIXELS), False
    if is_heic(head):
        return open_heic(path, file), False
    image = Pillow.open(file, formats=_FORMATS)
    return image, image.format != "TIFF"


def _orientation(image: Pillow.Image, file: BinaryIO) -> int:
    if image.format == "PNG" and "exif" not in image.info:
        # Its EXIF may follow its pixels. Pillow would decode every PNG to find out.
        file.seek(max(0, file.seek(0, os.SEEK_END) - _LATE_EXIF_BYTES))
        if b"eXIf" in file.read():
            image.load()
    try:
        orientation = Pillow.Image.getexif(image).get(_ORIENTATION_TAG, 1)
    except (SyntaxError, ValueError, struct.error):  # viewers show such a picture as it is stored
        return 1
    return int(orientation) if orientation in range(1, 9) else 1


def read_header(path: Path) -> Header:
    with open_image(path) as (_, header):
        return header


def read_picture(path: Path, at_least_wh: Size | None = None) -> Picture:
    with open_image(path) as (image, header):
        stored_least = at_least_wh[::-1] if at_least_wh and header.orientation > 4 else at_least_wh
        if image.format in ("JPEG", "MPO") and image.mode != "CMYK":
            pixels = decode_jpeg(stored_bytes(image), stored_least).pixels
        else:
            huge = image.width * image.height > _REDUCED_FROM_PIXELS
            pixels = _to_bgr(path, image, _reduction(image.size, stored_least) if huge else 1)
    reduced = size_of(pixels) != header.stored_wh
    finer = (lambda wh: read_picture(path, wh).pixels) if reduced else None
    return Picture(upright(pixels, header.orientation), header.size_wh, finer)


def stored_bytes(image: Any) -> bytes:
    """Of a picture that `open_image` has open and has not decoded."""
    image.fp.seek(0)
    return image.fp.read()


def read_image(path: Path) -> Image:
    return read_picture(path).pixels


def deep_colour(path: Path, image: Pillow.Image) -> Array | None:
    """BGR values, if the file has 16 bits of each. Pillow keeps only their upper bytes."""
    if image.format not in ("PNG", "TIFF") or image.mode not in ("RGB", "RGBA"):
        return None
    deep = cv2.imdecode(np.frombuffer(read_bytes(path), np.uint8), cv2.IMREAD_UNCHANGED)
    return deep[..., :3] if deep is not None and deep.dtype == np.uint16 and deep.ndim == 3 else None


def _to_bgr(path: Path, image: Pillow.Image, factor: int) -> Image:
    if image.mode == "F":
        raise InputError(f"{path} holds floating-point pixels of unknown range. Save it with 8 or 16 bits.")
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey at 255
        return cv2.cvtColor(_to_8_bits(path, np.asarray(image)), cv2.COLOR_GRAY2BGR)
    rgb = image if image.mode == "RGB" else image.convert("RGB")
    pixels = cv2.cvtColor(np.asarray(rgb.reduce(factor) if factor > 1 else rgb), cv2.COLOR_RGB2BGR)
    if pixels.max() < 64 and (deep := deep_colour(path, image)) is not None:
        return _to_8_bits(path, deep)
    return pixels


def _to_8_bits(path: Path, values: Array) -> Array:
    """Cameras put 10, 12 or 14 bits into a 16-bit file, and nothing but the values tells how many."""
    if values.min() < 0 or (top := int(values.max())) >> 16:
        raise InputError(f"{path} holds values beyond 16 bits. Save it with 8 or 16 bits.")
    widened = not (values % 257).any() or not (values % 4).any()  # from fewer bits, so it is truly dark
    bits = 16 if widened else next(bits for bits in (8, 10, 12, 14, 16) if not top >> bits)
    return (values >> (bits - 8)).astype(np.uint8)
