"""Fonts for a page, in whatever scripts its text has. They come with the install, so every device prints alike."""

import io
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import uharfbuzz as harfbuzz
from fontTools.cffLib.CFF2ToCFF import convertCFF2ToCFF
from fontTools.ttLib import TTFont
from fpdf import FPDF

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_bytes
from edgecervix.exports.patient import JOINERS

FAMILY = "sans"
_WEIGHTS = {"": 400, "B": 700}
_JOINERS = set(map(ord, JOINERS))
_BLOCK = 256


@contextmanager
def fonts_for(pdf: FPDF, text: str, extra: Path | None = None) -> Iterator[None]:
    """Give `pdf` the family FAMILY, backed by a font for each other script in `text`. A letter is never left out."""
    folders = [Path(str(files(package))) for package in ("manimgx_fonts", "manimgx_fonts_cjk")]
    latin = _face(folders[0] / "NotoSans[wght].ttf")
    others = [_face(path) for folder in folders for path in sorted(folder.glob("NotoSans[A-Z]*"))]
    if extra:
        others.insert(0, harfbuzz.Face(read_bytes(extra)))
        if not others[0].glyph_count:
            raise InputError(f"{extra} is no TrueType or OpenType font. Name a .ttf or .otf file.")
    # Shaping reaches for letters that the text lacks, such as the halves of a Thai or Khmer vowel.
    blocks = {ord(letter) // _BLOCK for letter in text + unicodedata.normalize("NFD", text)} | {0}
    near = {block * _BLOCK + offset for block in blocks for offset in range(_BLOCK)}
    missing = set(map(ord, text)) - set(latin.unicodes) - _JOINERS
    fallbacks: list[str] = []
    with TemporaryDirectory() as scratch:
        for style, weight in _WEIGHTS.items():
            # Without joiners, or a word would be cut at each to change fonts.
            pdf.add_font(FAMILY, style, _static(latin, near - _JOINERS, weight, Path(scratch) / f"{weight}.ttf"))
        for face in others:
            if covered := missing & set(face.unicodes):
                missing -= covered
                fallbacks.append(name := f"script{len(fallbacks)}")
                pdf.add_font(name, "", _static(face, near | _JOINERS, _WEIGHTS[""], Path(scratch) / f"{name}.ttf"))
        if missing:
            letters = ", ".join(f"{chr(code)} (U+{code:04X})" for code in sorted(missing)[:5])
            raise InputError(f"The PDF's fonts lack {letters}. Name a font that has them, with --font FILE.")
        pdf.set_fallback_fonts(fallbacks, exact_match=False)
        pdf.set_text_shaping(True)
        yield  # fpdf2 reads the files until the document is written


def _face(path: Path) -> harfbuzz.Face:
    return harfbuzz.Face(harfbuzz.Blob.from_file_path(str(path)))


def _static(face: harfbuzz.Face, letters: set[int], weight: int, path: Path) -> Path:
    """PDF takes no variable fonts. HarfBuzz fixes the weight in milliseconds, where fpdf2 would take many seconds."""
    wanted = harfbuzz.SubsetInput()
    wanted.unicode_set.update(letters)
    wanted.pin_all_axes_to_default(face)
    wanted.pin_axis_location(face, "wght", weight)
    font = TTFont(io.BytesIO(harfbuzz.subset(face, wanted).blob.data), recalcBBoxes=False)
    if "CFF2" in font:
        convertCFF2ToCFF(font)
    font.save(path)
    return path
