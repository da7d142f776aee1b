from pathlib import Path
from typing import Annotated

import typer

from edgecervix.cli.common import ClassOption, DatasetsArgument, ExcludeOption
from edgecervix.cli.output import counted, say, table
from edgecervix.core.errors import InputError, bullets


def check_data(
    datasets: DatasetsArgument,
    sheet: Annotated[
        Path | None, typer.Option(help="Write contact sheets, with the labels drawn, to this JPEG or PNG file.")
    ] = None,
    write_exclude: Annotated[
        Path | None, typer.Option(help="List what was found in this CSV file, for --exclude.")
    ] = None,
    classes: ClassOption = None,
    exclude: ExcludeOption = None,
) -> None:
    """Count a dataset's images and labels, and find bad files, duplicates and leaks between splits."""
    from edgecervix.core.files import check_outputs, write_file
    from edgecervix.data.audit import COLUMNS, Audit
    from edgecervix.data.readers.layouts import open_datasets
    from edgecervix.reports.contact_sheet import contact_sheets, sheet_paths

    opened = open_datasets(datasets, classes or (), exclude)
    if sheet and sheet.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise InputError(f"{sheet} must end in .jpg or .png.")
    sheets = sheet_paths(sheet, sum(map(len, opened))) if sheet else []
    check_outputs((*sheets, write_exclude), [exclude, *(file for dataset in opened for file in dataset.files)])
    audit = Audit(opened, lambda looks, total: counted(looks, "Checking", total))
    table(COLUMNS, audit.rows())
    if audit.distinct.pictures < len(audit.readable):
        say(f"Distinct pictures: {audit.distinct.pictures} of {len(audit.readable)}. The rest are copies or frames.")
    for kind, findings in audit.by_kind().items():
        say(f"{kind}: {len(findings)}\n{bullets([finding.message for finding in findings])}")
    for warning in audit.warnings:
        say(f"Warning: {warning}")
    if sheet:
        for path, data in contact_sheets(audit.readable, sheet):
            write_file(path, data)
            say(f"Wrote {path}")
    if write_exclude:
        write_file(write_exclude, audit.exclusion_list(write_exclude.parent))
        say(f"Wrote {write_exclude}. Delete the rows of files to keep, then pass it as --exclude.")
    if serious := sum(finding.serious for finding in audit.findings):
        raise InputError(
            f"{serious} problems need mending. Mend them, or leave them out with --write-exclude and --exclude."
        )
    say("Nothing was refused, but see the warnings." if audit.warnings else "No problems that need mending.")
