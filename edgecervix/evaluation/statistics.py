"""Means with bootstrap intervals."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

# Five cases all move the same way by chance one time in 16, so no test at 95% can rest on them.
LEAST_CASES = 6
_RESAMPLES = 2000


class Estimate(NamedTuple):
    """A mean with its 95% bootstrap interval. With fewer than LEAST_CASES it has none."""

    mean: float
    low: float | None
    high: float | None
    n: int  # images
    cases: int

    @property
    def above_zero(self) -> bool:
        return self.low is not None and self.low > 0

    @property
    def below_zero(self) -> bool:
        return self.high is not None and self.high < 0

    def __str__(self) -> str:
        # A small difference keeps two digits of its own, where three decimals would round it to nothing.
        largest = max(abs(value or 0) for value in (self.mean, self.low, self.high))
        digits = min(8, max(3, 1 - math.floor(math.log10(largest or 1))))
        if self.low is None or self.high is None:
            return f"{self.mean:.{digits}f} ({self.cases} case{'s' * (self.cases != 1)}: no interval)"
        return f"{self.mean:.{digits}f} ({self.low:.{digits}f} to {self.high:.{digits}f})"


def estimate(values: Sequence[float], cases: Sequence[str] | None = None) -> Estimate:
    """Resample whole cases where they are given, since shots of one patient are not independent."""
    groups = np.arange(len(values)) if cases is None else np.unique(cases, return_inverse=True)[1]
    sums, counts = np.bincount(groups, values), np.bincount(groups)
    low = high = None
    if len(sums) >= LEAST_CASES:
        rng, tail = np.random.default_rng(0), _tail(len(sums))
        picks = (rng.integers(len(sums), size=len(sums)) for _ in range(_RESAMPLES))
        low, high = np.quantile([sums[pick].sum() / counts[pick].sum() for pick in picks], [tail, 1 - tail]).tolist()
    return Estimate(float(np.mean(values)), low, high, len(values), len(sums))


def _tail(cases: int) -> float:
    """Tails of 2.5% cover too little when cases are few. These give the width of Student's interval."""
    freedom = cases - 1
    student = 1.96 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3
    return NormalDist().cdf(-student * math.sqrt(cases / freedom))
