"""One exam while it can still change. At any moment its files are such that a power cut loses nothing saved."""

import shutil
from contextlib import suppress
from pathlib import Path

from edgecervix.core.files import sync_folder
from edgecervix.formats.captures import (
    Capture,
    CaptureRecord,
    Phase,
    is_exam,
    mask_path,
    read_captures,
    record_path,
)
from edgecervix.formats.stored import Stored, read_stored
from edgecervix.live.exams.clock import Clock
from edgecervix.live.exams.folder import highest_number, store

OPEN_FILE, BIN = ".open.json", ".discarded"


class Timing(Stored):
    """Stored for as long as the exam is open. The times are readings of `Clock.now`, or None where unknown."""

    device_id: str
    boot: str | None
    started: float | None
    acid_applied: bool = False
    acid: float | None = None


class OpenExam:
    def __init__(self, folder: Path, timing: Timing) -> None:
        self.folder, self.code, self.timing = folder, folder.name, timing
        self.captures: dict[int, Capture] = {}  # discarded ones too; replaced whole, since it is read without a lock
        self.timing_stored = False
        self.wants_recording = False
        self._last_number = 0

    @classmethod
    def left_open(cls, folder: Path, clock: Clock) -> "OpenExam":
        """As an earlier process left it. After a boot, nothing tells how long the power was off."""
        timing = read_stored(Timing, folder / OPEN_FILE, "Remove it.")
        if clock.boot is None or clock.boot != timing.boot or max(timing.started or 0, timing.acid or 0) > clock.now():
            timing = timing.model_copy(update={"boot": clock.boot, "started": None, "acid": None})
        return cls(folder, timing)

    def is_here(self) -> bool:
        return is_exam(self.folder)

    def is_discarded(self, capture: Capture) -> bool:
        return capture.image.parent.parent != self.folder

    def kept(self) -> list[int]:
        return [number for number, capture in self.captures.items() if not self.is_discarded(capture)]

    def store_timing(self, timing: Timing | None = None) -> None:
        store(self.folder / OPEN_FILE, (timing or self.timing).to_json())
        self.timing, self.timing_stored = timing or self.timing, True

    def reload(self) -> None:
        """A capture is where its record is, so this also completes a move that was cut short."""
        for record in self.folder.glob(f"{BIN}/records/[!.]*.json"):
            for name in ("images", "masks"):
                for file in self.folder.glob(f"{name}/{record.stem}.*"):
                    _move(file, self.folder / BIN)
        found = (*read_captures(self.folder), *read_captures(self.folder / BIN))
        self.captures = {each.record.number: each for each in sorted(found, key=lambda each: each.record.number)}

    def next_number(self) -> int:
        """Above that of every file there is or was, so that none is ever overwritten."""
        names = [file.stem for file in self.folder.rglob(f"{self.code}-*")]
        return max(self._last_number, highest_number(r"-(\d+)$", names)) + 1

    def next_recording(self) -> Path:
        number = highest_number(r"-(\d+)$", [file.stem for file in self.folder.glob("recording-*")]) + 1
        return self.folder / f"recording-{number}.mkv"

    def add(self, record: CaptureRecord, suffix: str, picture: bytes, mask: bytes | None) -> None:
        image = self.folder / "images" / f"{self.code}-{record.number:03d}{suffix}"
        try:
            store(image, picture)
            if mask:
                store(mask_path(image), mask)
            store(record_path(image), record.to_json())  # last: with it, the capture is whole
        except OSError:
            with suppress(OSError):
                for path in (record_path(image), mask_path(image), image):
                    path.unlink(missing_ok=True)
            raise
        self._last_number = record.number
        self.captures = self.captures | {record.number: Capture(image, record)}

    def discard(self, capture: Capture) -> None:
        for name in ("", "images", "masks", "records"):
            (self.folder / BIN / name).mkdir(0o700, exist_ok=True)
        _move(record_path(capture.image), self.folder / BIN)
        self.reload()

    def restore(self, capture: Capture) -> None:
        for file in filter(None, (capture.image, capture.mask, record_path(capture.image))):
            _move(file, self.folder)
        self.reload()

    def mark(self, capture: Capture, phase: Phase | None) -> None:
        store(record_path(capture.image), capture.record.model_copy(update={"phase": phase}).to_json())
        self.reload()

    def close(self) -> None:
        """It takes no free space, so an exam can end on a full disk."""
        (self.folder / OPEN_FILE).unlink(missing_ok=True)
        sync_folder(self.folder)


def empty_bin(folder: Path) -> None:
    shutil.rmtree(folder / BIN, ignore_errors=True)


def _move(file: Path, into: Path) -> None:
    target = into / file.parent.name / file.name
    file.replace(target)
    sync_folder(target.parent)
    sync_folder(file.parent)
