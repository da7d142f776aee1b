"""The stored form of an exam and its captures. docs/exams.md describes it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from uuid import UUID, uuid5

from edgecervix.core.choices import Choice
from edgecervix.core.errors import InputError
from edgecervix.core.files import read_bytes, sha256
from edgecervix.core.types import Size
from edgecervix.formats.stored import Stored, read_stored

EXAM_FILE = "exam.json"
IMAGE_SUFFIXES = ".jpg", ".png"
SourceKind = Literal["camera", "video", "demo"]

_VERSION_1_NAMESPACE = UUID("6f1d0c52-8a57-4b0e-9c3d-2e7b5a41f9d6")
_CODE_LETTERS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"  # Crockford's: a code gets copied onto paper


class Phase(Choice):
    BEFORE_ACID = "before_acid"
    ACETIC_ACID = "acetic_acid"
    GREEN_FILTER = "green_filter"
    IODINE = "iodine"


class ExamRecord(Stored):
    format_version: int = 2
    code: str
    started: str  # by the device's clock, which may be wrong
    # Version 1 has none of these.
    uid: UUID | None = None
    device_id: str | None = None
    software_version: str | None = None


class CaptureRecord(Stored):
    format_version: int = 2
    exam: str
    number: int
    time: str
    seconds_into_exam: float | None  # None after a power cut
    seconds_since_acid: float | None  # None before acid; with `acid_applied`, None means unknown
    source: SourceKind
    size_wh: Size
    image_sha256: str
    found: bool | None  # None where the engine had failed; there is no mask then
    confidence: float | None
    hints: list[str]
    mask_source: Literal["model-labelled"] = "model-labelled"
    model: str
    model_sha256: str
    backend: str
    precision: str
    # Version 1 has none of these.
    acid_applied: bool | None = None
    phase: Phase | None = None  # only as the nurse marked it
    expected_dice: float | None = None
    mask_digest: str | None = None  # tells the model's mask from a corrected one, even if an editor strips its mark
    model_terms: str | None = None
    device_id: str | None = None
    software_version: str | None = None


@dataclass(frozen=True)
class Capture:
    image: Path
    record: CaptureRecord

    @property
    def mask(self) -> Path | None:
        return path if (path := mask_path(self.image)).is_file() else None

    @property
    def phase(self) -> Phase | None:
        return self.record.phase

    @property
    def seconds_since_acid(self) -> float | None:
        return self.record.seconds_since_acid

    @property
    def acid_applied(self) -> bool:
        return bool(self.record.acid_applied) or self.seconds_since_acid is not None

    def read(self) -> bytes:
        """The picture's file. Raises InputError if it is no longer what was captured."""
        data = read_bytes(self.image)
        if sha256(data) != self.record.image_sha256:
            raise InputError(f"{self.image} has changed since it was captured. Restore it from a backup, or remove it.")
        return data


@dataclass(frozen=True)
class Exam:
    folder: Path
    record: ExamRecord
    captures: tuple[Capture, ...]  # whole and not discarded, in the order taken

    @property
    def code(self) -> str:
        """As the page showed it. In version 1, every device has an E0001."""
        return self.record.code

    @property
    def uid(self) -> UUID:
        """No other exam has it, on any device. It stays the same when the folder is copied or renamed."""
        # A version 1 exam's start is not enough: devices without a clock all start at the same time.
        first = self.captures[0].record.image_sha256 if self.captures else ""
        return self.record.uid or uuid5(_VERSION_1_NAMESPACE, f"{self.code} {self.record.started} {first}")

    @property
    def name(self) -> str:
        """The code in a form that other devices do not share, such as E0007-K3F9Q2, fit to name a file."""
        number = self.code.partition("-")[0]
        return full_code(number if number.isalnum() else "E", self.uid)

    @property
    def case(self) -> str:
        return self.name.casefold()


def full_code(number: str, uid: UUID) -> str:
    return f"{number}-{''.join(_CODE_LETTERS[byte % 32] for byte in uid.bytes[:6])}"


def record_path(image: Path) -> Path:
    return image.parent.parent / "records" / f"{image.stem}.json"


def mask_path(image: Path) -> Path:
    return image.parent.parent / "masks" / f"{image.stem}.png"


def read_capture(path: Path) -> CaptureRecord:
    return read_stored(CaptureRecord, path, "Restore it from a backup, or remove it.")


def is_exam(folder: Path) -> bool:
    return (folder / EXAM_FILE).is_file()


def open_exam(folder: Path) -> Exam:
    """An exam of any version. Raises InputError if it is none, or holds a damaged record or another exam's."""
    if not is_exam(folder):
        inside = next(folder.glob(f"*/{EXAM_FILE}"), None)
        example = f", such as {inside.parent}" if inside else ""
        raise InputError(f"{folder} is not an exam: it holds no {EXAM_FILE}. Name one exam's folder{example}.")
    record = read_stored(ExamRecord, folder / EXAM_FILE, "Restore it from a backup.")
    captures = read_captures(folder)
    if stray := next((capture for capture in captures if capture.record.exam != record.code), None):
        raise InputError(
            f"{stray.image} was taken in exam {stray.record.exam}, but lies in {record.code}."
            " Move it back, with its mask and record."
        )
    return Exam(folder, record, captures)


def read_captures(folder: Path) -> tuple[Capture, ...]:
    """A picture without a record was cut short, and a record without a picture is of one that somebody removed."""
    images = (image for suffix in IMAGE_SUFFIXES for image in folder.glob(f"images/[!.]*{suffix}"))
    whole = (Capture(image, read_capture(record_path(image))) for image in images if record_path(image).is_file())
    return tuple(sorted(whole, key=lambda capture: capture.record.number))
