import shlex
from pathlib import Path
from typing import Annotated

import typer

from edgecervix.batch.choices import LabelFormat
from edgecervix.cli.common import EngineOption, ImagesOption, load_segmenter
from edgecervix.cli.output import counted, say, table
from edgecervix.cli.segment import PathsArgument, check_read, tell
from edgecervix.core.errors import InputError, bullets


def review(
    paths: PathsArgument,
    report: Annotated[Path, typer.Option(help="Write the page to this HTML file.")],
    images: ImagesOption = False,
    pick: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Choose the N pictures most worth labelling.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the chosen pictures and their polygons.")] = None,
    label_format: Annotated[
        LabelFormat, typer.Option("--format", case_sensitive=False, help="Of the polygons: coco or labelme.")
    ] = LabelFormat.COCO,
    engine: EngineOption = None,
) -> None:
    """Judge a model on a new device's pictures, without labels, and choose what to label."""
    from edgecervix.batch import picking, reviewing
    from edgecervix.batch.segmenting import Options, check_out, segment_into
    from edgecervix.batch.sources import find_sources, with_cases
    from edgecervix.core.files import check_outputs, write_file
    from edgecervix.reports.review import SUMMARY_COLUMNS, review_report, summary_rows, verdict

    if bool(pick) != bool(out):
        raise InputError("--pick N chooses pictures, and --out DIR takes them. Give both.")
    if label_format is LabelFormat.MASKS:
        raise InputError("review writes polygons. Use --format coco or labelme, or edgecervix segment for masks.")
    sources = with_cases(find_sources(paths, out, say, videos_in_folders=True), paths, say)
    if report.suffix.lower() not in (".html", ".htm") and report.exists():
        raise InputError(f"{report} exists, is no page, and would be overwritten. Name a file that ends in .html.")
    check_outputs([report])
    if out:
        check_out([], out, Options(label_format))
    with load_segmenter(engine) as segmenter:
        found = reviewing.review(sources, segmenter, counted)
        if not found.seen:
            raise InputError(f"No picture could be read:\n{bullets(found.errors, 100)}")
        model = segmenter.manifest.model
        table(SUMMARY_COLUMNS, summary_rows(found, model))
        say(verdict(found, model).text)
        picked = picking.pick(found.seen, pick) if pick else []
        write_file(report, review_report(found, segmenter, paths, picked, with_images=images))
        say(f"Wrote {report}")
        errors = found.errors
        if out:
            tally = segment_into(out, reviewing.as_sources(picked), segmenter, Options(label_format), say, counted)
            tell(tally, out, label_format)
            say(f"Correct the polygons in a labelling tool. Then: edgecervix adapt {shlex.quote(str(out))} --out MODEL")
            errors = errors + tally.errors
    check_read(errors)
