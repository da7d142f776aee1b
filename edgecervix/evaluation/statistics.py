"""Means with bootstrap intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_RESAMPLES = 2000


class Estimate(NamedTuple):
    """A mean with its 95% bootstrap interval."""

    mean: float
    low: float
    high: float
    n: int

    def __str__(self) -> str:
        return f"{self.mean:.3f} ({self.low:.3f} to {self.high:.3f})"


def estimate(values: Sequence[float], cases: Sequence[str] | None = None) -> Estimate:
    """Resample whole cases where they are given, since shots of one patient are not independent."""
    groups = np.arange(len(values)) if cases is None else np.unique(cases, return_inverse=True)[1]
    sums, counts = np.bincount(groups, values), np.bincount(groups)
    rng = np.random.default_rng(0)
    picks = (rng.integers(len(sums), size=len(sums)) for _ in range(_RESAMPLES))
    low, high = np.percentile([sums[pick].sum() / counts[pick].sum() for pick in picks], [2.5, 97.5])
    return Estimate(float(np.mean(values)), float(low), float(high), len(values))
