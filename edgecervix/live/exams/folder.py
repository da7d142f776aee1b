"""The captures folder, which may lie on a stick that comes and goes."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from edgecervix.core.errors import InputError
from edgecervix.core.files import check_output_folder, sha256, sync_folder, write_file
from edgecervix.core.identity import device_id, software_version, state_folder
from edgecervix.formats.captures import EXAM_FILE, ExamRecord, full_code
from edgecervix.formats.stored import Stored, read_stored
from edgecervix.live.exams.clock import calendar_time

_COUNTER = "last-exam.txt"


def store(path: Path, data: bytes | str) -> None:
    """It makes no folder: one that is missing has been taken away, and must not seem to be back."""
    write_file(path, data, private=True, make_folder=False)


def highest_number(pattern: str, names: list[str]) -> int:
    return max((int(found[1]) for name in names if (found := re.search(pattern, name))), default=0)


class _Memory(Stored):
    """What the device remembers of a captures folder, apart from the folder itself."""

    last_exam: int
    drive: str  # its mount point


class CapturesFolder:
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self._memory_path = state_folder() / "captures" / f"{sha256(os.fsencode(self.root))[:16]}.json"
        self._memory: _Memory | None = None
        with suppress(InputError):
            self._memory = read_stored(_Memory, self._memory_path, "")

    def is_here(self) -> bool:
        """A stick that is pulled can leave an empty folder behind."""
        return (self.root / _COUNTER).is_file() or any(self.root.glob(f"E*/{EXAM_FILE}"))

    def attach(self) -> bool:
        """False while it is away. It is made unasked only where the device has never seen it."""
        if self.is_here():
            check_output_folder(self.root)
            self._remember(self._last_number())
        elif self._memory is None:
            self.make()
        return self.is_here()

    def may_be_made(self) -> bool:
        """Not without its drive: exams would go to the SD card, and be hidden once the drive is back."""
        return not self.is_here() and (self._memory is None or os.path.ismount(self._memory.drive))

    def make(self) -> None:
        check_output_folder(self.root)
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        store(self.root / _COUNTER, f"{self._last_number()}\n")
        self._remember(self._last_number())

    def new_exam(self) -> Path:
        number, uid = self._last_number() + 1, uuid4()
        folder = self.root / full_code(f"E{number:04d}", uid)
        record = ExamRecord(
            code=folder.name,
            started=calendar_time(),
            uid=uid,
            device_id=device_id(),
            software_version=software_version(),
        )
        folder.mkdir(0o700)
        try:
            # A stick pulled at any step must leave nothing in its mount point, which would then pass for the folder.
            if not self.is_here():
                raise FileNotFoundError(self.root)
            for name in ("images", "masks", "records"):
                (folder / name).mkdir(0o700)
            store(folder / EXAM_FILE, record.to_json())
            store(folder / _COUNTER, f"{number}\n")
            (folder / _COUNTER).replace(self.root / _COUNTER)
            sync_folder(self.root)
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        self._remember(number)
        return folder

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root).free

    def _last_number(self) -> int:
        """The counter, the exams' folders and the device's memory each outlive the loss of the others."""
        counter = self.root / _COUNTER
        return max(
            highest_number(r"(\d{1,9})", [counter.read_text(errors="replace")] if counter.is_file() else []),
            highest_number(r"^E(\d{1,9})\b", [folder.name for folder in self.root.glob("E*")]),
            self._memory.last_exam if self._memory else 0,
        )

    def _remember(self, number: int) -> None:
        real = self.root.resolve()
        memory = _Memory(last_exam=number, drive=str(next(filter(os.path.ismount, (real, *real.parents)), real)))
        if memory != self._memory:
            self._memory = memory
            with suppress(OSError):  # a full SD card must not stop exams on the stick; codes are unique regardless
                write_file(self._memory_path, memory.to_json(), private=True)
