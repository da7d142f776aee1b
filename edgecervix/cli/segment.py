from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgecervix.batch.choices import LabelFormat
from edgecervix.cli.common import EngineOption, load_segmenter
from edgecervix.cli.output import counted, say
from edgecervix.core.errors import InputError, bullets
from edgecervix.core.sizes import MAX_SIDE

if TYPE_CHECKING:
    from edgecervix.batch.segmenting import Tally

PathsArgument = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="Pictures, videos, exams, or folders of them.")
]


def segment(
    paths: PathsArgument,
    out: Annotated[Path, typer.Option(help="The folder for the results. Repeat a stopped command to resume it.")],
    crops: Annotated[
        int | None,
        typer.Option(metavar="SIZE", min=16, max=MAX_SIDE, help="Also write square crops, this many pixels wide."),
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="A crop's margin on each side, as a share of the cervix's longer side."),
    ] = None,
    best: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Keep each video's N best frames, and read those in folders.")
    ] = None,
    label_format: Annotated[
        LabelFormat,
        typer.Option("--format", case_sensitive=False, help="Masks, or pictures with polygons for a labelling tool."),
    ] = LabelFormat.MASKS,
    engine: EngineOption = None,
) -> None:
    """Outline pictures and videos: masks or polygons, crops, and a table of results."""
    from edgecervix.batch.segmenting import Options, check_out, segment_into
    from edgecervix.batch.sources import find_sources, with_cases
    from edgecervix.imaging.crops import MARGIN, check_margin

    if margin is not None and not crops:
        raise InputError("--margin is the margin of crops. Add --crops SIZE.")
    options = Options(label_format, crops, MARGIN if margin is None else margin, best)
    check_margin(options.margin)
    sources = find_sources(paths, out, say, videos_in_folders=bool(best))
    if label_format is not LabelFormat.MASKS:
        sources = with_cases(sources, paths, say)
    check_out(sources, out, options)
    if best and not any(source.is_video for source in sources):
        say("--best chooses among a video's frames. There is no video here, so every picture is kept.")
    with load_segmenter(engine) as segmenter:
        tally = segment_into(out, sources, segmenter, options, say, counted)
    tell(tally, out, options.format, crops=bool(crops))
    check_read(tally.errors)


def tell(tally: "Tally", out: Path, label_format: LabelFormat, *, crops: bool = False) -> None:
    from edgecervix.batch.table import RESULTS

    what = "masks" if label_format is LabelFormat.MASKS else f"pictures with {label_format} polygons"
    say(f"Wrote {tally.done - tally.edited} {what}{', their crops' * crops} and {out / RESULTS}")
    notes = {
        "Already done by an earlier run": tally.resumed,
        "No cervix found": tally.not_found,
        "Masks that a person has edited, left as they are": tally.edited,
    }
    for note, count in notes.items():
        if count:
            say(f"{note}: {count}")


def check_read(errors: list[str]) -> None:
    if errors:
        raise InputError(f"{len(errors)} could not be used, and the rest are done:\n{bullets(errors, 100)}")
