from pathlib import Path
from typing import Annotated

import typer

from edgecervix.cli.common import EnginesOption, JsonOption, chosen, load_segmenter
from edgecervix.cli.output import latency_table, say
from edgecervix.core.errors import CheckError, bullets


def profile(
    engines: EnginesOption = None,
    json_file: JsonOption = None,
    baseline: Annotated[Path | None, typer.Option(help="Exit 3 if slower than this earlier --json file.")] = None,
    size: Annotated[str, typer.Option(help="The frames' size.")] = "1920x1080",
    frames: Annotated[int, typer.Option(min=1, help="Frames in each of three rounds.")] = 1000,
) -> None:
    """Time each stage from frame to outline."""
    from edgecervix.core.files import check_outputs, write_file
    from edgecervix.core.sizes import parse_size
    from edgecervix.evaluation.profiling import hardware, read_baseline, slowdowns, time_engine
    from edgecervix.formats.latency import Profile

    size_wh = parse_size(size)
    check_outputs([json_file], [baseline])
    earlier = read_baseline(baseline) if baseline else None
    timings = []
    for engine in chosen(engines):
        with load_segmenter(engine) as segmenter:
            timings.append(time_engine(segmenter.outliner, segmenter.manifest, size_wh, frames))
        latency_table(timings[-1].latency_ms)
        say(f"{timings[-1].fps:.0f} fps at {size_wh[0]}×{size_wh[1]}, best of three rounds, on {hardware()}")
    if json_file:
        write_file(json_file, Profile(hardware=hardware(), engines=timings).to_json())
    if baseline and earlier:
        if faults := slowdowns(earlier, timings, baseline):
            raise CheckError(f"Slower than {baseline}:\n{bullets(faults)}\nCheck that the machine is idle and cool.")
        say(f"No slower than {baseline}")
