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
from edgecervix.cli.output import counted, say, table
from edgecervix.core.errors import InputError


def evaluate(
    datasets: DatasetsArgument,
    engines: EnginesOption = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Score the thresholded map, as papers do, not the outline.")
    ] = False,
    json_file: JsonOption = None,
    report: ReportOption = None,
    images: ImagesOption = False,
    classes: ClassOption = None,
    exclude: ExcludeOption = None,
) -> None:
    """Score engines against true masks or boxes, beside the mean-mask baseline."""
    from contextlib import ExitStack

    from edgecervix.core.files import check_outputs, write_file, write_json
    from edgecervix.evaluation.comparison import compare, scorable
    from edgecervix.reports.evaluation import SCORE_COLUMNS, as_json, evaluation_report, score_rows

    if images and not report:
        raise InputError("--images puts pictures into a report. Add --report FILE.html.")
    opened = common.selection(classes, exclude).to_score(datasets)
    check_outputs((json_file, report), [exclude, *(file for dataset in opened for file in dataset.files)])
    labelled = [scorable(dataset) for dataset in opened]
    with ExitStack() as stack:
        segmenters = [stack.enter_context(common.load_segmenter(engine)) for engine in common.chosen(engines)]
        contenders = [(segmenter.manifest, segmenter.outliner) for segmenter in segmenters]
        tables = [compare(contenders, d, counted(d, f"Scoring {d.name}", len(d)), raw=raw) for d in labelled]
        table(SCORE_COLUMNS, score_rows(tables))
        say(
            f"Scores are of {'the thresholded map' if raw else 'the outline'}, with 95% bootstrap intervals over cases."
        )
        for whole, part in zip(opened, labelled, strict=True):
            if len(part) < len(whole):
                say(f"{whole.name}: {len(whole) - len(part)} images with no label, or a model's, were not scored.")
            if any(sample.case is None for sample in part):
                say(f"{whole.name} lacks case ids: if shots of its patients were trained on, its scores are too high.")
        if json_file:
            write_json(json_file, as_json(tables, raw=raw))
        if report:
            write_file(report, evaluation_report(tables, [o for _, o in contenders] if images else None, raw=raw))
            say(f"Wrote {report}")
