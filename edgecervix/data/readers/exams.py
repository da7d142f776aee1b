"""The exams among a dataset's folders."""

from collections.abc import Iterable
from pathlib import Path

from edgecervix.core.files import read_bytes
from edgecervix.formats.captures import CaptureRecord, is_exam, open_exam, read_captures, record_path


class Exams:
    """A picture in an exam's folder without a record was cut short by a kill: it has a case, and never a label."""

    def __init__(self, images: Iterable[Path]) -> None:
        self.cases: dict[Path, str] = {}
        self.records: dict[Path, CaptureRecord] = {}
        self.folders: set[Path] = set()
        members: dict[Path, list[Path]] = {}
        for image in images:
            if image.absolute().parent.name == "images":
                members.setdefault(image.absolute().parent.parent, []).append(image)
        for folder, pictures in members.items():
            if is_exam(folder):
                exam = open_exam(folder)
                captures = exam.captures
                self.cases |= dict.fromkeys(pictures, exam.case)
                self.folders.add(folder)
            else:  # captures that somebody gathered, with their records, from one exam or several
                captures = read_captures(folder) if _holds_records(folder, pictures) else ()
            records = {capture.image.name: capture.record for capture in captures}
            self.records |= {image: records[image.name] for image in pictures if image.name in records}
        self.cases = {image: record.exam.casefold() for image, record in self.records.items()} | self.cases

    def owns(self, file: Path) -> bool:
        """Whether it is one of an exam's masks or records."""
        folder = file.absolute().parent
        return folder.name in ("masks", "records") and folder.parent in self.folders


def _holds_records(folder: Path, pictures: Iterable[Path]) -> bool:
    records = (record_path(image.absolute()) for image in pictures) if (folder / "records").is_dir() else ()
    return any(record.is_file() and b'"mask_source"' in read_bytes(record) for record in records)
