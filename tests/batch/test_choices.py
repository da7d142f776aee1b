import numpy as np
import pytest

from edgecervix.batch.picking import pick
from edgecervix.batch.reviewing import Seen
from edgecervix.batch.sources import Source
from edgecervix.batch.videos import Candidate, best_of
from edgecervix.imaging.quality import Quality


@pytest.mark.parametrize(
    ("merits", "count", "chosen"),
    [
        ([0.9, 1.0, 0.9, 0.7, 0.8, 0.6], 2, [1, 4]),
        ([0.1, 1.0, 0.1, 0.4, 0.1, 0.2], 3, [1]),
        ([1.0] * 160, 2, [0, 20]),
        ([], 3, []),
    ],
)
def test_best_frames_are_apart_and_never_spoiled_to_fill_the_count(merits, count, chosen):
    assert best_of([Candidate(number, number / 2, merit) for number, merit in enumerate(merits)], count) == chosen


def seen(number, *, case=None, like=None, found=True, brightness=0.7):
    likeness = np.random.default_rng(number if like is None else like).bytes(432)
    source = Source(None, str(number), case)
    return Seen(source, None, None, found, None, Quality(0.5, 0.6, 0, brightness, []), likeness)


@pytest.mark.parametrize(
    ("worst_first", "chosen"),
    [
        ([seen(n) for n in range(9)], "012"),
        ([seen(n, case=str(n // 3)) for n in range(9)], "036"),
        ([seen(n, like=n // 2) for n in range(9)], "024"),
        ([seen(n, found=n > 4) for n in range(9)], "056"),
        ([seen(n, brightness=n / 20) for n in range(9)], "234"),
        ([seen(n, like=0, case="a", found=False) for n in range(2)], "01"),
    ],
    ids=["unsure", "cases", "twins", "misses", "black", "too few"],
)
def test_picks(worst_first, chosen):
    assert "".join(one.name for one in pick(worst_first, 3)) == chosen
