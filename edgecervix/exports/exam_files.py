"""Where an exam's export goes. One folder holds one exam under one patient's id, and nothing of any other."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from edgecervix.core.errors import InputError, needs_extra
from edgecervix.core.files import check_output_folder, replacing, sha256
from edgecervix.exports.patient import Patient
from edgecervix.exports.pdf import referral_pdf
from edgecervix.exports.stills import CheckedExam, checked_exam
from edgecervix.formats.captures import is_exam

REFERRAL = "referral.pdf"
_OUR_DICOM = re.compile(r"\d+-(image|outline)\.dcm")


@dataclass(frozen=True)
class ExportRequest:
    out: Path
    patient: Patient
    pdf: bool
    dicom: bool
    font: Path | None = None
    same_patient: bool = False


def plan(folders: Sequence[Path], request: ExportRequest) -> list[CheckedExam]:
    """Each exam once. Raises InputError, before anything is written, for what cannot be exported as asked."""
    if request.dicom:
        request.patient.check_for_dicom()
    out = request.out.resolve()
    if inside := next(filter(is_exam, (out, *out.parents)), None):
        raise InputError(
            f"{request.out} is in the exam {inside}, which must hold no patient's name. Choose another --out."
        )
    check_output_folder(request.out)
    exams: dict[object, CheckedExam] = {}
    for exam in map(checked_exam, folders):
        if not (first := exams.setdefault(exam.uid, exam)).folder.samefile(exam.folder):
            raise InputError(f"{first.folder} and {exam.folder} are copies of one exam. Name one of them.")
    if len(exams) > 1 and request.patient != Patient() and not request.same_patient:
        raise InputError(
            f"One patient's details would go on {len(exams)} exams, which may be of different patients.\n"
            "Export each exam with its own details, or add --same-patient if they are all hers."
        )
    return list(exams.values())


def export_folder(exam: CheckedExam, request: ExportRequest) -> Path:
    """The name tells patients' ids apart without showing them."""
    tag = f"-{sha256(f'{exam.uid} {request.patient.id}'.encode())[:8]}" if request.patient.id else ""
    return request.out / f"{exam.name}{tag}"


def write_export(exam: CheckedExam, request: ExportRequest) -> list[Path]:
    """The files, readable by their owner alone. If one cannot be made, none takes the place of an earlier export's."""
    folder, written = export_folder(exam, request), []
    with ExitStack() as pending:

        def stage(name: str, data: bytes) -> None:
            pending.enter_context(replacing(folder / name, private=True)).write_bytes(data)
            written.append(folder / name)

        if request.pdf:
            stage(REFERRAL, referral_pdf(exam.folder, request.patient, request.font))
        if request.dicom:
            with needs_extra("export", "DICOM"):
                from edgecervix.exports.dicom import dicom_files

            for name, data in dicom_files(exam, request.patient):
                stage(name, data)
    if request.dicom:
        # A capture that was removed since an earlier export may have been another patient's.
        for old in folder.iterdir():
            if _OUR_DICOM.fullmatch(old.name) and old not in written:
                old.unlink()
    return written
