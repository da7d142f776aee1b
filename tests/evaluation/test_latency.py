import numpy as np
import pytest

from edgecervix.evaluation.latency import Latencies


def test_percentiles_are_within_half_a_percent_of_the_exact_ones():
    values, latencies = np.random.default_rng(0).lognormal(0, 1, 20_000), Latencies()
    for value in values:
        latencies.add({"total": value})
    expected = dict(zip(["p50", "p95", "p99", "max"], np.percentile(values, [50, 95, 99, 100]), strict=True))
    assert latencies.summary()["total"] == pytest.approx(expected, rel=0.005)
