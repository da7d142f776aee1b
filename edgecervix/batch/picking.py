"""Which pictures are worth a labeller's time: unsure, varied, and spread over cases."""

from collections.abc import Sequence

import numpy as np

from edgecervix.batch.reviewing import Seen

_TWINS = 2.0  # grey levels between two thumbnails, up to which they show the same
_UNLIKE = 20.0  # and from which they have nothing to do with each other
_BLACK = 0.08  # a brightness at which nobody can draw an outline
_MISSES = 1 / 3  # of the picks: a miss teaches most, but many show no cervix at all


def pick(worst_first: Sequence[Seen], count: int) -> list[Seen]:
    """No case gives a second picture until each has given one. Twins and black pictures come last of all."""
    total = len(worst_first)
    looks = np.frombuffer(b"".join(one.likeness for one in worst_first), np.uint8).reshape(total, -1)
    cases = np.unique([one.group for one in worst_first], return_inverse=True)[1]
    missed = np.array([not one.found for one in worst_first])
    black = np.array([one.quality.brightness < _BLACK for one in worst_first])
    # By rank, and steep, so that variety reorders the unsure and seldom reaches the sure.
    unsure = 1 / (1 + np.arange(total) / count) ** 2
    nearest, from_case, taken = np.full(total, _UNLIKE), np.zeros(total, int), np.zeros(total, bool)
    for _ in range(min(count, total)):
        too_many = missed & (np.count_nonzero(missed & taken) >= _MISSES * count)
        useless = black | (nearest < _TWINS)
        best = np.lexsort((-unsure * (nearest + _TWINS), too_many, from_case[cases], useless, taken))[0]
        taken[best] = True
        from_case[cases[best]] += 1
        nearest = np.minimum(nearest, (np.maximum(looks, looks[best]) - np.minimum(looks, looks[best])).mean(1))
    return [one for one, chosen in zip(worst_first, taken, strict=True) if chosen]
