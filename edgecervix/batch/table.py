"""`results.csv`."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

import cv2

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_text
from edgecervix.data.tables import format_table, read_table
from edgecervix.imaging.quality import Quality
from edgecervix.imaging.result import Result

RESULTS = "results.csv"
BOX, CROP_BOX = ("x0", "y0", "x1", "y1"), ("crop_x0", "crop_y0", "crop_x1", "crop_y1")
_FIRST = ("file", "mask", "found", "confidence", *BOX, "area_share", "width", "height", "error")
_ALWAYS = (*_FIRST, "expected_dice", "quality", "sharpness", "glare", "brightness", "hints", "mask_edited")
_WHERE_USED = (("crop", *CROP_BOX), ("frame", "seconds"), ("picture",))
_COLUMNS = (*_ALWAYS, *(column for group in _WHERE_USED for column in group))

Row = dict[str, str | int | float]


def measured(result: Result, look: Quality) -> Row:
    width, height = result.size_wh
    figures = {
        "confidence": result.confidence,
        "area_share": cv2.contourArea(result.outline) / (width * height) if result.found else 0.0,
        "expected_dice": result.expected_dice,
        "quality": look.score,
        "sharpness": look.sharpness,
        "glare": look.glare,
        "brightness": look.brightness,
    }
    return {
        "found": str(result.found).lower(),
        "width": width,
        "height": height,
        "hints": " ".join(look.hints),
        **dict(zip(BOX, result.box or (), strict=False)),
        **{name: round(float(value), 4) for name, value in figures.items() if value is not None},
    }


def format_results(rows: Iterable[Row]) -> str:
    rows = list(rows)
    columns = [*_ALWAYS, *(column for group in _WHERE_USED if any(group[0] in row for row in rows) for column in group)]
    return format_table([columns, *([row.get(column, "") for column in columns] for row in rows)])


def check_replaceable(path: Path) -> None:
    """Refuse a table that holds anything which `segment` would not write again."""
    header = next(csv.reader(io.StringIO(read_text(path).partition("\n")[0])), []) if path.exists() else []
    if header and (tuple(header[: len(_FIRST)]) != _FIRST or not set(header) <= set(_COLUMNS)):
        raise InputError(
            f"{path} was not written by segment, or has gained columns, and would be overwritten."
            " Rename it, or name another --out."
        )


def read_results(path: Path) -> list[Row]:
    rows = read_table(path, _COLUMNS) if path.exists() and path.stat().st_size else []
    # As text, a negative edge would be guarded like a formula.
    return [
        {name: int(cell) if name in CROP_BOX and cell[1:].isdigit() else cell for name, cell in row.items() if cell}
        for row in rows
    ]
