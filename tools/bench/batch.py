"""`segment --crops` side by side with the peer's `save_crop`, and the memory of `review` on 10,000 pictures.

    python -m tools.bench.batch DATA [--peer-python PYTHON --peer ENGINE]

`tools.bench.targets` makes the peer's environment and its 256 px engine. Without them, only ours is timed.
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import typer

from edgecervix.data.readers.layouts import open_dataset
from edgecervix.evaluation.profiling import hardware
from edgecervix.imaging.images import encode_jpeg, read_image
from tools.bench.commands import _CLI, _copies, _timed
from tools.markdown import print_table

_SIZES = 224, 512


def _crops(folder: Path, photos: str, peer: tuple[Path, Path] | None, rounds: int) -> None:
    """The contenders take turns, and each ratio is of the round that flatters ours least."""
    lines = {f"`segment --crops {size}`": (*_CLI, "segment", photos, "--crops", size, "--out") for size in _SIZES}
    if peer:
        lines["The peer with `save_crop`"] = (peer[0], Path(__file__).with_name("peer_crops.py"), peer[1], photos)
    runs: dict[str, list[tuple[float, float, int]]] = {label: [] for label in lines}
    for number in range(rounds):
        for place, (label, line) in enumerate(lines.items()):
            out = folder / f"out-{number}-{place}"
            runs[label].append((*_timed(*line, out), sum(path.is_file() for path in out.glob("crops/**/*"))))
    theirs = np.array(list(runs.values())[-1])[:, 0]
    rows = [
        (label, *(f"{v:.4g}" for v in np.median(run, 0)), f"{min(theirs / np.array(run)[:, 0]):.1f}×" if peer else "–")
        for label, run in runs.items()
    ]
    print_table(["Photos of 12 megapixels", "Seconds", "Peak MB", "Crops", "Against the peer"], rows)


def _review(folder: Path, pictures: list[bytes], count: int) -> None:
    page, many = folder / "review.html", _copies(str(folder / "pictures"), pictures, count)
    seconds, megabytes = _timed(
        *_CLI, "review", many, "--report", page, "--images", "--pick", 50, "--out", folder / "p"
    )
    row = f"{count:,} pictures", f"{seconds:.1f}", f"{megabytes:.0f}", page.stat().st_size >> 10
    print_table(["`review --images --pick 50`", "Seconds", "Peak MB", "The page, kB"], [row])


def main(
    data: Path,
    peer_python: Path | None = None,
    peer: Path | None = None,
    photos: int = 100,
    pictures: int = 10_000,
    rounds: int = 3,
) -> None:
    if bool(peer) != bool(peer_python):
        sys.exit("Give both --peer and --peer-python, or neither.")
    samples = open_dataset(data / "iarc/train").samples
    grain = np.random.default_rng(0).integers(0, 8, (3000, 4000, 3), np.uint8)
    large = [encode_jpeg(cv2.add(cv2.resize(read_image(s.image), (4000, 3000)), grain), 90) for s in samples[:5]]
    print(hardware(), end="\n\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _timed(*_CLI, "segment", samples[0].image, "--out", folder / "warm")  # builds the cached engine
        _crops(folder, _copies(f"{name}/photos", large, photos), (peer_python, peer) if peer else None, rounds)
        _review(folder, [sample.image.read_bytes() for sample in samples], pictures)


if __name__ == "__main__":
    typer.run(main)
