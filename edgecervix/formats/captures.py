"""The stored form of an exam and its captures."""

from pathlib import Path
from typing import Literal

from edgecervix.core.types import Size
from edgecervix.formats.stored import Stored, read_stored

EXAM_FILE = "exam.json"
SourceKind = Literal["camera", "video", "demo"]


class ExamRecord(Stored):
    code: str
    started: str  # by the device's clock, which may be wrong


class CaptureRecord(Stored):
    exam: str
    number: int
    time: str
    seconds_into_exam: float
    seconds_since_acid: float | None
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


def record_path(image: Path) -> Path:
    return image.parent.parent / "records" / f"{image.stem}.json"


def mask_path(image: Path) -> Path:
    return image.parent.parent / "masks" / f"{image.stem}.png"


def read_capture(path: Path) -> CaptureRecord:
    return read_stored(CaptureRecord, path, "Restore it from a backup, or remove it.")
