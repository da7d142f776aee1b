"""HEIC, which iPhones save by default, through a library that only decodes."""

import re
from pathlib import Path
from typing import BinaryIO

from PIL import Image as Pillow

from edgecervix.core.errors import needs_extra

_HEADER_BYTES = 1 << 20
_ITEM = re.compile(rb"\0\0(..)infe([\x02\x03])", re.DOTALL)


def is_heic(head: bytes) -> bool:
    return head[4:8] == b"ftyp" and head[8:10] in (b"he", b"mi", b"ms")


def open_heic(path: Path, file: BinaryIO) -> Pillow.Image:
    """Already upright."""
    with needs_extra("pictures", f"{path} is HEIC, and reading it"):
        from pi_heif import HeifImageFile

    # pi-heif 1.4 ends the whole process on an item whose type is not UTF-8.
    header = file.read(_HEADER_BYTES)
    for item in _ITEM.finditer(header):
        start, end = item.start() + (16 if item[2] == b"\x02" else 18), item.start() + int.from_bytes(item[1], "big")
        if not header[start : start + 4].isascii():
            raise ValueError("its list of items is unreadable")
        header[start:end].decode()
    file.seek(0)
    return HeifImageFile(file)
