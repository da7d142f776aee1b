from pathlib import Path
from typing import Annotated

import typer

from edgecervix.cli.common import load_segmenter, note_idle_accelerators
from edgecervix.cli.output import say, table
from edgecervix.core.errors import EdgeCervixError


def doctor(
    engine: Annotated[
        Path | None, typer.Option(help="Also self-test and time this engine's folder, or a model's.")
    ] = None,
    json_file: Annotated[
        Path | None,
        typer.Option("--json", help="Write this device's record to a JSON file. Default engine: the starter."),
    ] = None,
) -> None:
    """List this machine's runtimes, GPU, CPU features and cameras, and how to install what is missing."""
    from edgecervix.core.files import check_outputs, write_file
    from edgecervix.doctor import examine, findings, holds_engine, record_of_failure, survey

    if engine is None and json_file is None:
        table(["what", "found"], survey())
        note_idle_accelerators()
        return
    check_outputs([json_file], _own_files(engine))
    failure = None
    try:
        with load_segmenter(engine) as segmenter:
            record = examine(segmenter, engine)
    except EdgeCervixError as error:
        if not (engine and holds_engine(engine)):
            raise
        record, failure = record_of_failure(engine, error), error  # or the last run's pass would stay on file
    table(["what", "found"], [*survey(), *findings(record)])
    if json_file:
        write_file(json_file, record.to_json())
        say(f"Wrote {json_file}")
    if failure:
        raise failure


def _own_files(folder: Path | None) -> list[Path]:
    from edgecervix.formats import engine, model

    if folder is None or not folder.is_dir():
        return []
    # An earlier record may lie beside the engine, and be replaced.
    return [
        path for path in folder.iterdir() if path.suffix != ".json" or path.name in (engine.MANIFEST, model.MANIFEST)
    ]
