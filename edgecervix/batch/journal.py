"""What an output folder remembers: each file that `segment` wrote into it, and each source that is done.

The journal only grows, a line at a time, and a file is entered before it is written. So wherever a run is cut short,
the next one can tell its own files from a person's, and goes on from there.
"""

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import Field

from edgecervix.batch.adoption import adopt
from edgecervix.batch.sources import STATE
from edgecervix.batch.table import RESULTS, Row, format_results, read_results
from edgecervix.core.errors import InputError
from edgecervix.core.files import read_bytes, sha256, write_file
from edgecervix.core.progress import Progress
from edgecervix.formats.stored import Record


class Entry(Record):
    """One picture or video. What is not known of it is empty, as for a row that was only found in the table."""

    name: str
    stem: str = ""  # of its outputs
    origin: str = ""
    sha256: str = ""
    settings: dict[str, Any] = Field(default_factory=dict)
    rows: list[Row] = Field(default_factory=list)
    labels: list[dict[str, Any]] = Field(default_factory=list)  # for a labelling tool

    @property
    def files(self) -> list[str]:
        return [str(row[column]) for row in self.rows for column in ("mask", "crop", "picture") if row.get(column)]

    @property
    def errors(self) -> list[str]:
        return [str(row["error"]) for row in self.rows if "error" in row]


class _Line(Record):
    source: str
    files: dict[str, str] = Field(default_factory=dict)  # each one's digest; none for a file that a person has edited
    entry: Entry | None = None
    gone: bool = False  # its files have been deleted


class Journal:
    """Reading it changes nothing. Only write within `locked`, from any thread."""

    def __init__(self, out: Path) -> None:
        self.out, self._path = out, out / STATE / "journal.jsonl"
        self.entries: dict[str, Entry] = {}
        self.unfinished: set[str] = set()  # sources with files that are newer than their entry
        self._digests: dict[str, set[str]] = {}
        self._sources: dict[str, str] = {}
        self._turn = threading.Lock()
        if self._path.exists():
            with self._path.open("rb") as file:
                for text in file:
                    with suppress(ValueError):  # a line that was cut short
                        self._note(_Line.model_validate(json.loads(text)))

    @classmethod
    @contextmanager
    def locked(cls, out: Path, say: Progress) -> Iterator["Journal"]:
        """Runs into one folder take turns."""
        (out / STATE).mkdir(parents=True, exist_ok=True)
        lock = FileLock(out / STATE / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            say(f"Another run is writing into {out}. Waiting for it to end.")
            lock.acquire()
        try:
            journal = cls(out)
            if not journal._path.exists():
                journal._start()
            journal._forget_deleted()
            yield journal
        finally:
            lock.release()

    def knows(self, file: str) -> bool:
        return file in self._sources

    def is_edited(self, file: str) -> bool:
        """Whether it holds anything but what was written. A power cut may leave an empty file, which is nobody's."""
        data = read_bytes(self.out / file) if (self.out / file).exists() else b""
        return bool(data) and sha256(data) not in self._digests.get(file, ())

    def write(self, source: str, files: Mapping[str, bytes]) -> None:
        """A file that a person has edited stays as it is."""
        for file in files:
            owner = self._sources.get(file)
            if (owner != source and owner in self.entries) or (owner is None and self.is_edited(file)):
                raise foreign(self.out / file)
        free = {file: data for file, data in files.items() if not self.is_edited(file)}
        if free:
            self.claim(source, free)
        for file, data in free.items():
            write_file(self.out / file, data, durable=False)

    def claim(self, source: str, files: Mapping[str, bytes]) -> None:
        self._append(_Line(source=source, files={file: sha256(data) for file, data in files.items()}))

    def enter(self, entry: Entry) -> None:
        """Takes the place of the source's earlier entry, whose other files must not pass for this one's."""
        earlier = self.entries.get(entry.name)
        if entry == earlier and entry.name not in self.unfinished:
            return
        self._append(_Line(source=entry.name, entry=entry))
        for file in set(earlier.files if earlier else ()) - set(entry.files):
            if not self.is_edited(file):
                (self.out / file).unlink(missing_ok=True)
                if earlier and earlier.labels:
                    (self.out / file).with_suffix(".json").unlink(missing_ok=True)  # LabelMe's

    def write_table(self) -> None:
        with self._turn:
            entries = list(self.entries.values())
        write_file(self.out / RESULTS, format_results(row for entry in entries for row in entry.rows))

    def _start(self) -> None:
        """A table without a journal is from version 0.1, or was copied without the hidden folder."""
        rows: dict[str, list[Row]] = {}
        for row in read_results(self.out / RESULTS):
            rows.setdefault(str(row.get("file", "")), []).append(row)
        lines = []
        for name, its_rows in rows.items():
            files = {file: digest for row in its_rows for file, digest in adopt(self.out, row).items()}
            stem = "" if "frame" in its_rows[0] else str(its_rows[0].get("mask", "")).removesuffix(".png")
            lines.append(_Line(source=name, files=files, entry=Entry(name=name, stem=stem, rows=its_rows)))
        write_file(self._path, "".join(map(_text, lines)))
        for line in lines:
            self._note(line)

    def _forget_deleted(self) -> None:
        """Emptying a folder leaves its hidden journal, which must not bring the rows back."""
        for entry in list(self.entries.values()):
            if not any((self.out / file).exists() for file in entry.files or [RESULTS]):
                self._append(_Line(source=entry.name, gone=True))

    def _append(self, line: _Line) -> None:
        with self._turn:
            try:
                with self._path.open("ab") as file:
                    file.write(_text(line).encode())
            except OSError as error:
                error.filename = str(self._path)
                raise
            self._note(line)

    def _note(self, line: _Line) -> None:
        for file, digest in line.files.items():
            self._sources[file] = line.source
            self._digests.setdefault(file, set()).add(digest)
        if line.entry:
            self.entries[line.source] = line.entry
            self.unfinished.discard(line.source)
        elif line.gone:
            self.entries.pop(line.source, None)
        else:
            self.unfinished.add(line.source)


def foreign(path: Path) -> InputError:
    return InputError(f"{path} exists, is no earlier result, and would be overwritten. Name another --out.")


def _text(line: _Line) -> str:
    # The line break comes first, and so ends a line that was cut short.
    return "\n" + json.dumps(line.model_dump(exclude_defaults=True))
