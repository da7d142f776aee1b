"""The mark by which a mask file says that a model made it.

The mark holds a digest of the region. Saving the file again leaves it valid, and editing the region voids it.
"""

import json
import struct
import zlib

import numpy as np
from PIL import Image as Pillow
from pydantic import ValidationError

from edgecervix.core.files import sha256
from edgecervix.core.types import Mask, Size
from edgecervix.formats.model import ModelInfo
from edgecervix.formats.stored import Record
from edgecervix.imaging.images import size_of
from edgecervix.imaging.png import chunk, encode_mask

# Most models descend from the starter, so its terms are the safe guess.
UNRECORDED_TERMS = "terms not recorded, so taken to be for research and evaluation only"
MARK_PREFIX = b"edgecervix model-labelled "
PNG_HEADER_BYTES = 33
_D50 = struct.pack(">3I", 0xF6D6, 0x10000, 0xD32D)


class Maker(Record):
    """The model that made a label. Whatever is trained on that label inherits its terms."""

    name: str
    sha256: str
    terms: str

    @classmethod
    def of(cls, model: ModelInfo) -> "Maker":
        return cls(name=model.name, sha256=model.sha256, terms=model.terms)


UNKNOWN_MAKER = Maker(name="an unrecorded model", sha256="", terms=UNRECORDED_TERMS)


class Mark(Record):
    model: Maker
    size_wh: Size
    region_sha256: str

    def holds_for(self, mask: Mask) -> bool:
        """False once the region has been edited. Scaling a mask is no correction."""
        return size_of(mask) != self.size_wh or mask_digest(mask) == self.region_sha256


def mask_digest(mask: Mask) -> str:
    """Of the region alone, so that it is the same however the file is encoded."""
    return sha256(struct.pack(">2I", *size_of(mask)) + np.packbits(mask).tobytes())


def encode_model_mask(mask: Mask, maker: Maker) -> bytes:
    """A grey PNG of 0 and 255, with the mark."""
    text = record_text(MARK_PREFIX, Mark(model=maker, size_wh=size_of(mask), region_sha256=mask_digest(mask)))
    # Some editors keep a file's comment and others only its colour profile, so both carry the mark.
    png = _with_png_chunk(encode_mask(mask), b"iCCP", b"Grey\0\0" + zlib.compress(_grey_profile(text)))
    return with_png_comment(png, text)


def read_mark(file: Pillow.Image) -> Mark | None:
    for key in ("Comment", "comment", "icc_profile"):
        value = file.info.get(key) or b""
        if (start := (data := value.encode() if isinstance(value, str) else value).find(MARK_PREFIX)) >= 0:
            try:
                return Mark.model_validate_json(data[start + len(MARK_PREFIX) :].partition(b"\0")[0])
            except ValidationError:
                continue
    return None


def record_text(prefix: bytes, record: Record) -> bytes:
    """ASCII, which every kind of comment can hold."""
    return prefix + json.dumps(record.model_dump(mode="json"), separators=(",", ":")).encode()


def with_png_comment(png: bytes, text: bytes) -> bytes:
    return _with_png_chunk(png, b"tEXt", b"Comment\0" + text)


def _with_png_chunk(png: bytes, kind: bytes, body: bytes) -> bytes:
    return png[:PNG_HEADER_BYTES] + chunk(kind, body) + png[PNG_HEADER_BYTES:]


def _grey_profile(notice: bytes) -> bytes:
    """The smallest ICC version 2 profile for grey with a gamma of 2.2, with `notice` as its copyright text."""
    name = b"Grey, gamma 2.2\0"
    tags = {
        b"desc": b"desc" + struct.pack(">2I", 0, len(name)) + name + bytes(78),
        b"wtpt": b"XYZ " + bytes(4) + _D50,
        b"kTRC": b"curv" + struct.pack(">2IH", 0, 1, 0x0233),
        b"cprt": b"text" + bytes(4) + notice + b"\0",
    }
    table, body, start = struct.pack(">I", len(tags)), b"", 128 + 4 + 12 * len(tags)
    for signature, content in tags.items():
        table += signature + struct.pack(">2I", start + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    header = struct.pack(">I4xI12s12x4s28x12s48x", start + len(body), 0x02100000, b"mntrGRAYXYZ ", b"acsp", _D50)
    return header + table + body
