from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgecervix.cli.output import say
from edgecervix.core.errors import EdgeCervixError, InputError, needs_extra

if TYPE_CHECKING:
    from edgecervix.exports.pacs import Pacs


def export_exam(
    exams: Annotated[list[Path], typer.Argument(metavar="EXAM...", help="An exam's folder.")],
    out: Annotated[Path, typer.Option(help="Each exam gets a folder in here.")],
    pdf: Annotated[bool, typer.Option("--pdf", help="Write one page for a referral.")] = False,
    dicom: Annotated[bool, typer.Option("--dicom", help="Write DICOM images and segmentations.")] = False,
    patient_id: Annotated[str | None, typer.Option(metavar="ID", help="DICOM needs it.")] = None,
    patient_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="In any script. Best as Family^Given.")
    ] = None,
    accession: Annotated[str | None, typer.Option(metavar="N", help="The hospital's number for the order.")] = None,
    same_patient: Annotated[bool, typer.Option("--same-patient", help="The exams are all of one patient.")] = False,
    send: Annotated[
        str | None, typer.Option(metavar="AE@HOST:PORT", help="Store the DICOM files on this PACS. Implies --dicom.")
    ] = None,
    calling_ae: Annotated[str, typer.Option(help="The AE title by which the PACS knows this device.")] = "EDGECERVIX",
    timeout: Annotated[int, typer.Option(min=1, max=3600, help="Seconds to wait for each answer of the PACS.")] = 30,
    font: Annotated[Path | None, typer.Option(help="A font for letters that the PDF's own fonts lack.")] = None,
) -> None:
    """Write exams as a referral PDF or as DICOM, and send them to a PACS."""
    from edgecervix.exports.exam_files import REFERRAL, ExportRequest, export_folder, plan, write_export
    from edgecervix.exports.patient import Patient

    pacs = None
    if send is not None:
        with needs_extra("export", "--send"):
            from edgecervix.exports.pacs import Pacs
        pacs = Pacs.parse(send, calling_ae, timeout)
    if not (pdf or dicom or pacs):
        raise InputError("Say what to write: --pdf, --dicom or both.")
    patient = Patient.typed(patient_id, patient_name, accession)
    request = ExportRequest(out, patient, pdf, dicom or bool(pacs), font, same_patient)
    studies: list[Path] = []
    for exam in plan(exams, request):
        study = [file for file in write_export(exam, request) if file.suffix == ".dcm"]
        studies += study
        kinds = " and ".join(filter(None, [REFERRAL if pdf else "", f"{len(study)} DICOM file(s)" if study else ""]))
        say(f"Wrote {export_folder(exam, request)}: {kinds}, from {len(exam.stills)} capture(s)")
        for warning in dict.fromkeys(filter(None, (still.not_live for still in exam.stills))):
            say(f"  It is marked {warning}.")
    if pacs:
        _send(studies, pacs, out)


def _send(files: Sequence[Path], pacs: "Pacs", out: Path) -> None:
    from edgecervix.exports.pacs import send

    accepted, again = 0, f"The files are all in {out}. Run the same command again to send them; they keep their UIDs."
    try:
        for receipt in send(files, pacs):
            accepted += receipt.accepted
            remark = f": {receipt.remark}" if receipt.remark else ""
            say(f"  {'accepted' if receipt.accepted else 'FAILED  '} {receipt.file.relative_to(out)}{remark}")
    except EdgeCervixError as error:
        raise EdgeCervixError(f"{error}\nNothing was sent. {again}") from error
    summary = f"{pacs} accepted {accepted} of {len(files)} files."
    if accepted < len(files):
        raise EdgeCervixError(f"{summary}\n{again}")
    say(summary)
