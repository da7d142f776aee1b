"""The model card's figures, through an engine.

    python -m tools.starter.measure DATA [--engine E] [--split val]

Needs the dev extra, and the Debian package mate-backgrounds. Use --split val while choosing anything.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import typer

from edgecervix import Segmenter
from edgecervix.core.types import Image, Mask
from edgecervix.data.dataset import Sample
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.data.synthetic.scenes import scene
from edgecervix.evaluation.scores import score_fixed, score_samples, summarise
from edgecervix.evaluation.statistics import Estimate, estimate
from edgecervix.imaging.images import read_image
from edgecervix.imaging.overlap import dice
from tools.markdown import print_table
from tools.starter.hints import hint_rates
from tools.starter.negatives import in_crops, measuring_sources, validation_sources
from tools.starter.parts import parts
from tools.starter.shifts import SHIFTS
from tools.starter.tracking import jitter_ratio, motion_loss, real_clips


def shift_losses(segmenter: Segmenter, samples: Sequence[Sample]) -> dict[str, Estimate]:
    """Dice on each picture as it is, less Dice on the shifted one."""
    pairs = [(read_image(sample.image), sample.mask()) for sample in samples]

    def scored(image: Image, mask: Mask) -> float:
        return dice(segmenter(image).mask, mask)

    plain = np.array([scored(*pair) for pair in pairs])
    return {name: estimate(plain - [scored(*shift(*pair)) for pair in pairs]) for name, shift in SHIFTS.items()}


def lesion_coverage(segmenter: Segmenter, samples: Iterable[Sample]) -> Iterator[tuple[float, float]]:
    """The share of a patch at the edge that lies within the outline: as it is, and painted white or bloody."""
    for number, sample in enumerate(samples):
        image, mask = read_image(sample.image), sample.mask()
        edge = max(cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
        for quarter, colour in enumerate([(225, 225, 240), (30, 25, 130)] * 2):
            centre = edge[(len(edge) * quarter // 4 + 37 * number) % len(edge)].ravel().tolist()
            patch = (
                cv2.circle(np.zeros(mask.shape, np.uint8), centre, int(0.25 * mask.sum() ** 0.5), (1,), -1) > 0
            ) & mask
            painted = np.where(patch[..., None], 0.2 * image + 0.8 * np.array(colour), image).astype(np.uint8)
            yield segmenter(image).mask[patch].mean(), segmenter(painted).mask[patch].mean()


def _found(segmenter: Segmenter, images: Iterable[Image]) -> str:
    found = [segmenter(image).found for image in images]
    return f"{sum(found)} of {len(found)} ({np.mean(found):.1%})"


def _device_rows(segmenter: Segmenter, sets: dict[str, Sequence[Sample]]) -> Iterator[Sequence[object]]:
    mean = segmenter.manifest.model.mean_mask_array()
    for name, samples in sets.items():
        metric = "dice" if samples[0].mask_from else "box_iou"
        scores = score_samples(segmenter.outliner, samples)
        fixed = [score_fixed(mean, s, s.mask()) for s in samples]
        yield (
            name,
            len(samples),
            "Dice" if metric == "dice" else "box IoU",
            summarise(scores, metric),
            f"{summarise(fixed, metric).mean:.3f}",
            sum(s.overlap < 0.5 for s in scores),
            sum(s.found for s in scores),
        )


def main(data: Path, engine: Path | None = None, split: str = "test") -> None:
    known, names = parts(data), ("iarc", "jhpiego", "mobileodt")
    sets = {name: (known.val[name] if split == "val" else open_dataset(data / name / "test")).samples for name in names}
    stains = known.val["iarc-phases"] if split == "val" else known.kept_out_stains
    masked = [*sets["iarc"], *sets["jhpiego"]]
    by_stain = {
        f"mobileodt, {phase}": [s for s in sets["mobileodt"] if s.phase == phase]
        for phase in ("saline", "acetic", "green", "lugol")
    }
    with Segmenter.load(engine) as segmenter:
        print(segmenter.manifest, end="\n\n")
        rows = _device_rows(segmenter, sets | {name: samples for name, samples in by_stain.items() if samples})
        print_table(["Set", "Images", "Measure", "Score", "Mean mask", "Under 0.5", "Found"], rows)
        losses = shift_losses(segmenter, masked)
        print_table(
            ["Shift", "Strength", "Dice lost"], [(name, SHIFTS[name].__doc__, lost) for name, lost in losses.items()]
        )

        pictures = {
            f"iarc-phases, {phase}": [s.image for s in stains if s.phase == phase]
            for phase in sorted({s.phase for s in stains} - {None})
        }
        pictures["iarc-phases, all"] = [sample.image for sample in stains]
        rows = [(name, _found(segmenter, map(read_image, paths))) for name, paths in pictures.items()]
        photos = list(in_crops(measuring_sources() if split == "test" else validation_sources()))
        rows.append((f"no cervix: crops of {len(dict(photos))} photographs", _found(segmenter, (i for _, i in photos))))
        rows.append(("no cervix: generated scenes, new seeds", _found(segmenter, map(scene, range(50_000, 50_400)))))
        print_table(["Pictures", "Found"], rows)

        plain, painted = np.mean(list(lesion_coverage(segmenter, masked)), 0)
        print(f"A patch at the edge is {plain:.1%} inside the outline, and {painted:.1%} when painted as a lesion.\n")
        rates = hint_rates(segmenter, masked)
        print_table(
            ["Hint", "Good pictures", "Spoiled pictures"],
            [(hint, f"{a:.0%}", f"{b:.0%}") for hint, (a, b) in rates.items()],
        )
        print(f"track: jitter × {jitter_ratio(segmenter, real_clips(masked[::3], 0)):.2f}; Dice lost in motion:")
        print(
            *(
                f"{motion_loss(segmenter, real_clips(masked[::3], motion)):+.4f} at motion {motion}"
                for motion in (1, 3)
            ),
            sep="\n",
        )


if __name__ == "__main__":
    typer.run(main)
