"""An exam as the PDF and DICOM both need it: checked, and with its captures put into words."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from edgecervix.core.errors import InputError
from edgecervix.core.types import Mask
from edgecervix.data.readers.mask_files import read_mask
from edgecervix.formats.captures import EXAM_FILE, Capture, Exam, Phase, open_exam, record_path
from edgecervix.formats.provenance import UNRECORDED_TERMS, mask_digest
from edgecervix.imaging.images import read_header

DISCLAIMER = "The software only finds the region of the cervix. It diagnoses nothing."
_PHASES = {
    Phase.BEFORE_ACID: "Before acid",
    Phase.ACETIC_ACID: "Acetic acid",
    Phase.GREEN_FILTER: "Green filter",
    Phase.IODINE: "Iodine",
}
_NOT_LIVE = {"video": "NOT LIVE: taken from a video file", "demo": "NOT A PATIENT: taken from the demo"}


@dataclass(frozen=True)
class Outline:
    mask: Mask
    origin: Literal["automatic", "corrected", "drawn"]  # the last two by a person


class Still(Capture):
    @property
    def number(self) -> int:
        return self.record.number

    @property
    def taken(self) -> datetime:
        return _moment(self.record.time, record_path(self.image))

    @property
    def phase_name(self) -> str:
        """Empty where the nurse marked none."""
        return _PHASES[self.phase] if self.phase else ""

    @property
    def since_acid(self) -> str:
        if self.seconds_since_acid is None:
            return "time since acid unknown" if self.acid_applied else ""
        minutes, seconds = divmod(int(self.seconds_since_acid), 60)
        return f"{minutes} min {seconds} s after acid" if minutes else f"{seconds} s after acid"

    @property
    def not_live(self) -> str:
        return _NOT_LIVE.get(self.record.source, "")

    @property
    def terms(self) -> str:
        return self.record.model_terms or UNRECORDED_TERMS

    def outline(self) -> Outline | None:
        """None where no cervix is outlined. Version 1 has no digest, so a correction there cannot be told."""
        if self.mask is None or not (mask := read_mask(self.mask, (), read_header(self.image))).any():
            return None
        if not self.record.found:
            return Outline(mask, "drawn")
        return Outline(mask, "automatic" if self.record.mask_digest in (None, mask_digest(mask)) else "corrected")


@dataclass(frozen=True)
class CheckedExam(Exam):
    started: datetime
    stills: list[Still]


def checked_exam(folder: Path) -> CheckedExam:
    """Raises InputError unless it has captures and each is whole: a referral must not lack one unnoticed."""
    exam = open_exam(folder)
    if not exam.captures:
        raise InputError(f"{folder} holds no captures, so there is nothing to export. Name another exam.")
    stills = [Still(capture.image, capture.record) for capture in exam.captures]
    numbered: dict[int, Still] = {}
    for still in stills:
        still.read()
        if (first := numbered.setdefault(still.number, still)) is not still:
            raise InputError(f"{first.image} and {still.image} are both capture {still.number}. Remove the copy.")
    started = _moment(exam.record.started, folder / EXAM_FILE)
    return CheckedExam(exam.folder, exam.record, exam.captures, started, stills)


def _moment(text: str, file: Path) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError as error:
        raise InputError(f"{file} gives '{text}' as a time. Restore it from a backup.") from error
