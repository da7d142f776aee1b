"""The model card's figures, through an engine.

    python -m tools.starter.measure DATA [--engine E] [--split val]

Needs the dev extra, and the Debian package mate-backgrounds. Use --split val while choosing anything.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import typer
from scipy.stats import spearmanr

from edgecervix import Segmenter
from edgecervix.core.types import Array, Image, Mask
from edgecervix.data.dataset import Sample
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.data.synthetic.scenes import scene
from edgecervix.evaluation.scores import score_fixed, score_samples, summarise
from edgecervix.evaluation.statistics import Estimate, estimate
from edgecervix.imaging.images import read_image
from edgecervix.imaging.overlap import dice
from tools.markdown import print_table
from tools.starter.hints import hint_rates
from tools.starter.negatives import beside_the_cervix, in_crops, look_alikes, measuring_sources, validation_sources
from tools.starter.parts import parts
from tools.starter.shifts import SHIFTS
from tools.starter.tracking import jitter_ratio, motion_loss, real_clips
from tools.starter.views import VIDEO_FAULTS, WIDE_VIEWS, Change


def dices(segmenter: Segmenter, samples: Sequence[Sample], change: Change = lambda *pair: pair) -> Array:
    pairs = (change(*_pair(sample)) for sample in samples)
    return np.array([dice(segmenter(image).mask, mask) for image, mask in pairs])


@cache
def _pair(sample: Sample) -> tuple[Image, Mask]:
    return read_image(sample.image), sample.mask()


def shift_losses(segmenter: Segmenter, samples: Sequence[Sample]) -> dict[str, Estimate]:
    """Dice on each picture as it is, less Dice on the shifted one."""
    plain = dices(segmenter, samples)
    return {name: estimate(plain - dices(segmenter, samples, shift)) for name, shift in SHIFTS.items()}


def wide_view_dices(segmenter: Segmenter, samples: Sequence[Sample]) -> dict[str, Estimate]:
    return {name: estimate(dices(segmenter, samples, view)) for name, view in WIDE_VIEWS.items()}


def video_losses(segmenter: Segmenter, samples: Sequence[Sample]) -> dict[str, Estimate]:
    return {
        name: estimate(dices(segmenter, samples, sound) - dices(segmenter, samples, faulty))
        for name, (faulty, sound) in VIDEO_FAULTS.items()
    }


def cut_off(segmenter: Segmenter, samples: Sequence[Sample]) -> int:
    """How many pictures lose over a fifth of the cervix."""
    return sum(segmenter(image).mask[mask].mean() < 0.8 for image, mask in map(_pair, samples))


def self_knowledge(
    segmenter: Segmenter, masked: Sequence[Sample], boxed: Sequence[Sample]
) -> tuple[float, float, int, int]:
    """Of `expected_dice`: its rank correlation with Dice, and its mean error.

    Then, of the outlines with a box IoU under 0.5, how many lie in its lowest tenth, and how many there are.
    """
    expected = [np.array([segmenter(segmenter.read(s.image)).expected_dice for s in some]) for some in (masked, boxed)]
    true = np.array([score.dice for score in score_samples(segmenter.outliner, masked)])
    poor = np.array([score.box_iou < 0.5 for score in score_samples(segmenter.outliner, boxed)])
    caught = poor & (expected[1] <= np.quantile(expected[1], 0.1))
    return spearmanr(expected[0], true).statistic, np.abs(expected[0] - true).mean(), caught.sum(), poor.sum()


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
        print_table(["View", "Dice"], wide_view_dices(segmenter, masked).items())
        print_table(["Fault of video", "Dice lost"], video_losses(segmenter, masked).items())
        print(f"{cut_off(segmenter, masked)} of {len(masked)} pictures lose over a fifth of the cervix.")
        if segmenter.manifest.model.behaviour.dice_calibration:
            text = "expected_dice: rank correlation {:.2f}, mean error {:.3f}; {} of {} poor in its lowest tenth\n"
            print(text.format(*self_knowledge(segmenter, masked, sets["mobileodt"])))

        pictures = {
            f"iarc-phases, {phase}": [s.image for s in stains if s.phase == phase]
            for phase in sorted({s.phase for s in stains} - {None})
        }
        pictures["iarc-phases, all"] = [sample.image for sample in stains]
        rows = [(name, _found(segmenter, map(read_image, paths))) for name, paths in pictures.items()]
        photos = list(in_crops(measuring_sources() if split == "test" else validation_sources()))
        rows.append((f"no cervix: crops of {len(dict(photos))} photographs", _found(segmenter, (i for _, i in photos))))
        rows.append(("no cervix: wall and speculum", _found(segmenter, beside_the_cervix(sets["mobileodt"]))))
        if split == "test":
            rows.append(("no cervix: pink look-alikes", _found(segmenter, (i for _, i in in_crops(look_alikes(), 40)))))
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
