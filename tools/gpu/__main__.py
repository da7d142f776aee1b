"""Trains, builds, gates, streams and times on this machine's NVIDIA GPU, and prints one table."""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from edgecervix.backends.registry import BACKENDS
from edgecervix.backends.tensorrt import library
from edgecervix.core.choices import BackendName
from edgecervix.core.errors import InputError
from edgecervix.core.hardware import cpu_name
from edgecervix.core.identity import software_version
from edgecervix.data.phantom import write_phantoms
from tools.gpu.checks import CHECKOUT, STARTER, Checks
from tools.markdown import print_table

_TRAINING = {"ew-wnet": ["--steps", 600], "mask-rcnn": ["--steps", 300]}
_REHEARSAL = {"ew-wnet": ["--steps", 150, "--size", 32], "mask-rcnn": ["--steps", 100, "--size", 64, "--batch", 4]}


class Table:
    def __init__(self) -> None:
        self.rows: list[tuple[str, str, str]] = []

    def check(self, name: str, run: Callable[..., str], *arguments: object, skip: str | None = None) -> str | None:
        """Returns None if it passed, or else why whatever needs it is skipped. No failure stops the other checks."""
        print(f"{name}...", file=sys.stderr, flush=True)
        try:
            result, figures = ("skipped", skip) if skip else ("passed", run(*arguments))
        except Exception as error:
            result, figures = "FAILED", " ".join(str(error).split()).replace("|", "/")
        self.rows.append((name, result, figures))
        return None if result == "passed" else skip or f"needs: {name}"


def machine() -> str:
    runtime = BACKENDS[BackendName.TENSORRT].runtime()
    cuda = library.driver_for(library.tensorrt()).get_driver_version()
    return (
        f"{runtime.device}; {runtime}; driver for CUDA {cuda // 1000}.{cuda % 1000 // 10}; {cpu_name()};"
        f" {platform.platform()}; Python {platform.python_version()}; edgecervix {software_version()}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.gpu", description=__doc__)
    parser.add_argument("--data", type=Path, help="Images with masks to train and gate on. Default: phantoms.")
    parser.add_argument("--peer-python", type=Path, help="A Python with Ultralytics. Default: install one.")
    parser.add_argument("--no-peer", action="store_true", help="Leave Ultralytics out.")
    parser.add_argument("--rehearsal", action="store_true", help="Small networks and no peer, for the test double.")
    options, table = parser.parse_args(), Table()
    try:
        table.rows.append(("machine", "", machine()))
    except InputError as error:
        sys.exit(str(error))
    work = Path(tempfile.mkdtemp(prefix="edgecervix-gpu-"))
    os.environ["EDGECERVIX_CACHE"] = str(work / "cache")
    checks = Checks(work, options.data.resolve() if options.data else write_phantoms(work / "phantoms", 48))

    table.check("backend contract", checks.contract)
    unbuilt = {}
    for model, training in {STARTER: [], **(_REHEARSAL if options.rehearsal else _TRAINING)}.items():
        untrained = table.check(f"train {model}", checks.train, model, *training) if training else None
        for precision in ("fp16", "int8"):
            name, frames = f"{model} {precision}", 10 if options.rehearsal else 150
            unbuilt[name] = table.check(f"build and gate {name}", checks.build, model, precision, skip=untrained)
            table.check(f"stream {name}", checks.stream, model, precision, frames, skip=unbuilt[name])

    no_peer = "left out" if options.no_peer or options.rehearsal else None
    python = options.peer_python.absolute() if options.peer_python else CHECKOUT / ".venv-peer/bin/python"
    if not (no_peer or options.peer_python):
        no_peer = table.check("install the peer", checks.install_peer, python.parents[1])
    no_peer = table.check("build the peer", checks.build_peer, python, skip=no_peer)
    no_starter = unbuilt[f"{STARTER} fp16"] or unbuilt[f"{STARTER} int8"]
    table.check("frame to outline, 1080p", checks.speed, None if no_peer else python, skip=no_starter)

    print()
    print_table(["check", "result", "figures"], table.rows)
    print(f"Every command's output is in {work / 'log.txt'}")
    sys.exit(any(result == "FAILED" for _, result, _ in table.rows))


if __name__ == "__main__":
    main()
