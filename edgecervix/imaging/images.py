"""Decoding and encoding pictures. A damaged file is an error, never a picture."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from PIL import Image as Pillow

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_bytes
from edgecervix.core.types import Array, Image, Mask, Size

MAX_PIXELS = 120_000_000
MAX_IMAGE_BYTES = 512 << 20
_HEIC = {".heic", ".heif"}
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", *_HEIC}
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF")
_ORIENTATION_TAG = 0x0112
# Many sound USB cameras leave a few bytes of padding before a marker.
_PADDING = re.compile(r"\b[1-8] extraneous bytes")
# The size is judged here, with an error.
warnings.filterwarnings("ignore", category=Pillow.DecompressionBombWarning)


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
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def upright(array: Array, orientation: int) -> Array:
    if orientation > 4:
        array = array.swapaxes(0, 1)
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(array[::rows, ::columns])


def decode_jpeg(data: bytes, at_least_wh: Size | None = None) -> Picture:
    """Decode at a half, a quarter or an eighth where that leaves `at_least_wh`. Raises ValueError on damage."""
    height, width, _, _ = simplejpeg.decode_jpeg_header(data, strict=False)
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width}×{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    least_width, least_height = at_least_wh or (width, height)
    factor = next((f for f in (8, 4, 2) if width // f >= least_width and height // f >= least_height), 1)
    reduced = {"min_width": -(-width // factor), "min_height": -(-height // factor)}
    try:
        pixels = simplejpeg.decode_jpeg(data, "BGR", strict=True, **reduced)
    except ValueError as error:
        if not _PADDING.search(str(error)) or not data.rstrip(b"\0").endswith(b"\xff\xd9"):
            raise
        pixels = simplejpeg.decode_jpeg(data, "BGR", strict=False, **reduced)
    return Picture(pixels, (width, height), (lambda wh: decode_jpeg(data, wh).pixels) if factor > 1 else None)


def encode_jpeg(image: Image, quality: int = 85) -> bytes:
    return simplejpeg.encode_jpeg(np.ascontiguousarray(image), quality, "BGR", "420", fastdct=True)


def encode_png(image: Array) -> bytes:
    return cv2.imencode(".png", image)[1].tobytes()


def encode_mask(mask: Mask) -> bytes:
    """A grey PNG of 0 and 255."""
    return encode_png(np.negative(mask.view(np.uint8)))  # 1 wraps around to 255


@contextmanager
def open_image(path: Path) -> Iterator[tuple[Pillow.Image, Header]]:
    """Open a picture lazily. Whatever its decoder raises inside the block becomes an error that names the file."""
    if path.suffix.lower() in _HEIC:
        raise InputError(f"{path} is HEIC, which is not read. Convert it to JPEG or PNG.")
    too_large = f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down."
    try:
        if not 0 < path.stat().st_size <= MAX_IMAGE_BYTES:
            raise InputError(f"{path} is empty or over the limit of {MAX_IMAGE_BYTES >> 20} MB. Replace or remove it.")
        with path.open("rb") as file:
            image = Pillow.open(file, formats=_FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise InputError(too_large)
            # Pillow turns a TIFF upright by itself.
            orientation = 1 if image.format == "TIFF" else image.getexif().get(_ORIENTATION_TAG, 1)
            orientation = orientation if orientation in range(1, 9) else 1
            yield image, Header(image.size[::-1] if orientation > 4 else image.size, orientation)
    except InputError:
        raise
    except Pillow.DecompressionBombError as error:
        raise InputError(too_large) from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except Pillow.UnidentifiedImageError as error:
        raise InputError(f"{path} is not a JPEG, PNG, WebP, TIFF or BMP picture. Replace or remove it.") from error
    except Exception as error:  # the decoders raise many kinds
        raise InputError(f"{path} is damaged or cut off ({error}). Replace or remove it.") from error


def read_header(path: Path) -> Header:
    with open_image(path) as (_, header):
        return header


def read_picture(path: Path, at_least_wh: Size | None = None) -> Picture:
    with open_image(path) as (image, header):
        if image.format in ("JPEG", "MPO") and image.mode != "CMYK":
            stored_least = at_least_wh[::-1] if at_least_wh and header.orientation > 4 else at_least_wh
            pixels = decode_jpeg(read_bytes(path), stored_least).pixels
        else:
            pixels = _to_bgr(path, image)
    reduced = size_of(pixels) != header.stored_wh
    finer = (lambda wh: read_picture(path, wh).pixels) if reduced else None
    return Picture(upright(pixels, header.orientation), header.size_wh, finer)


def read_image(path: Path) -> Image:
    return read_picture(path).pixels


def _to_bgr(path: Path, image: Pillow.Image) -> Image:
    if image.mode == "F":
        raise InputError(f"{path} holds floating-point pixels of unknown range. Save it with 8 or 16 bits.")
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey at 255
        return cv2.cvtColor((np.asarray(image) >> 8).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    return cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2BGR)
