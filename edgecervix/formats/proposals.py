"""How a model's outline stays known as the model's through a labelling tool.

Tools drop fields that they do not know, round coordinates and rename files. They keep a polygon's vertices and a
picture's bytes. So the vertices carry their own checksum, and the picture carries a tag in a comment.
"""

import struct
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw
from pydantic import ValidationError

from edgecervix.core.types import Array, Mask, Size
from edgecervix.formats.provenance import PNG_HEADER_BYTES, Maker, record_text, with_png_comment
from edgecervix.formats.stored import Record

VERTICES = 25
_PREFIX = b"edgecervix picture "
_OFFSET = 0.25  # from the whole number, which both rounding and truncating then give
_CHECKSUM = 0xCE7  # what the vertices' hashes add up to, in as many bits as _MODULUS has
_MODULUS = 1 << 24
_FREE = 7  # vertices on each side of the search: 4**14 choices hold about 16 that fit
_STRAY_SHARE = 0.1  # pixels that may differ, for each pixel of the outline's length
_MOST_COMMENT_BYTES = 0xFFFF - 2

Points = tuple[tuple[float, float], ...]


class Tag(Record):
    """What a picture that was written for labelling says of itself."""

    name: str  # before any tool renamed it
    case: str | None = None
    phase: str | None = None
    model: Maker | None = None
    points: Points = ()  # the model's outline; none if it found nothing

    def covers(self, mask: Mask) -> bool:
        """Whether a mask is this outline, as some tool fills it. A person's mask may lie within a pixel of it."""
        if not self.points:
            return not mask.any()
        most = _STRAY_SHARE * cv2.arcLength(np.array(self.points, np.float32), True)
        return any(np.count_nonzero(filled != mask) <= most for filled in _fillings(self.points, mask.shape))


def _fillings(points: Points, shape: tuple[int, ...]) -> Iterator[Mask]:
    """As COCO's library fills a polygon for CVAT, Pillow for LabelMe, and OpenCV for most scripts."""
    from pycocotools import mask as coco

    yield coco.decode(coco.frPyObjects([np.ravel(points).tolist()], *shape))[..., 0] > 0
    canvas = Pillow.new("1", (shape[1], shape[0]))
    ImageDraw.Draw(canvas).polygon(points, fill=1, outline=1)
    yield np.asarray(canvas)
    yield cv2.fillPoly(np.zeros(shape, np.uint8), [np.array(points, np.int32)], (1,)).view(bool)


def with_tag(picture: bytes, tag: Tag) -> bytes:
    """A JPEG or PNG file with the tag as its first comment, and its pixels untouched."""
    text = record_text(_PREFIX, tag)
    if picture.startswith(b"\x89PNG"):
        return with_png_comment(picture, text)
    at = 4 + int.from_bytes(picture[4:6], "big")  # JFIF's or EXIF's segment must stay first
    return picture[:at] + b"\xff\xfe" + struct.pack(">H", len(text) + 2) + text + picture[at:]


def first_comment(picture: Path) -> bytes:
    """What lies where `with_tag` and `encode_model_mask` write. A bad file is left for its decoder to refuse."""
    try:
        if not picture.stat().st_size:  # as of a pipe, which would never open
            return b""
        with picture.open("rb") as file:
            head = file.read(6)
            if head.startswith(b"\x89PNG"):
                file.seek(PNG_HEADER_BYTES)
                length, kind = struct.unpack(">I12s", file.read(16))
                return file.read(min(length - 8, _MOST_COMMENT_BYTES)) if kind == b"tEXtComment\0" else b""
            file.seek(4 + int.from_bytes(head[4:], "big"))
            kind, length = struct.unpack(">2sH", file.read(4))
            return file.read(max(0, length - 2)) if kind == b"\xff\xfe" else b""
    except (OSError, ValueError, struct.error):
        return b""


def read_tag(comment: bytes) -> Tag | None:
    try:
        return Tag.model_validate_json(comment.removeprefix(_PREFIX)) if comment.startswith(_PREFIX) else None
    except ValidationError:
        return None


def sealed(vertices: Array, size_wh: Size) -> Points:
    """Move each vertex to one of the four whole pixels around it, so that together they have the checksum."""
    low = np.floor(vertices).clip(0, np.subtract(size_wh, 2)).astype(np.int64)
    options = low[:, None] + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    costs = np.square(options - vertices[:, None]).sum(2)
    hashes, everyone = _hashes(options), np.arange(len(vertices))
    choices = np.indices([4] * _FREE).reshape(_FREE, -1).T
    for start in everyone:
        chosen = costs.argmin(1)
        left, right, fixed = np.split(np.roll(everyone, start), [_FREE, 2 * _FREE])
        wanted = (_CHECKSUM - hashes[fixed, chosen[fixed]].sum() - hashes[right, choices].sum(1)) % _MODULUS
        _, lefts, rights = np.intersect1d(hashes[left, choices].sum(1) % _MODULUS, wanted, return_indices=True)
        for fit in np.argsort(costs[left, choices[lefts]].sum(1) + costs[right, choices[rights]].sum(1)):
            chosen[left], chosen[right] = choices[lefts[fit]], choices[rights[fit]]
            if is_sealed(points := options[everyone, chosen] + _OFFSET):
                return tuple((x, y) for x, y in points.tolist())
    # Only a speck, whose vertices fall on one another, has no solution. Its picture's tag still knows it.
    return tuple((x, y) for x, y in (low + _OFFSET).tolist())


def is_sealed(points: Array) -> bool:
    """Whether these are vertices from `sealed`, in any order, and perhaps rounded or with the first one repeated."""
    if len(points) not in (VERTICES, VERTICES + 1) or not (np.abs(points) < 1e6).all():
        return False
    pixels = np.rint(points - _OFFSET / 2).astype(np.int64)
    closed = len(pixels) == VERTICES or (pixels[0] == pixels[-1]).all()
    return bool(closed and _hashes(pixels[:VERTICES]).sum() % _MODULUS == _CHECKSUM)


def _hashes(pixels: Array) -> Array:
    """SplitMix64's finaliser, of x and y side by side. Stored labels depend on it, so it never changes."""
    value = (pixels[..., 0] << 32 | pixels[..., 1]).astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        value = (value ^ value >> np.uint64(shift)) * np.uint64(factor)
    return (value >> np.uint64(40)).astype(np.int64)
