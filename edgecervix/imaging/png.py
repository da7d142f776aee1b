"""A mask as a PNG file. OpenCV takes twice as long to encode a photograph's mask as to decode the photograph."""

import struct

import numpy as np
from zlib_ng import zlib_ng

from edgecervix.core.types import Mask

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_BAND_ROWS = 64  # so that a band stays in the CPU's cache
_LEVEL = 2  # as quick as 1 on long runs, and a fifth of the size


def chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib_ng.crc32(kind + body))


def encode_mask(mask: Mask) -> bytes:
    """A grey PNG of 0 and 255."""
    (height, width), deflater, parts = mask.shape, zlib_ng.compressobj(_LEVEL), []
    band = np.zeros((_BAND_ROWS, 1 + width), np.uint8)  # each row starts with its filter: none
    for top in range(0, height, _BAND_ROWS):
        rows = mask[top : top + _BAND_ROWS].view(np.uint8)
        np.negative(rows, out=band[: len(rows), 1:])  # 1 wraps around to 255
        parts.append(deflater.compress(band[: len(rows)].data))
    header, pixels = struct.pack(">2I5B", width, height, 8, 0, 0, 0, 0), b"".join([*parts, deflater.flush()])
    return _SIGNATURE + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
