"""An exam as the PDF and DICOM both need it: checked, and with its captures put into words."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from edgecervix.core.errors import InputError
from edgecervix.core.types import Mask
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.data.readers.mask_files import read_mask
from edgecervix.formats.captures import EXAM_FILE, Capture, Exam, Phase, open_exam, record_path
from edgecervix.formats.provenance import UNRECORDED_TERMS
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


@dataclass(frozen=True)
class Still(Capture):
    edited: bool  # its mask, by a person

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
        """None where no cervix is outlined."""
        if self.mask is None or not (mask := read_mask(self.mask, (), read_header(self.image))).any():
            return None
        if not self.record.found:
            return Outline(mask, "drawn")
        return Outline(mask, "corrected" if self.edited else "automatic")


@dataclass(frozen=True)
class CheckedExam(Exam):
    started: datetime
    stills: list[Still]


def checked_exam(folder: Path) -> CheckedExam:
    """Raises InputError unless it has captures and each is whole: a referral must not lack one unnoticed."""
    exam = open_exam(folder)
    if not exam.captures:
        raise InputError(f"{folder} holds no captures, so there is nothing to export. Name another exam.")
    numbered: dict[int, Path] = {}
    for capture in exam.captures:
        capture.read()
        if (first := numbered.setdefault(capture.record.number, capture.image)) != capture.image:
            raise InputError(f"{first} and {capture.image} are both capture {capture.record.number}. Remove the copy.")
    edited = {sample.image.name for sample in open_dataset(folder).samples if sample.has_truth}
    stills = [Still(capture.image, capture.record, capture.image.name in edited) for capture in exam.captures]
    started = _moment(exam.record.started, folder / EXAM_FILE)
    return CheckedExam(exam.folder, exam.record, exam.captures, started, stills)


def _moment(text: str, file: Path) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError as error:
        raise InputError(f"{file} gives '{text}' as a time. Restore it from a backup.") from error
