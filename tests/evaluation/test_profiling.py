from itertools import chain, repeat

import pytest

from edgecervix.evaluation.profiling import Round, measure, timing


def took(p50, p95, machine_p50=1.0, machine_p95=1.0):
    return Round(10, 1.0, {"total": {"p50": p50, "p95": p95}}, {"p50": 0.1 * machine_p50, "p95": 0.12 * machine_p95})


@pytest.mark.parametrize(
    ("first", "then", "rounds", "failed"),
    [
        ([], took(1.1, 1.3), 3, []),
        ([took(2, 5)] * 7, took(1, 1.2), 9, []),
        ([], took(1.6, 2.0, 1.5, 1.5), 3, []),
        ([], took(1.0, 9.0, 1.0, 8.0), 3, []),
        ([], took(1.3, 1.5), 15, ["p50"]),
        ([], took(1.0, 2.0), 15, ["p95"]),
        ([took(1.5, 1.5, 3, 3)], took(1.5, 1.5), 15, ["p50"]),
        ([], took(2.2, 2.2, 1.5, 1.5), 15, ["p50"]),
        ([], took(3.0, 3.6, 3.0, 3.0), 15, ["p50"]),
    ],
    ids=["same", "burst", "busy", "interrupted", "slower", "spiky", "one noisy round", "busy and slower", "throttled"],
)
def test_noise_is_told_from_a_regression(segmenter, first, then, rounds, failed):
    baseline = timing([took(1, 1.2)], segmenter.manifest, (64, 64))
    taken, verdict = measure(chain(first, repeat(then)), baseline)
    assert (len(taken), [fault[:3] for fault in verdict.faults]) == (rounds, failed)
