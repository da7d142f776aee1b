"""Exams and their captures. Every action names the exam that its sender saw, so none can land in another."""

import shutil
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from time import monotonic
from typing import Any

from edgecervix.core.errors import InputError
from edgecervix.core.files import check_output_folder, sha256, sync_folder, write_file
from edgecervix.formats.captures import EXAM_FILE, CaptureRecord, ExamRecord, SourceKind, mask_path, record_path
from edgecervix.formats.engine import EngineManifest
from edgecervix.imaging.hints import hints
from edgecervix.imaging.images import encode_mask
from edgecervix.live.board import Board, Signal, View
from edgecervix.live.exams.recorder import Recorder

LOW_DISK_BYTES = 1 << 30
_KEPT_FOR_STILLS_BYTES = 200 << 20
_COUNTER = "last-exam.txt"


class RefusedError(Exception):
    """Its argument is a key of the page's wording."""


@dataclass
class _Exam:
    folder: Path
    started: float = field(default_factory=monotonic)
    acid: float | None = None
    numbered: int = 0
    kept: int = 0
    last: tuple[int, Path] | None = None
    recordings: int = 0
    recorder: Recorder | None = None

    def seconds_since_acid(self) -> float | None:
        return None if self.acid is None else round(monotonic() - self.acid, 1)


class Exams:
    def __init__(self, root: Path, board: Board, manifest: EngineManifest, source: SourceKind) -> None:
        check_output_folder(root)
        root.mkdir(0o700, parents=True, exist_ok=True)
        self._root, self._board, self._manifest, self._source = root, board, manifest, source
        self._exam: _Exam | None = None
        self._lock = threading.Lock()
        self._free = (-1e9, 0)  # when it was looked up, and the bytes
        self._last_number()
        board.listeners.append(self._record)

    def status(self) -> dict[str, Any]:
        """Takes no lock, so that a slow disk never holds up the picture."""
        exam = self._exam
        status: dict[str, Any] = {"exam": exam and exam.folder.name, "low_disk": self._free_bytes() < LOW_DISK_BYTES}
        if exam:
            recorder, last = exam.recorder, exam.last
            status |= {
                "captures": exam.kept,
                "last": last and last[0],
                "acid_seconds": exam.seconds_since_acid(),
                "recording": bool(recorder and not recorder.failed),
                "recording_failed": bool(recorder and recorder.failed),
            }
        return status

    def act(self, action: str, code: str | None, number: int | None = None) -> dict[str, Any]:
        """Returns the status, once the action is on disk."""
        view = self._board.current()  # as the key was pressed, not after waiting for an earlier capture
        with self._lock:
            exam = self._exam
            if code != (exam and exam.folder.name):
                raise RefusedError("other_exam")
            try:
                if action == "new":
                    self._new()
                elif exam is None:
                    raise RefusedError("no_exam")
                elif action == "end":
                    self._end()
                elif action == "capture":
                    self._capture(exam, *view)
                elif action == "discard":
                    self._discard(exam, number)
                elif action == "acid":
                    exam.acid = monotonic()
                elif action == "record":
                    self._toggle_recording(exam)
                else:
                    raise RefusedError("unknown_action")
            except (OSError, InputError) as error:
                raise RefusedError("disk_error") from error
            return self.status()

    def last_image(self, code: str, number: int) -> Path | None:
        exam = self._exam
        last = exam.last if exam and exam.folder.name == code else None
        return last[1] if last and last[0] == number else None

    def close(self) -> None:
        with self._lock:
            self._end()

    def _last_number(self) -> int:
        """The counter outlives folders that were moved away, and the folders outlive a lost counter."""
        counter = self._root / _COUNTER
        stored = counter.read_text(errors="replace").strip() if counter.exists() else "0"
        if not stored.isdecimal():
            raise InputError(f"{counter} must hold the number of the last exam. Write that number into it.")
        return max([int(stored), *(int(f.name[1:]) for f in self._root.glob("E*") if f.name[1:].isdecimal())])

    def _new(self) -> None:
        self._end()
        number = self._last_number() + 1
        write_file(self._root / _COUNTER, f"{number}\n", private=True)
        folder = self._root / f"E{number:04d}"
        for path in (folder, folder / "images", folder / "masks", folder / "records"):
            path.mkdir(0o700)
        write_file(folder / EXAM_FILE, ExamRecord(code=folder.name, started=_now()).to_json(), private=True)
        sync_folder(self._root)
        self._exam = _Exam(folder)

    def _end(self) -> None:
        exam, self._exam = self._exam, None
        self._board.clear()
        if exam and exam.recorder:
            exam.recorder.close()

    def _capture(self, exam: _Exam, signal: Signal, view: View | None) -> None:
        if signal is not Signal.LIVE or view is None or view.frame.arrived < self._board.cleared:
            raise RefusedError("no_picture")
        exam.numbered += 1
        times = _now(), round(monotonic() - exam.started, 1), exam.seconds_since_acid()
        result, engine, (suffix, data) = view.result, self._manifest, view.frame.untouched()
        record = CaptureRecord(
            exam=exam.folder.name,
            number=exam.numbered,
            time=times[0],
            seconds_into_exam=times[1],
            seconds_since_acid=times[2],
            source=self._source,
            size_wh=view.size_wh,
            image_sha256=sha256(data),
            found=result.found if result else None,
            confidence=result.confidence if result else None,
            hints=[*hints(view.frame.detailed(), result)] if result else [],
            model=engine.model.name,
            model_sha256=engine.model.sha256,
            backend=engine.backend,
            precision=engine.precision,
        )
        image = exam.folder / "images" / f"{exam.folder.name}-{exam.numbered:03d}{suffix}"
        try:
            write_file(image, data, private=True)
            if result:
                write_file(mask_path(image), encode_mask(result.mask), private=True)
            write_file(record_path(image), record.to_json(), private=True)  # last: with it, the capture is whole
        except OSError:
            with suppress(OSError):
                _remove(image)
            raise
        exam.kept, exam.last = exam.kept + 1, (exam.numbered, image)

    def _discard(self, exam: _Exam, number: int | None) -> None:
        if exam.last is None or exam.last[0] != number:
            raise RefusedError("nothing_to_discard")
        _remove(exam.last[1])
        exam.kept, exam.last = exam.kept - 1, None

    def _toggle_recording(self, exam: _Exam) -> None:
        recorder, exam.recorder = exam.recorder, None
        if recorder:
            recorder.close()
        if recorder is None or recorder.failed:
            if not self._has_room():
                raise RefusedError("disk_error")
            exam.recordings += 1
            exam.recorder = Recorder(exam.folder / f"recording-{exam.recordings}.mkv", self._has_room)

    def _record(self, view: View) -> None:
        exam = self._exam
        if exam and (recorder := exam.recorder) and view.frame.arrived >= self._board.cleared:
            recorder.add(view)

    def _has_room(self) -> bool:
        return self._free_bytes() > _KEPT_FOR_STILLS_BYTES

    def _free_bytes(self) -> int:
        if monotonic() - self._free[0] > 1:
            try:
                self._free = monotonic(), shutil.disk_usage(self._root).free
            except OSError:  # the stick was pulled out
                self._free = monotonic(), 0
        return self._free[1]


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def _remove(image: Path) -> None:
    for path in (record_path(image), mask_path(image), image):
        path.unlink(missing_ok=True)
        sync_folder(path.parent)
