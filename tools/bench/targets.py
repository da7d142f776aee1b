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
from tools.bench.outline import ORT, OURS, OURS_JPEG, least_ratio, prepare_peer, side_by_side
from tools.bench.plot import write_plot
from tools.markdown import print_table


def main(
    data: Path,
    engine: Annotated[list[Path] | None, typer.Option(help="Another engine to time and score.")] = None,
    work: Path = Path("runs/peer"),
    peer_python: Path | None = None,
    peer_epochs: Annotated[int, typer.Option(help="With 0 the peer is only timed, and not trained or scored.")] = 100,
    plot: Path | None = None,
) -> None:
    data, work = data.resolve(), work.resolve()
    python = prepare_peer(data, work, peer_python, peer_epochs)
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

    ours, from_jpeg = found[OURS], found[OURS_JPEG]
    at_256, at_640, peer_jpeg, decoders = (
        [figures for name, figures in found.items() if words in name]
        for words in ("-seg at 256", "-seg at 640", "peer at 256, from JPEG", "Decoding alone")
    )
    start = min(f.start_seconds for f in (*at_256, *peer_jpeg)) / min(ours.start_seconds, from_jpeg.start_seconds)
    rows = [
        ("A 1080p camera JPEG to outline, against the peer", "≥ 4×", f"{least_ratio(peer_jpeg, from_jpeg):.1f}×"),
        (
            "The same, over the fastest eighth-size decode alone",
            "≤ 1.25×",
            f"{1 / least_ratio(decoders, from_jpeg):.2f}×",
        ),
        ("Its agreement with a full decode", "≥ 0.99", f"{commands.jpeg_agreement:.3f}"),
        ("A decoded 1080p frame to outline, against the peer", "≥ 16×", f"{least_ratio(at_256, ours):.1f}×"),
        ("Against its default 640 px", "≥ 60×", f"{least_ratio(at_640, ours):.1f}×"),
        ("With only ONNX Runtime, against 256 px", "≥ 5×", f"{least_ratio(at_256, found[ORT]):.1f}×"),
        ("p99 over p50", "≤ 2×", f"{ours.p99_ms / ours.p50_ms:.2f}×"),
        ("`stream` at 1080p and 30 fps, with one viewer", "≤ 10% of a core", f"{load:.1%}"),
        ("Its peak memory", "≤ 150 MB", f"{peak_mb:.0f} MB"),
        ("Peak memory of `stream --video` on 1080p MJPEG", "≤ 150 MB", f"{commands.mjpeg_mb:.0f} MB"),
        ("Start to first outline, against the peer", "≥ 10×", f"{start:.1f}×"),
        ("`segment` on 12-megapixel photos, against the peer", "≥ 10×", f"{commands.segment_ratio:.1f}×"),
        ("`stream --video` on H.264, of the rate of decoding alone", "≥ 85%", f"{commands.video_share:.0%}"),
        ("The same with a sensor's grain, at 8 Mbit/s", "–", f"{commands.grainy_video_share:.0%}"),
        ("`stream --video --save`, against the peer with `save=True`", "≥ 4×", f"{commands.save_ratio:.1f}×"),
        ("`edgecervix --help`", "about 0.3 s", f"{commands.help_seconds:.2f} s"),
    ]
    print_table(["Work", "Target", "Measured"], rows)

    from tools.bench.training import waiting_share  # last, since PyTorch's threads would disturb the rest

    print(f"Making examples takes {waiting_share(data / 'iarc/train'):.0%} of a training step of edgenet.")


if __name__ == "__main__":
    typer.run(main)
