"""How much of the gap to the starter `adapt` closes on a new device, from 50 boxes. Run it again to resume.

python -m tools.starter.adaptation DATA
"""

import subprocess
import sys
from pathlib import Path
from time import perf_counter

import typer

from edgecervix import Segmenter
from edgecervix.core.files import write_file
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.data.splits import shuffled
from edgecervix.data.tables import format_table
from edgecervix.evaluation.scores import score_samples, summarise
from tools.markdown import print_table


def _edgecervix(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "edgecervix", *map(str, arguments)], check=True)


def main(data: Path, work: Path = Path("runs/adaptation"), boxes: int = 50) -> None:
    parent, adapted, left_out = work / "parent", work / "adapted", work / "left-out.csv"
    if not (parent / "model.json").exists():
        _edgecervix(
            "train",
            "edgenet",
            data / "iarc/train",
            data / "jhpiego/train",
            "--steps",
            2400,
            "--size",
            96,
            "--out",
            parent,
        )
    if not (adapted / "model.json").exists():
        others = shuffled(open_dataset(data / "mobileodt/train"))[boxes:]
        write_file(left_out, format_table([("file",), *((str(sample.image.resolve()),) for sample in others)]))
        started = perf_counter()
        _edgecervix("adapt", data / "mobileodt/train", "--exclude", left_out, "--model", parent, "--out", adapted)
        print(f"adapt took {perf_counter() - started:.0f} s")

    rows = []
    for name, model in (("never saw MobileODT", parent), (f"adapted on {boxes} boxes", adapted), ("starter", None)):
        with Segmenter.load(model) as segmenter:
            scores = [
                summarise(score_samples(segmenter.outliner, open_dataset(data / folder)), metric)
                for folder, metric in (("mobileodt/test", "box_iou"), ("iarc/test", "dice"))
            ]
            rows.append((name, segmenter.manifest.precision, *scores))
    print_table(["Model", "Precision", "`mobileodt/test` box IoU", "`iarc/test` Dice"], rows)
    before, after, starter = (row[2].mean for row in rows)
    print(f"Gap closed: {(after - before) / (starter - before):.0%}")


if __name__ == "__main__":
    typer.run(main)
