from pathlib import Path
from typing import Annotated

import typer

from edgecervix.cli.common import ClassOption, DatasetsArgument, ExcludeOption
from edgecervix.cli.output import counted, say, table
from edgecervix.core.errors import InputError, bullets


def check_data(
    datasets: DatasetsArgument,
    sheet: Annotated[
        Path | None, typer.Option(help="Write a contact sheet, with the labels drawn, to this JPEG or PNG file.")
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
    from edgecervix.reports.pictures import contact_sheet

    opened = open_datasets(datasets, classes or (), exclude)
    check_outputs((sheet, write_exclude), [exclude, *(file for dataset in opened for file in dataset.files)])
    if sheet and sheet.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise InputError(f"{sheet} must end in .jpg or .png.")
    audit = Audit(opened, lambda looks, total: counted(looks, "Checking", total))
    table(COLUMNS, audit.rows())
    for kind, findings in audit.by_kind().items():
        say(f"{kind}: {len(findings)}\n{bullets([finding.message for finding in findings])}")
    if sheet and audit.readable:
        write_file(sheet, contact_sheet(audit.readable, png=sheet.suffix.lower() == ".png"))
        say(f"Wrote {sheet}")
    if write_exclude:
        write_file(write_exclude, audit.exclusion_list(write_exclude.parent))
        say(f"Wrote {write_exclude}. Delete the rows of files to keep, then pass it as --exclude.")
    if serious := sum(finding.serious for finding in audit.findings):
        raise InputError(
            f"{serious} problems need mending. Mend them, or leave them out with --write-exclude and --exclude."
        )
    say("No problems that need mending.")
