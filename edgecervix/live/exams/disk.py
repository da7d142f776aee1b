"""Whether anything can be saved just now, as last seen."""

from collections.abc import Callable
from typing import Any

from edgecervix.core.errors import InputError
from edgecervix.core.progress import Progress
from edgecervix.live.exams.exam import OpenExam
from edgecervix.live.exams.folder import CapturesFolder

_LOW_BYTES, _KEPT_FOR_STILLS_BYTES = 1 << 30, 200 << 20


class DiskWatch:
    def __init__(self, folder: CapturesFolder, on_return: Callable[[], None], say: Progress) -> None:
        """`on_return` is called at the start, and whenever the disk may no longer hold what it was known to."""
        self._folder, self._on_return, self._say = folder, on_return, say
        self.fault: str | None = None  # a key of the page's wording
        self.attached = False  # the folder is here, with or without the open exam
        self.write_failed = False
        self._may_make_folder, self._free_bytes = False, _LOW_BYTES

    def status(self) -> dict[str, Any]:
        return {
            "disk": self.fault or ("failed" if self.write_failed else None),
            "may_make_folder": self._may_make_folder,
            "low_disk": self._free_bytes < _LOW_BYTES,
        }

    def has_room_to_record(self) -> bool:
        return self._free_bytes > _KEPT_FOR_STILLS_BYTES

    def note_failed_write(self) -> None:
        self.write_failed, self.attached = True, False

    def look(self, exam: OpenExam | None) -> None:
        before = self.fault
        try:
            self.fault, cause = None if self._holds(exam) else "away", f"{self._folder.root} is missing."
        except (OSError, InputError) as error:
            self.attached, self.fault, cause = False, "unwritable", str(error)
        if self.fault and self.fault != before:
            self._say(f"Nothing can be saved, but the picture goes on: {cause}")

    def _holds(self, exam: OpenExam | None) -> bool:
        here = self._folder.is_here() if self.attached else self._folder.attach()
        whole = here and (exam is None or exam.is_here())
        self._may_make_folder = not here and self._folder.may_be_made()
        if here:
            self._free_bytes = self._folder.free_bytes()
        if here and (not self.attached or (whole and self.fault)):
            self._on_return()
        self.attached = here
        return whole
