"""The command line. Commands import their work only when they run, so that help is quick."""

import os
import sys
from itertools import pairwise
from typing import Annotated

import typer

from edgecervix.cli import (
    adapt,
    build_engine,
    check_data,
    doctor,
    evaluate,
    export,
    export_exam,
    profile,
    review,
    segment,
    stream,
    train,
)
from edgecervix.cli.output import complain
from edgecervix.core.errors import EdgeCervixError, InputError


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"edgecervix {version('edgecervix')}")
        raise typer.Exit


def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Outlines the cervix in colposcope video. It finds a region and diagnoses nothing.

    Exit status: 0 done, 1 failed, 2 wrong usage or bad input, 3 an accuracy or latency check failed.
    """


def _application() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None, callback=_root)
    for command in (
        stream.stream,
        build_engine.build_engine,
        segment.segment,
        review.review,
        evaluate.evaluate,
        profile.profile,
        train.train_command(),
        adapt.adapt,
        check_data.check_data,
        export_exam.export_exam,
        export.export,
        doctor.doctor,
    ):
        app.command()(command)
    return app


def _refuse_stray_addresses(words: list[str]) -> None:
    """Any later error would quote the address, and with it a camera's password."""
    for before, word in pairwise(["", *words]):
        if "://" in word and "--camera" not in (before, word.partition("=")[0]):
            raise InputError("An address goes only after stream --camera. Elsewhere, name a file.")


def main(arguments: list[str] | None = None) -> None:
    # Commands spread whole pictures over the cores. OpenCV's own threads would only spin beside theirs.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    try:
        _refuse_stray_addresses(sys.argv[1:] if arguments is None else arguments)
        _application()(arguments, prog_name="edgecervix")
    except EdgeCervixError as error:
        complain(str(error))
        sys.exit(error.exit_status)
    except OSError as error:
        complain(f"{error.filename or 'A file'}: {error.strerror or error}. Check its permissions and the free space.")
        sys.exit(1)
