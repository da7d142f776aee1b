"""Chooses the gate's pictures: distinct ones, of many cases."""

from collections import Counter
from collections.abc import Sequence

from edgecervix.core.errors import InputError
from edgecervix.data.dataset import Sample
from edgecervix.data.duplicates import distinct
from edgecervix.data.splits import shuffled
from edgecervix.formats.gate import Limits


class TooFewImagesError(InputError):
    """The data cannot carry a gate."""


def distinct_cases(samples: Sequence[Sample], most: int, limits: Limits, *, calibrates: bool) -> list[list[Sample]]:
    """Up to `most` pictures, by case, in a fixed random order. Of copies, or frames of one scene, one is kept."""
    turns: Counter[str] = Counter()

    def turn(sample: Sample) -> int:
        turns[sample.group] += 1
        return turns[sample.group]

    # Each case gives one picture before any gives a second. Frames are then compared in their own order.
    taken = set(sorted(shuffled(samples), key=turn)[:most])
    looked_at = [sample for sample in samples if sample in taken]
    same = distinct(looked_at)
    if same.pictures < limits.min_images + calibrates or same.cases < limits.min_cases + calibrates:
        repeats = " Copies, and frames of one scene, count once." if same.pictures < len(looked_at) else ""
        raise TooFewImagesError(
            f"The gate needs {limits.min_images} images that show a cervix, of {limits.min_cases} cases"
            f"{', and calibration more' if calibrates else ''}. The data has {len(samples)} files:"
            f" {same.pictures} distinct, of {same.cases} {'case' if same.cases == 1 else 'cases'}.{repeats}"
            " Give more images, of more patients."
        )
    case_of = {s: same.case_of[number] for number, s in enumerate(looked_at) if same.scene_of[number] == number}
    cases: dict[int, list[Sample]] = {}
    for sample in shuffled(case_of):
        cases.setdefault(case_of[sample], []).append(sample)
    return list(cases.values())
