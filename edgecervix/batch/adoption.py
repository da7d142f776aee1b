"""Which files of a table's row are still the model's, where no journal says so."""

from pathlib import Path

import cv2
import numpy as np

from edgecervix.batch.sources import STATE
from edgecervix.batch.table import BOX, Row
from edgecervix.core.errors import InputError
from edgecervix.core.files import read_bytes, sha256, write_file
from edgecervix.core.types import Array
from edgecervix.formats.provenance import read_mark
from edgecervix.imaging.images import open_image, size_of
from edgecervix.imaging.overlap import box_of

_DRAWING_PIXELS = 0.25  # by which a drawn mask's edge may miss its outline, on average


def adopt(out: Path, row: Row) -> dict[str, str]:
    """The digest of each file that may be replaced, and an empty one for a mask that a person has edited."""
    files = {}
    for column in ("mask", "crop", "picture"):
        path = out / (file := str(row.get(column, "")))
        if path.is_file() and out.resolve() in path.resolve().parents:
            files[file] = sha256(read_bytes(path)) if column != "mask" or _is_untouched(out, file, row) else ""
    return files


def _is_untouched(out: Path, file: str, row: Row) -> bool:
    try:
        with open_image(out / file) as (image, _):
            pixels, mark, as_written = np.asarray(image.convert("L")), read_mark(image), image.mode == "L"
        if mark:
            return mark.holds_for(pixels > 127)
        if not (as_written and _fits(pixels, row)):
            return False
    except (InputError, KeyError, ValueError):
        return False
    # Version 0.1 marked no mask, and a correction may be too small to show in its row.
    write_file(out / STATE / "earlier" / file, read_bytes(out / file))
    return True


def _fits(pixels: Array, row: Row) -> bool:
    """Whether it is one solid region, with the row's box and area."""
    box = tuple(int(row[edge]) for edge in BOX) if BOX[0] in row else None
    mask = pixels == 255
    if size_of(pixels) != (int(row["width"]), int(row["height"])) or box_of(mask) != box or pixels[~mask].any():
        return False
    rings = cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    slack = sum(_DRAWING_PIXELS * cv2.arcLength(ring, True) for ring in rings) + 1e-4 * pixels.size
    return len(rings) <= 1 and abs(sum(map(cv2.contourArea, rings)) - float(row["area_share"]) * pixels.size) <= slack
