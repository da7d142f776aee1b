"""The layout of the referral page, in millimetres on A4."""

import io
import math
from collections.abc import Sequence
from pathlib import Path

import cv2
from fpdf import FPDF

from edgecervix.core.types import Mask
from edgecervix.exports.fonts import FAMILY, fonts_for
from edgecervix.exports.patient import Patient
from edgecervix.exports.stills import DISCLAIMER, CheckedExam, Outline, Still
from edgecervix.imaging.images import encode_jpeg, read_picture
from edgecervix.imaging.result import OUTLINE_BGR

_LEFT, _WIDTH = 15.0, 180.0
_GRID_TOP, _GRID_HEIGHT, _GAP = 55.0, 158.0, 2.0
_FINDING_TOP, _NOTES_TOP = 217.0, 264.0
_MOST_ON_A_PAGE = 64  # more would be too small to read, so they go on a further page
_PIXELS_PER_MM = 12  # 300 dpi
_MM_PER_POINT = 25.4 / 72
_BLACK, _GREY, _RED = (0, 0, 0), (90, 90, 90), (190, 0, 0)


class Referral:
    def __init__(self, exam: CheckedExam, patient: Patient, font: Path | None) -> None:
        self._exam, self._patient, self._font = exam, patient, font
        models = dict.fromkeys(f"{still.record.model} ({still.terms})" for still in exam.stills if still.record.found)
        self._legend = f"Green line: the cervix as outlined by the model {', '.join(models)}." if models else ""
        self._pdf = pdf = FPDF(format="A4")
        pdf.c_margin = 0
        pdf.set_auto_page_break(False)
        pdf.alias_nb_pages(None)  # or "{nb}" in a name would become a number
        pdf.set_title(f"Cervix examination {exam.name}")
        pdf.set_creator("edgecervix")

    def render(self) -> bytes:
        exam, patient = self._exam, self._patient
        phases = list(dict.fromkeys(still.phase for still in exam.stills))
        stills = sorted(exam.stills, key=lambda still: phases.index(still.phase))
        pages = math.ceil(len(stills) / _MOST_ON_A_PAGE)
        text = "".join([patient.id, patient.shown_name, patient.accession, exam.name, self._legend])
        with fonts_for(self._pdf, text, self._font):
            for page in range(pages):
                self._pdf.add_page()
                self._heading(f"Page {page + 1} of {pages}" if pages > 1 else "")
                self._grid(stills[page * _MOST_ON_A_PAGE : (page + 1) * _MOST_ON_A_PAGE])
                self._finding()
                self._notes()
            return bytes(self._pdf.output())

    def _heading(self, page: str) -> None:
        exam, patient = self._exam, self._patient
        self._text(_LEFT, 12, 150, "Cervix examination: pictures for referral", 16, "B")
        self._text(_LEFT + 158, 14, 22, page, 9)
        self._field(_LEFT, 23, 116, "Patient's name", patient.shown_name)
        self._field(_LEFT + 120, 23, 60, "Patient's id", patient.id)
        self._field(_LEFT, 35, 56, "Date, by the device's clock", f"{exam.started:%Y-%m-%d %H:%M}")
        self._field(_LEFT + 60, 35, 56, "Exam", exam.name)
        self._field(_LEFT + 120, 35, 60, "Accession number", patient.accession)
        warnings = dict.fromkeys(still.not_live for still in exam.stills if still.not_live)
        self._text(_LEFT, 48, _WIDTH, "; ".join(warnings), 11, "B", _RED)

    def _grid(self, stills: Sequence[Still]) -> None:
        points = 9 if len(stills) <= 9 else 7.5 if len(stills) <= 30 else 5.5
        line = 1.3 * points * _MM_PER_POINT
        aspect = max(width / height for width, height in (still.record.size_wh for still in stills))

        def tile_width(columns: int) -> float:
            height = (_GRID_HEIGHT + _GAP) / math.ceil(len(stills) / columns) - _GAP - 2 * line
            return min((_WIDTH + _GAP) / columns - _GAP, height * aspect)

        columns = max(range(1, len(stills) + 1), key=tile_width)
        width, pitch = tile_width(columns), (_WIDTH + _GAP) / columns
        for index, still in enumerate(stills):
            x = _LEFT + index % columns * pitch
            y = _GRID_TOP + index // columns * (width / aspect + 2 * line + _GAP)
            outline = still.outline()
            self._picture(still, outline, x, y, width / aspect)
            by_hand = f"outline {outline.origin} by hand" if outline and outline.origin != "automatic" else ""
            first = " · ".join(filter(None, [f"{still.number}", still.phase_name, f"{still.taken:%H:%M}"]))
            second = " · ".join(filter(None, [still.since_acid, by_hand]))
            below = y + width / aspect + 0.5
            self._text(x, below, pitch - _GAP, first, points, "B")
            self._text(x, below + line, pitch - _GAP, second, points)

    def _picture(self, still: Still, outline: Outline | None, x: float, y: float, height: float) -> None:
        full_width, full_height = still.record.size_wh
        mm = height / full_height  # to a pixel
        scale = min(1.0, mm * _PIXELS_PER_MM)
        size_wh = max(1, round(full_width * scale)), max(1, round(full_height * scale))
        pixels = cv2.resize(read_picture(still.image, size_wh).pixels, size_wh, interpolation=cv2.INTER_AREA)
        self._pdf.image(io.BytesIO(encode_jpeg(pixels, 92)), x, y, full_width * mm, height)
        if outline:
            self._outline(outline.mask, x, y, mm)

    def _outline(self, mask: Mask, x: float, y: float, mm: float) -> None:
        with self._pdf.local_context(draw_color=OUTLINE_BGR[::-1], line_width=0.2):
            for ring in cv2.findContours(mask.view("uint8"), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
                corners = (cv2.approxPolyDP(ring, 0.8, True)[:, 0] + 0.5) * mm + (x, y)
                self._pdf.polygon(corners.tolist())

    def _finding(self) -> None:
        self._text(_LEFT, _FINDING_TOP, _WIDTH, "Finding, by the nurse or doctor who examined", 10, "B")
        for y in range(11, 33, 7):
            self._rule(_LEFT, _FINDING_TOP + y, _WIDTH)
        for column, label in enumerate(["Examined by", "Signature", "Referred to"]):
            self._field(_LEFT + 61 * column, _FINDING_TOP + 34, 58, label, "")

    def _notes(self) -> None:
        pdf = self._pdf
        self._text(_LEFT, _NOTES_TOP, _WIDTH, DISCLAIMER, 10, "B")
        pdf.set_font(FAMILY, "", 7)
        pdf.set_text_color(_GREY)
        pdf.set_xy(_LEFT, _NOTES_TOP + 5)
        pdf.multi_cell(_WIDTH, 3.2, self._legend, align="L")

    def _field(self, x: float, y: float, width: float, label: str, value: str) -> None:
        self._text(x, y, width, label, 7, colour=_GREY)
        self._text(x, y + 3.6, width, value, 12)
        self._rule(x, y + 10, width)

    def _rule(self, x: float, y: float, width: float) -> None:
        with self._pdf.local_context(draw_color=(160, 160, 160), line_width=0.15):
            self._pdf.line(x, y, x + width, y)

    def _text(
        self,
        x: float,
        y: float,
        width: float,
        text: str,
        points: float,
        style: str = "",
        colour: tuple[int, int, int] = _BLACK,
    ) -> None:
        """One line, set smaller if it is too long. Nothing is cut off."""
        if not text:
            return
        pdf = self._pdf
        pdf.set_font(FAMILY, style, points)
        pdf.set_font_size(points * min(1.0, width / max(pdf.get_string_width(text), 1)))
        pdf.set_text_color(colour)
        pdf.set_xy(x, y)
        pdf.cell(width, 1.3 * points * _MM_PER_POINT, text)
