"""Chooses the crops' margin, and measures the quality score and `--best`, on the starter's validation images.

python -m tools.studies.crops DATA [--engine E] [--no-margin] [--no-score] [--no-best]
"""

import tempfile
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import av
import cv2
import numpy as np
import typer

from edgecervix import Segmenter
from edgecervix.batch.videos import best_of, candidates
from edgecervix.core.types import Box, Image, Mask
from edgecervix.data.dataset import Sample
from edgecervix.data.synthetic.clips import Clip
from edgecervix.imaging.crops import MARGIN
from edgecervix.imaging.images import read_image, size_of
from edgecervix.imaging.overlap import box_of
from tools.markdown import print_table
from tools.starter.parts import parts

_WANTED = 0.97
_MARGINS = (0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5)
_LEVELS = (0.25, 0.5, 0.75, 1.0)
_CLIP_FPS, _CLIP_SECONDS = 10, 8


def _glare(image: Image, mask: Mask, level: float) -> Image:
    """Up to a quarter of the cervix burnt out."""
    patches = np.random.default_rng(0).random((12, 16), np.float32)
    patches = cv2.resize(patches, size_of(mask), interpolation=cv2.INTER_CUBIC)
    return np.where((mask & (patches > np.quantile(patches[mask], 1 - level / 4)))[..., None], np.uint8(255), image)


# Each takes a level of damage from 0 to 1.
SPOILERS: dict[str, Callable[[Image, Mask, float], Image]] = {
    "blur": lambda image, _, level: cv2.GaussianBlur(image, (0, 0), 0.01 * level * image.shape[1]),
    "motion": lambda image, _, level: cv2.blur(image, (round(0.05 * level * image.shape[1]) | 1, 1)),
    "glare": _glare,
    "darkness": lambda image, _, level: cv2.convertScaleAbs(image, alpha=1 - 0.8 * level),
}


def spoiled_clip(path: Path, image: Image, mask: Mask, seed: int, size_wh: tuple[int, int] = (640, 480)) -> set[int]:
    """Writes H.264 in which three half seconds in four are spoiled, and returns the other frames' numbers."""
    clip, rng = Clip(image, mask, size_wh, seed=seed), np.random.default_rng(seed)
    halves = 2 * _CLIP_SECONDS
    clean = {start + int(rng.integers(2)) for start in range(1, halves, 4)}
    plan = [(rng.choice(list(SPOILERS)), rng.uniform(0.25, 1)) for _ in range(halves)]
    grain, numbers = rng.normal(0, 2, (size_wh[1] + 99, size_wh[0], 3)).astype(np.int16), set()
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx264", _CLIP_FPS, {"preset": "ultrafast"}, width=size_wh[0], height=size_wh[1]
        )
        for number in range(_CLIP_FPS * _CLIP_SECONDS):
            frame, half = clip.frame(3 * number), 2 * number // _CLIP_FPS
            if half in clean:
                numbers.add(number)
            else:
                frame = SPOILERS[plan[half][0]](frame, clip.mask(3 * number), plan[half][1])
            frame = cv2.add(frame, grain[number % 99 :][: size_wh[1]], dtype=cv2.CV_8U)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        container.mux(stream.encode(None))
    return numbers


def _true_box(sample: Sample) -> Box | None:
    return sample.box() if (mask := sample.mask()) is None else box_of(mask)


def _region(sample: Sample, image: Image) -> Mask:
    """The true mask, or the ellipse in the true box."""
    if (mask := sample.mask()) is not None:
        return mask
    x0, y0, x1, y1 = sample.box()
    ellipse = ((x0 + x1) / 2, (y0 + y1) / 2), (x1 - x0, y1 - y0), 0
    return cv2.ellipse(np.zeros(image.shape[:2], np.uint8), ellipse, 1, -1).view(bool)


def margins(segmenter: Segmenter, sets: dict[str, Sequence[Sample]]) -> None:
    """A picture with no outline counts as cut."""
    pairs = {name: [(segmenter(segmenter.read(s.image)), _true_box(s)) for s in part] for name, part in sets.items()}
    everything, rows, chosen = [pair for part in pairs.values() for pair in part], [], None

    def whole(part: Sequence[tuple], margin: float) -> float:
        edges = [(result.crop_box(margin), true) for result, true in part]
        return np.mean([bool(c) and min(np.subtract(t, c) * [1, 1, -1, -1]) > -1 for c, t in edges])

    def areas(margin: float) -> np.ndarray:
        return np.array([(c[2] - c[0]) ** 2 for result, _ in everything if (c := result.crop_box(margin))])

    for margin in _MARGINS:
        shares = [whole(part, margin) for part in (*pairs.values(), everything)]
        rows.append((margin, *(f"{share:.1%}" for share in shares), f"{np.median(areas(margin) / areas(0)):.2f}×"))
        chosen = margin if chosen is None and shares[-1] >= _WANTED else chosen
    print_table(["Margin", *(f"{name} ({len(part)})" for name, part in pairs.items()), "All", "Median area"], rows)
    print(f"The least margin that keeps the whole cervix on {_WANTED:.0%} is {chosen}. The default is {MARGIN}.\n")


def falling_scores(segmenter: Segmenter, samples: Sequence[Sample]) -> None:
    scores: dict[str, list[list[float]]] = {name: [] for name in SPOILERS}
    for sample in samples:
        image = read_image(sample.image)
        region = _region(sample, image)
        for name, spoil in SPOILERS.items():
            copies = [image, *(spoil(image, region, level) for level in _LEVELS)]
            scores[name].append([segmenter(copy).quality(copy).score for copy in copies])
    rows = [
        (
            name,
            *(f"{score:.2f}" for score in np.median(runs, 0)),
            f"{np.mean([after < before or not after for run in runs for before, after in pairwise(run)]):.1%}",
        )
        for name, runs in scores.items()
    ]
    print_table([f"Median score of {len(samples)}", "Unspoiled", *map(str, _LEVELS), "Steps that fall"], rows)


def best_frames(segmenter: Segmenter, samples: Sequence[Sample]) -> None:
    picks = []
    with tempfile.TemporaryDirectory() as folder:
        for seed, sample in enumerate(samples):
            image, path = read_image(sample.image), Path(folder, "clip.mp4")
            size_wh = (640, 480) if image.shape[1] >= image.shape[0] else (480, 640)
            clean = spoiled_clip(path, image, _region(sample, image), seed, size_wh)
            picks += [number in clean for number in best_of(list(candidates(path, segmenter)), 3)]
    print(f"--best 3 on {len(samples)} simulated clips: {sum(picks)} of {len(picks)} picks are unspoiled.")


def main(data: Path, engine: Path | None = None, margin: bool = True, score: bool = True, best: bool = True) -> None:
    labelled = {name: kept for name, part in parts(data).val.items() if (kept := [s for s in part if s.has_truth])}
    some = [sample for part in labelled.values() for sample in part[:20]]
    with Segmenter.load(engine) as segmenter:
        if margin:
            margins(segmenter, labelled)
        if score:
            falling_scores(segmenter, some)
        if best:
            best_frames(segmenter, some)


if __name__ == "__main__":
    typer.run(main)
