from itertools import zip_longest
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
    frames: Annotated[int, typer.Option(min=1, help="Frames in each round.")] = 1000,
) -> None:
    """Time each stage from frame to outline."""
    from edgecervix.core.files import check_outputs, write_file
    from edgecervix.core.sizes import parse_size
    from edgecervix.evaluation.profiling import check_comparable, hardware, measure, read_baseline, rounds_of, timing
    from edgecervix.formats.latency import Profile

    size_wh = parse_size(size)
    check_outputs([json_file], [baseline])
    earlier = read_baseline(baseline, len(chosen(engines))) if baseline else []
    timings, faults = [], []
    for engine, old in zip_longest(chosen(engines), earlier):
        with load_segmenter(engine) as segmenter:
            if baseline:
                check_comparable(old, segmenter.manifest, size_wh, baseline)
            rounds, verdict = measure(rounds_of(segmenter.outliner, size_wh, frames), old)
            timings.append(new := timing(rounds, segmenter.manifest, size_wh))
        latency_table(new.latency_ms)
        say(f"{new.fps:.0f} fps at {size_wh[0]}×{size_wh[1]}, best of {len(rounds)} rounds, on {hardware()}")
        if verdict.machine > 1.05:
            say(
                f"The machine itself is {verdict.machine - 1:.0%} slower than when the baseline was written."
                " The baseline's times are raised to match, up to double, so a small regression could hide."
            )
        faults += [f"{new.model} {new.backend} {new.precision}: {fault}" for fault in verdict.faults]
    if json_file:
        write_file(json_file, Profile(hardware=hardware(), engines=timings).to_json())
    if faults:
        raise CheckError(f"Slower than {baseline}:\n{bullets(faults)}\nCheck that the machine is idle and cool.")
    if baseline:
        say(f"No slower than {baseline}")
