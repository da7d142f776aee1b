"""Which exam is open. Every action names the exam that its sender saw, so none can land in another."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from edgecervix.core.errors import InputError
from edgecervix.core.identity import device_id
from edgecervix.core.progress import Progress
from edgecervix.formats.captures import Capture, Phase, SourceKind
from edgecervix.formats.engine import EngineManifest
from edgecervix.live.board import Board, Signal, View
from edgecervix.live.exams.capturing import capture, seconds_since
from edgecervix.live.exams.clock import Clock
from edgecervix.live.exams.disk import DiskWatch
from edgecervix.live.exams.exam import BIN, OPEN_FILE, OpenExam, Timing, empty_bin
from edgecervix.live.exams.folder import CapturesFolder
from edgecervix.live.exams.recorder import Recorder

IDLE_S = 10 * 60  # after this long without an action, the next patient may have come
_LOOK_EVERY_S = 0.5


class RefusedError(Exception):
    """Its argument is a key of the page's wording."""


class Asked(BaseModel):
    """What comes with an action."""

    exam: str | None
    number: int | None = None  # of a capture
    frame: int | None = None  # the serial of the picture that was on screen
    phase: Phase | None = None
    on: bool | None = None  # whether to record; left out, it toggles


class Exams:
    def __init__(
        self,
        root: Path,
        board: Board,
        manifest: EngineManifest,
        source: SourceKind,
        say: Progress,
        *,
        unattended: bool = False,
        clock: Clock | None = None,
    ) -> None:
        """Unless `unattended`, a folder that cannot be written is an error."""
        self._folder, self._board, self._manifest, self._source = CapturesFolder(root), board, manifest, source
        self._say, self._clock, self._lock = say, clock or Clock(), threading.Lock()
        self._exam: OpenExam | None = None
        self._question: Literal["restart", "idle"] | None = None  # why the exam waits to hear "same patient"
        self._ended: list[OpenExam] = []  # those whose end can still be undone, the latest last
        self._recorder: Recorder | None = None
        self._acted: float | None = None
        self._disk = DiskWatch(self._folder, self._take_stock, say)
        if not unattended:
            self._folder.attach()
            device_id()
        self.look()
        board.listeners.append(self._record)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Afterwards an open exam stays open on disk: a stop says nothing about whether the patient has left."""
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(_LOOK_EVERY_S):
                self.look()

        (thread := threading.Thread(target=watch, name="exams", daemon=True)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            with self._lock:
                self._stop_recorder()
                self._forget_ended()

    def status(self) -> dict[str, Any]:
        """Takes no lock and touches no file, so that a slow disk never holds up the picture."""
        question, exam, recorder, ended = self._question, self._exam, self._recorder, self._ended[-1:]
        status: dict[str, Any] = {
            "exam": exam.code if exam and not question else None,
            "question": _summary(exam) | {"why": question} if exam and question else None,
            "ended": _summary(ended[0]) if ended else None,
            **self._disk.status(),
        }
        if exam and not question:
            captures, kept = exam.captures, exam.kept()
            status |= {
                "captures": len(kept),
                "last": newest if (newest := max(captures, default=None)) in kept else None,
                "strip": [_thumbnail(exam, each) for each in captures.values()],
                "acid_applied": exam.timing.acid_applied,
                "acid_seconds": seconds_since(exam.timing.acid, self._clock.now()),
                "recording": bool(recorder and not recorder.failed),
                "recording_failed": bool(recorder and recorder.failed),
            }
        return status

    def act(self, action: str, asked: Asked, seen: View | None = None) -> dict[str, Any]:
        """Returns the status, once the action is on disk. `seen` is the picture that a capture keeps."""
        with self._lock:
            self._look()
            try:
                self._act(action, asked, seen)
            except (OSError, InputError) as error:
                self._disk.note_failed_write()
                raise RefusedError("disk_error") from error
            self._acted = self._clock.now()
            self._look()
            return self.status()

    def look(self) -> None:
        """Notices what happens between actions: time passes, and the folder comes and goes."""
        with self._lock:
            self._look()

    def image(self, code: str, number: int) -> Path | None:
        """Only the open exam's pictures can be looked at."""
        exam = self._exam
        found = exam.captures.get(number) if exam and exam.code == code and not self._question else None
        return found.image if found else None

    def ended_folder(self, code: str) -> Path | None:
        return next((exam.folder for exam in self._ended[:] if exam.code == code), None)

    def _act(self, action: str, asked: Asked, seen: View | None) -> None:
        exam = self._exam
        if action in ("resume", "reopen"):
            return self._resume(asked.exam, ended=action == "reopen")
        if action == "folder":
            return self._folder.make() if self._folder.may_be_made() else None
        if asked.exam != (exam and exam.code) and not (self._question and asked.exam is None):
            raise RefusedError("other_exam")
        if action == "new":
            return self._new()
        if exam is None:
            raise RefusedError("no_exam")
        if action == "end":
            return self._end()
        if self._question:
            raise RefusedError("same_patient")
        if action in ("discard", "restore", "phase"):
            return self._change(exam, action, asked)
        if action == "capture":
            self._capture(exam, seen)
        elif action in ("acid", "acid_again"):
            self._acid(exam, again=action == "acid_again")
        elif action == "record":
            self._set_recording(exam, not self.status()["recording"] if asked.on is None else asked.on)
        else:
            raise RefusedError("unknown_action")
        return self._forget_ended()  # the open exam is in use, so it was no stray press that opened it

    def _new(self) -> None:
        if not self._disk.attached:
            raise RefusedError("disk_error")
        timing = Timing(device_id=device_id(), boot=self._clock.boot, started=self._clock.now())
        exam = OpenExam(self._folder.new_exam(), timing)
        exam.store_timing()
        self._end()  # only now: on a full disk, the open exam stays
        self._exam, self._disk.write_failed = exam, False

    def _resume(self, code: str | None, *, ended: bool) -> None:
        """A late "same patient" must not reopen an exam that another tablet has just ended."""
        if self._exam and self._exam.code == code:
            exam = self._exam
            self._board.clear()
            self._question = None
        elif ended and self._ended and self._ended[-1].code == code:
            *earlier, exam = self._ended
            self._end()
            self._exam, self._ended, exam.timing_stored = exam, earlier, False
        else:
            raise RefusedError("other_exam")
        if exam.wants_recording:
            with suppress(RefusedError):  # the page shows that nothing is being recorded
                self._set_recording(exam, True)

    def _end(self) -> None:
        exam, self._exam, self._question = self._exam, None, None
        self._board.clear()
        self._stop_recorder()
        if exam:
            self._ended.append(exam)
            with suppress(OSError):  # with its folder away, it is closed once that is back
                exam.close()

    def _forget_ended(self) -> None:
        while self._ended:
            empty_bin(self._ended.pop().folder)

    def _capture(self, exam: OpenExam, view: View | None) -> None:
        if view is None or view.signal is not Signal.LIVE or view.frame.arrived < self._board.cleared:
            raise RefusedError("no_picture")
        self._need_disk()
        capture(exam, view, self._clock.now(), self._source, self._manifest)
        self._disk.write_failed = False

    def _change(self, exam: OpenExam, action: str, asked: Asked) -> None:
        found = exam.captures.get(asked.number or 0)
        if found is None or (action == "discard" and exam.is_discarded(found)):
            raise RefusedError("nothing_to_discard")
        self._need_disk()
        if action == "phase":
            exam.mark(found, asked.phase)
        elif action == "discard":
            exam.discard(found)
        elif exam.is_discarded(found):
            exam.restore(found)

    def _acid(self, exam: OpenExam, *, again: bool) -> None:
        timing = exam.timing.model_copy(update={"acid_applied": True, "acid": self._clock.now()})
        if not exam.timing.acid_applied:
            exam.timing, exam.timing_stored = timing, False  # she needs the timer, whatever the state of the disk
        elif again:
            exam.store_timing(timing)  # or a restart would bring the earlier time back
        else:
            raise RefusedError("acid_running")

    def _set_recording(self, exam: OpenExam, on: bool) -> None:
        if not (on and self.status()["recording"]):
            self._stop_recorder()
            if on:
                self._start_recorder(exam)
        exam.wants_recording = on

    def _start_recorder(self, exam: OpenExam) -> None:
        if self._disk.fault or not self._disk.has_room_to_record():
            raise RefusedError("disk_error")
        try:
            self._recorder = Recorder(exam.next_recording(), self._board, self._disk.has_room_to_record)
        except InputError as error:
            self._say(str(error))
            raise RefusedError("no_recorder") from error

    def _stop_recorder(self) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder:
            recorder.close()

    def _record(self, view: View) -> None:
        if (recorder := self._recorder) and view.frame.arrived >= self._board.cleared:
            recorder.add(view)

    def _need_disk(self) -> None:
        if self._disk.fault:
            raise RefusedError("disk_error")

    def _look(self) -> None:
        if self._acted is not None and self._clock.now() - self._acted > IDLE_S:
            self._forget_ended()
            if self._exam and not self._question:
                self._question = "idle"
                self._stop_recorder()  # or it would go on into the next patient's exam
        self._disk.look(self._exam)
        if self._exam and not self._exam.timing_stored and not self._disk.fault:
            with suppress(OSError):
                self._exam.store_timing()

    def _take_stock(self) -> None:
        """Find the exam that a kill left open, and finish what could not be done while the folder was away."""
        device, open_code = device_id(), self._exam and self._exam.code
        for marker in sorted(self._folder.root.glob(f"E*/{OPEN_FILE}"), reverse=True):
            try:
                exam = OpenExam.left_open(marker.parent, self._clock)
                if exam.timing.device_id != device or exam.code == open_code:
                    continue
                exam.reload()
                if self._acted is None and self._exam is None:
                    self._question, self._exam = "restart", exam
                else:
                    exam.close()
            except InputError as error:
                self._say(f"Exam {marker.parent.name} was left open, and cannot be resumed: {error}")
        if self._exam and self._exam.is_here():
            self._exam.reload()
        for folder in (each.parent for each in self._folder.root.glob(f"E*/{BIN}")):
            if not (folder.name == open_code or (folder / OPEN_FILE).exists() or self.ended_folder(folder.name)):
                empty_bin(folder)


def _summary(exam: OpenExam) -> dict[str, Any]:
    return {"code": exam.code, "count": len(exam.kept())}


def _thumbnail(exam: OpenExam, each: Capture) -> dict[str, Any]:
    return {
        "number": each.record.number,
        "acid_applied": each.acid_applied,
        "acid_seconds": each.seconds_since_acid,
        "phase": each.phase,
        "discarded": exam.is_discarded(each),
    }
