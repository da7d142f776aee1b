from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from edgecervix.cli.common import EngineOption, load_segmenter
from edgecervix.cli.output import latency_table, say
from edgecervix.core.choices import Choice
from edgecervix.core.errors import EdgeCervixError, InputError


class Display(Choice):
    WEB = "web"
    NONE = "none"


def stream(
    camera: Annotated[
        str | None,
        typer.Option(
            metavar="INDEX|DEVICE|URL|-",
            help="A USB camera; an http, rtsp or tcp address; or a pipe, with - for standard input.",
        ),
    ] = None,
    video: Annotated[Path | None, typer.Option(help="A video file.")] = None,
    demo: Annotated[bool, typer.Option("--demo", help="A synthetic cervix.")] = False,
    engine: EngineOption = None,
    config: Annotated[
        Path | None, typer.Option(help="Settings in a TOML file. With it, an absent camera or folder is waited for.")
    ] = None,
    display: Annotated[Display | None, typer.Option(help="Default: web, or none with --save.")] = None,
    host: Annotated[
        str | None, typer.Option(help="Default: 127.0.0.1. From another machine, the page needs the printed token.")
    ] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Default: 8750. 0 takes a free one.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the page, where there is a desktop.")] = True,
    frames: Annotated[int | None, typer.Option(min=1, help="Stop after this many results.")] = None,
    profile: Annotated[Path | None, typer.Option(help="Write the latency figures to this JSON file.")] = None,
    save: Annotated[Path | None, typer.Option(help="Write every frame, with its outline, to this MP4 file.")] = None,
    captures: Annotated[Path | None, typer.Option(help="Keep exams and their captures in this folder.")] = None,
    language: Annotated[
        str | None, typer.Option(metavar="CODE|FILE", help="Of the page: en, es, fr, pt, sw, or your own translation.")
    ] = None,
) -> None:
    """Show a camera, a video or the demo with the cervix outlined."""
    from edgecervix.core.files import check_outputs, write_json
    from edgecervix.core.schema import validated
    from edgecervix.live.config import StreamConfig, read_config
    from edgecervix.live.session import Session, run

    options = {
        "camera": camera,
        "engine": engine,
        "host": host,
        "port": port,
        "captures": captures,
        "language": language,
    }
    stored = read_config(config).model_dump() if config else {}
    merged = stored | {key: value for key, value in options.items() if value is not None}
    settings = validated(StreamConfig, merged | ({"camera": None} if video or demo else {}), "An option", "Correct it.")
    given = (camera is not None) + (video is not None) + demo
    if given > 1 or not (given or settings.camera):
        raise InputError("Give one of --camera, --video and --demo, or a --config that names a camera.")
    web = display is Display.WEB or (display is None and not save)
    if captures and not web:
        raise InputError("Captures are made from the page. Use --display web with --captures.")
    if save and (save.suffix.lower() != ".mp4" or (demo and not frames)):
        raise InputError("--save needs a file that ends in .mp4 and, since the demo never ends, --frames with --demo.")
    check_outputs((profile, save), [video, config])

    figures = run(Session(settings, video, web, browser, config is not None, save, frames), load_segmenter, say)
    latency_table(figures.latency_ms)
    say(f"{figures.frames} frames at {figures.fps:.1f} fps, {figures.dropped} dropped")
    if profile:
        write_json(profile, asdict(figures))
    if save:
        say(f"Wrote {save}")
    if figures.without_outline:
        raise EdgeCervixError(
            f"The engine failed on {figures.without_outline} frames. Rebuild it with edgecervix build-engine."
        )
