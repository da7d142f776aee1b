from pathlib import Path
from typing import Annotated

import typer

from edgecervix.cli import common
from edgecervix.cli.common import (
    ClassOption,
    DatasetsArgument,
    EnginesOption,
    ExcludeOption,
    ImagesOption,
    JsonOption,
    ReportOption,
)
from edgecervix.cli.output import counted, say, table, transcript
from edgecervix.core.errors import CheckError, InputError, bullets


def evaluate(
    datasets: DatasetsArgument,
    engines: EnginesOption = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Score the thresholded map, as papers do, not the outline.")
    ] = False,
    json_file: JsonOption = None,
    baseline: Annotated[
        Path | None, typer.Option(help="Exit 3 if scores have dropped since this --json file of the same pictures.")
    ] = None,
    report: ReportOption = None,
    images: ImagesOption = False,
    classes: ClassOption = None,
    exclude: ExcludeOption = None,
) -> None:
    """Score engines against true masks or boxes, beside a fixed mean mask."""
    from contextlib import ExitStack

    from edgecervix.core.files import check_outputs, write_file, write_json
    from edgecervix.data.dataset import notes_of
    from edgecervix.evaluation.baselines import Baseline
    from edgecervix.evaluation.comparison import compare, notes_on, scorable
    from edgecervix.reports import evaluation as reports

    if images and not report:
        raise InputError("--images puts pictures into a report. Add --report FILE.html.")
    with transcript() as read:
        opened = common.selection(classes, exclude).to_score(datasets)
    check_outputs((json_file, report), [exclude, baseline, *(file for dataset in opened for file in dataset.files)])
    labelled = [scorable(dataset) for dataset in opened]
    earlier = Baseline(baseline, labelled, len(common.chosen(engines)), raw=raw) if baseline else None
    with ExitStack() as stack:
        with transcript() as loaded:
            segmenters = [stack.enter_context(common.load_segmenter(engine)) for engine in common.chosen(engines)]
        contenders = [(segmenter.manifest, segmenter.outliner) for segmenter in segmenters]
        tables = [compare(contenders, d, counted(d, f"Scoring {d.name}", len(d)), raw=raw) for d in labelled]
        table(reports.SCORE_COLUMNS, reports.score_rows(tables))
        changes = [change for scores in tables for change in earlier.changes(scores)] if earlier else []
        notes = [note for dataset in opened for note in notes_on(dataset)]
        found = reports.Evaluation(tables, raw, [*notes_of(opened), *notes], [*read, *loaded], baseline, changes)
        for line in (found.method, *notes):
            say(line)
        if baseline:
            table(reports.CHANGE_COLUMNS, reports.change_rows(changes))
        if json_file:
            write_json(json_file, reports.as_json(found))
        if report:
            write_file(report, reports.evaluation_report(found, [o for _, o in contenders] if images else None))
            say(f"Wrote {report}")
    if drops := found.drops:
        raise CheckError(
            f"Worse than {baseline}:\n{bullets(drops)}\nIf that is meant, write a new baseline with --json."
        )
    if baseline:
        say(found.no_drop)
