"""Contact sheets: every image, with its label drawn, its path, and what kind of label it has."""

import os
import shutil
import subprocess
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from edgecervix.core.parallel import in_order
from edgecervix.data.dataset import Sample
from edgecervix.imaging.images import encode_jpeg, encode_png
from edgecervix.reports.pictures import thumbnail

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

_TILE, _COLUMNS, _TILES_A_SHEET = 200, 8, 160
_MARGIN, _LINE, _FONT_SIZE = 4, 16, 12
_PAPER, _INK, _WARNING = (30, 30, 30), (230, 230, 230), (255, 190, 60)
_USUAL_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf", "msyh.ttc", "Nirmala.ttf")


def sheet_paths(first: Path, images: int) -> list[Path]:
    """`sheet.jpg`, `sheet-2.jpg` and so on."""
    sheets = -(-images // _TILES_A_SHEET)
    return [first if n == 1 else first.with_stem(f"{first.stem}-{n}") for n in range(1, sheets + 1)]


def contact_sheets(samples: Sequence[Sample], first: Path) -> Iterator[tuple[Path, bytes]]:
    names, paths = captions(samples), sheet_paths(first, len(samples))
    for number, path in enumerate(paths):
        start, end = number * _TILES_A_SHEET, min(len(samples), (number + 1) * _TILES_A_SHEET)
        title = f"Sheet {number + 1} of {len(paths)}: images {start + 1} to {end} of {len(samples)}"
        sheet = np.asarray(_sheet(samples[start:end], names[start:end], title))[..., ::-1]
        yield path, encode_png(sheet) if path.suffix.lower() == ".png" else encode_jpeg(sheet, 90)


def captions(samples: Sequence[Sample]) -> list[str]:
    """Each image's path, less the folders that all share."""
    paths = [sample.image.absolute() for sample in samples]
    common = os.path.commonpath([path.parent for path in paths]) if paths else ""
    return [unicodedata.normalize("NFC", path.relative_to(common).as_posix()) for path in paths]


def label_words(sample: Sample) -> str:
    if (mask := sample.mask()) is not None:
        kind = "mask" if mask.any() else "empty mask: no cervix"
    else:
        kind = "box" if sample.labelled else "no label"
    return f"{kind}, model-labelled" if sample.model_labelled else kind


def _sheet(samples: Sequence[Sample], names: Sequence[str], title: str) -> Pillow.Image:
    side = _TILE - 2 * _MARGIN
    tiles = list(in_order(lambda sample: (thumbnail(sample, side), label_words(sample)), samples))
    texts = [_wrapped(name, side) for name in names]
    tallest = max(len(picture) for picture, _ in tiles)
    cell = tallest + _LINE * (1 + max(map(len, texts))) + 3 * _MARGIN
    size_wh = max(2, min(len(tiles), _COLUMNS)) * _TILE, 2 * _LINE + -(-len(tiles) // _COLUMNS) * cell
    sheet = Pillow.new("RGB", size_wh, _PAPER)
    pen, plain = ImageDraw.Draw(sheet), _usual_font()
    pen.text((_MARGIN, _LINE // 2), title, _INK, plain)
    for number, ((picture, words), lines) in enumerate(zip(tiles, texts, strict=True)):
        x, y = number % _COLUMNS * _TILE + _MARGIN, 2 * _LINE + number // _COLUMNS * cell + tallest
        sheet.paste(Pillow.fromarray(picture[..., ::-1]), (x, y - len(picture)))
        for row, line in enumerate(lines):
            _write(pen, line, x, y + (row + 1) * _LINE - 2)
        pen.text((x, y + 2 + len(lines) * _LINE), words, _INK if words in ("mask", "box") else _WARNING, plain)
    return sheet


def _wrapped(name: str, width: int) -> list[str]:
    """The whole name. A letter that no installed font has is written as its code, so that names stay apart."""
    lines, taken = [""], 0.0
    for letter in name:
        shown = letter if (font := _font_for(letter)) else letter.encode("unicode_escape").decode()
        length = 0.0 if font and unicodedata.combining(letter) else (font or _usual_font()).getlength(shown)
        if taken + length > width:
            lines, taken = [*lines, ""], 0.0
        lines[-1] += shown
        taken += length
    return lines


def _write(pen: ImageDraw.ImageDraw, line: str, x: float, baseline: int) -> None:
    for font, letters in groupby(line, _font_for):
        pen.text((x, baseline), run := "".join(letters), _INK, font, anchor="ls")
        x += pen.textlength(run, font)


@lru_cache(maxsize=4096)
def _font_for(letter: str) -> Font | None:
    if not letter.isprintable():
        return None
    if letter.isascii():
        return _usual_font()
    return next((_installed(name) for name in _font_names(letter) if _has(name, letter)), None)


def _font_names(letter: str) -> Iterator[str]:
    yield from _USUAL_FONTS
    if shutil.which("fc-match"):
        command = ["fc-match", "--format=%{file}", f"sans:charset={ord(letter):x}"]
        yield os.fsdecode(subprocess.run(command, capture_output=True, check=False).stdout)


def _has(name: str, letter: str) -> bool:
    """A font draws one and the same box for every letter that it lacks."""
    font = _installed(name, ImageFont.Layout.BASIC)
    return font is not None and bytes(font.getmask(letter)) != bytes(font.getmask("\U0010ffff"))


@cache
def _usual_font() -> Font:
    return next(filter(None, map(_installed, _USUAL_FONTS)), None) or ImageFont.load_default(_FONT_SIZE)


@cache
def _installed(name: str, layout: ImageFont.Layout | None = None) -> Font | None:
    with suppress(OSError):
        return ImageFont.truetype(name, _FONT_SIZE, layout_engine=layout)
    return None
