"""What `review` found, as table rows and as a page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgecervix.api import Segmenter
from edgecervix.batch.reviewing import Review, Seen, as_sources, doubt, pictures
from edgecervix.evaluation.statistics import LEAST_CASES
from edgecervix.formats.model import ModelInfo
from edgecervix.imaging.images import size_of
from edgecervix.imaging.quality import Hint
from edgecervix.reports.pages import Axis, embedded, render, today
from edgecervix.reports.pictures import scaled

SUMMARY_COLUMNS = ("", "these pictures", "the model's validation")
_LIST_COLUMNS = ("picture", "case", "expected Dice", "quality", "hints", "picked")
_MOST_LISTED, _MOST_SHOWN = 200, 48
_BINS = 40
_MEASURES = {"quality": "score", "sharpness": "sharpness", "glare": "glare", "brightness": "brightness"}


class Verdict(NamedTuple):
    text: str
    kind: str = ""  # as in parts.notices


def verdict(found: Review, model: ModelInfo) -> Verdict:
    if not found.calibrated:
        return Verdict(
            f"{model.name} has no calibration for expected_dice, so it cannot say how good its outlines are."
            " Pictures are in order of quality, misses first. Look at the outlines with --images, or label some."
        )
    if not (validation := model.behaviour.validation):
        return Verdict(f"{model.name} carries no validation figures to set these against.")
    share = doubt(found.seen, validation)
    figures = (
        f"{share.here.mean:.0%} of these pictures have no outline, or an expected Dice under {share.below:.3f}."
        f" On the model's validation that was {share.at_validation:.0%}."
    )
    if share.here.low is None:
        return Verdict(f"{figures} It takes {LEAST_CASES} cases to tell whether they differ.")
    if share.clearly_more:
        return Verdict(f"{figures} The model does worse here: label some with --pick N, and adapt it.", "failed")
    return Verdict(f"{figures} That shows no loss, but only labels can prove that there is none.", "passed")


def summary_rows(found: Review, model: ModelInfo) -> Iterator[Sequence[object]]:
    seen, validation = found.seen, model.behaviour.validation
    outlined = [one for one in seen if one.found]
    yield "pictures", len(seen), validation and validation.images
    if cases := {one.source.case for one in seen} - {None}:
        yield "cases", len(cases), None
    yield "cervix found", f"{len(outlined) / len(seen):.1%}", validation and f"{validation.found_share:.1%}"
    if expected := [one.expected_dice for one in outlined if one.expected_dice is not None]:
        for name, tenth in (("10th percentile", 1), ("median", 5), ("90th percentile", 9)):
            theirs = validation and f"{validation.expected_dice_deciles[tenth - 1]:.3f}"
            yield f"expected Dice, {name}", f"{np.percentile(expected, 10 * tenth):.3f}", theirs
    if outlined:
        yield "quality, median", f"{np.median([one.quality.score for one in outlined]):.2f}", None


def review_report(
    found: Review, segmenter: Segmenter, paths: Sequence[Path], picked: Sequence[Seen], *, with_images: bool
) -> str:
    """Its size does not grow with the number of pictures."""
    seen, model = found.seen, segmenter.manifest.model
    outlined = [one for one in seen if one.found]
    spreads = {name: [getattr(one.quality, field) for one in outlined] for name, field in _MEASURES.items()}
    expected = [one.expected_dice or 0 for one in outlined] if found.calibrated else []
    hints, chosen = Counter(hint for one in seen for hint in one.quality.hints), {one.name for one in picked}
    # Misses must not crowd out the outlines, whose faults can be seen.
    missed = seen[: len(seen) - len(outlined)]
    listed, shown = (
        [*missed[: max(most // 3, most - len(outlined))], *outlined][:most] for most in (_MOST_LISTED, _MOST_SHOWN)
    )
    return render(
        "review.html",
        facts=[
            ("pictures from", ", ".join(map(str, paths[:5])) + (f" and {len(paths) - 5} more" if paths[5:] else "")),
            ("engine", f"{segmenter.manifest}, graph {model.sha256[:12]}"),
            ("terms", model.terms or None),
            ("date", today()),
        ],
        verdict=verdict(found, model),
        summary=(SUMMARY_COLUMNS, list(summary_rows(found, model))),
        expected=_histogram("expected Dice", expected, 0.8) if expected else None,
        quality=_histogram("quality", spreads["quality"], 0) if outlined else None,
        spreads=[(name, *(f"{v:.2f}" for v in np.percentile(x, [10, 50, 90]))) for name, x in spreads.items() if x],
        hints=[(str(hint), hints[hint], f"{hints[hint] / len(seen):.0%}") for hint in Hint if hints[hint]],
        order="expected Dice" if found.calibrated else "quality",
        total=len(seen),
        missed=len(missed),
        picked=len(picked),
        listed=(
            _LIST_COLUMNS[: None if picked else -1],
            [_row(one, chosen)[: None if picked else -1] for one in listed],
        ),
        pictures=_figures(shown, segmenter) if with_images else [],
        errors=found.errors,
    )


def _histogram(title: str, values: Sequence[float], from_at_most: float) -> tuple[list[int], Axis]:
    axis = Axis.around(title, [from_at_most, *values, 1])
    return np.histogram(values, _BINS, (axis.ticks[0], axis.ticks[-1]))[0].tolist(), axis


def _row(one: Seen, picked: set[str]) -> Sequence[object]:
    expected = None if one.expected_dice is None else f"{one.expected_dice:.3f}"
    hints = ", ".join(one.quality.hints) or None
    return one.name, one.source.case, expected, f"{one.quality.score:.2f}", hints, "yes" if one.name in picked else None


def _figures(shown: Sequence[Seen], segmenter: Segmenter) -> list[tuple[str, str]]:
    drawn = {}
    for source in as_sources(shown):
        for number, _, picture in pictures(source, segmenter):
            image = scaled(picture, 320)
            drawn[source.name, number] = embedded(segmenter(picture).resized(size_of(image)).draw(image))
    return [(f"{one.name}: {_caption(one)}", drawn[one.source.name, one.frame]) for one in shown]


def _caption(one: Seen) -> str:
    if not one.found:
        return "no cervix found"
    expected = "" if one.expected_dice is None else f"expected Dice {one.expected_dice:.3f}, "
    return f"{expected}quality {one.quality.score:.2f}"
