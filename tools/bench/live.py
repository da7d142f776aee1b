"""`stream` on a 1080p MJPEG camera at 30 fps with one viewer, and a soak with viewers coming and going. Linux only.

    python -m tools.bench.live [--soak-frames 100000]

The camera is the tests' loopback server; for the soak it sends 640×480 at 200 fps.
"""

import json
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import typer
from websockets.exceptions import WebSocketException

from edgecervix.evaluation.profiling import hardware
from tests.support.cameras import MjpegServer, wait_for
from tests.support.streaming import Stream, viewer
from tools.markdown import print_table


def _memory_mb(stream: Stream, field: str) -> float:
    lines = Path(f"/proc/{stream.process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def _cpu_seconds(stream: Stream) -> float:
    return sum(map(int, Path(f"/proc/{stream.process.pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def camera(profile: Path, seconds: float) -> tuple[float, float]:
    """Returns the share of a core, and the peak in MB."""
    with MjpegServer((1920, 1080)).start() as server, Stream("--camera", server.url, "--profile", profile) as stream:
        with viewer(stream.url) as ask:
            wait_for(lambda: ask()[1])
            cpu, started, shown = _cpu_seconds(stream), time.monotonic(), 0
            while time.monotonic() - started < seconds:
                shown += bool(ask()[1])
        load, peak = (_cpu_seconds(stream) - cpu) / seconds, _memory_mb(stream, "VmHWM")
        stream.interrupt()
    figures = json.loads(profile.read_text())
    print(
        f"{figures['fps']} fps, {figures['dropped']} of {figures['frames']} dropped,"
        f" {shown / seconds:.1f} fps at the viewer,"
    )
    print(f"{load:.0%} of one core, {peak:.0f} MB at the peak\n")
    print_table(
        ["Stage", "p50 ms", "p99 ms"],
        [(stage, f"{v['p50']:.2f}", f"{v['p99']:.2f}") for stage, v in figures["latency_ms"].items()],
    )
    return load, peak


def soak(profile: Path, frames: int) -> None:
    totals, memory, visits = [], [], 0
    server = MjpegServer(fps=200)
    with server.start(), Stream("--camera", server.url, "--frames", frames, "--profile", profile) as stream:
        while stream.process.poll() is None:
            with suppress(OSError, WebSocketException, StopIteration):
                with viewer(stream.url) as ask:
                    totals += [status["stage_ms"]["total"] for status, jpeg in (ask() for _ in range(100)) if jpeg]
                memory.append(_memory_mb(stream, "VmRSS"))
                visits += 1
            time.sleep(0.2)
    print(f"Soak: {json.loads(profile.read_text())['frames']} frames, {visits} visits\n")
    fifths = zip(np.array_split(totals, 5), np.array_split(memory[2:-1], 5), strict=True)
    rows = [
        (n, f"{np.percentile(ms, 99):.2f}", f"{mb[0]:.1f}", f"{mb[-1]:.1f}") for n, (ms, mb) in enumerate(fifths, 1)
    ]
    print_table(["Fifth", "p99 ms", "MB at its start", "MB at its end"], rows)


def main(seconds: float = 20, soak_frames: int = 0) -> None:
    print(hardware())
    with tempfile.TemporaryDirectory() as folder:
        camera(Path(folder, "camera.json"), seconds)
        if soak_frames:
            soak(Path(folder, "soak.json"), soak_frames)


if __name__ == "__main__":
    typer.run(main)
