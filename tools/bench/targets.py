"""Every speed target, in one run. Run it on a quiet machine, on Linux.

    python -m tools.bench.targets DATA [--engine E]... [--plot FILE.png]

The first run makes an environment for the peer and trains it, which takes about 20 minutes, and can be resumed.
"""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from edgecervix.evaluation.profiling import hardware
from tools.bench.commands import time_commands
from tools.bench.live import camera
from tools.bench.outline import NETWORK, ORT, OURS, prepare_peer, side_by_side
from tools.bench.plot import write_plot
from tools.markdown import print_table


def main(
    data: Path,
    engine: Annotated[list[Path] | None, typer.Option(help="Another engine to time and score.")] = None,
    work: Path = Path("runs/peer"),
    peer_python: Path | None = None,
    plot: Path | None = None,
) -> None:
    data, work = data.resolve(), work.resolve()
    python = prepare_peer(data, work, peer_python)
    print(hardware(), end="\n\n")
    found = side_by_side(data, work, python, engine or [])
    print_table(
        ["Contender", "p50 ms", "p99 ms", "`iarc` Dice", "`jhpiego` Dice"],
        [(name, f"{f.p50_ms:.2f}", f"{f.p99_ms:.2f}", *(f.dices or ["–"] * 2)) for name, f in found.items()],
    )
    if plot:
        write_plot(found, plot)
    with tempfile.TemporaryDirectory() as folder:
        load, peak_mb = camera(Path(folder, "camera.json"), 15)
    commands = time_commands(data, python, work / "untrained-256_openvino_model")

    ours, jpeg_floor = found[OURS], commands.decode_ms + found[NETWORK].p50_ms
    at_256, at_640 = ([f for name, f in found.items() if f"-seg at {size}" in name] for size in (256, 640))
    ms_256, ms_640 = (min(f.p50_ms for f in peers) for peers in (at_256, at_640))
    start = min(f.start_seconds for f in at_256) / ours.start_seconds
    rows = [
        ("Frame to outline, against the peer at 256 px", "≥ 8×", f"{ms_256 / ours.p50_ms:.1f}×"),
        ("Against its default 640 px", "≥ 30×", f"{ms_640 / ours.p50_ms:.1f}×"),
        ("With only ONNX Runtime, against 256 px", "≥ 5×", f"{ms_256 / found[ORT].p50_ms:.1f}×"),
        ("p99 over p50", "≤ 2×", f"{ours.p99_ms / ours.p50_ms:.2f}×"),
        ("JPEG to outline, over a reduced decode plus the network", "≤ 1.25×", f"{commands.jpeg_ms / jpeg_floor:.2f}×"),
        ("Its agreement with the array path", "≥ 0.99", f"{commands.jpeg_agreement:.3f}"),
        ("`stream` at 1080p and 30 fps, with one viewer", "≤ 30% of a core", f"{load:.0%}"),
        ("Its peak memory", "≤ 250 MB", f"{peak_mb:.0f} MB"),
        ("Start to first outline", "≥ 3× the peer, about 1 s", f"{start:.1f}×, {ours.start_seconds:.2f} s"),
        ("`segment` on 12-megapixel photos", "≥ 4× the peer", f"{commands.segment_ratio:.1f}×"),
        ("`stream --video` on H.264, of the rate of decoding alone", "≥ 80%", f"{commands.video_share:.0%}"),
        ("The same with a sensor's grain, at 8 Mbit/s", "–", f"{commands.grainy_video_share:.0%}"),
        ("`edgecervix --help`", "about 0.3 s", f"{commands.help_seconds:.2f} s"),
    ]
    print_table(["Work", "Target", "Measured"], rows)

    from tools.bench.training import waiting_share  # last, since PyTorch's threads would disturb the rest

    print(f"Making examples takes {waiting_share(data / 'iarc/train'):.0%} of a training step of edgenet.")


if __name__ == "__main__":
    typer.run(main)
