from pathlib import Path
from typing import Annotated

import typer

from edgecervix.cli.common import EngineOption, load_segmenter
from edgecervix.cli.output import counted, say
from edgecervix.core.errors import InputError, bullets


def segment(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Images, or folders of them.")],
    out: Annotated[Path, typer.Option(help="The folder for the masks and results.csv.")],
    engine: EngineOption = None,
) -> None:
    """Write a mask for each image, and a table of results."""
    from edgecervix.batch.segmenting import RESULTS, plan, segment_files

    tasks = plan(paths, out)
    with load_segmenter(engine) as segmenter:
        outcomes = segment_files(tasks, lambda path: segmenter(segmenter.read(path)), out)
        errors = [error for error in counted(outcomes, "Segmenting", len(tasks)) if error]
    say(f"Wrote {len(tasks) - len(errors)} masks and {out / RESULTS}")
    if errors:
        raise InputError(f"{len(errors)} of {len(tasks)} images could not be read:\n{bullets(errors, 100)}")
