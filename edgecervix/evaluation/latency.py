"""Latency statistics in constant memory, and their comparison with a baseline."""

import math
from collections.abc import Callable, Mapping
from statistics import median
from time import perf_counter

import numpy as np

from edgecervix.formats.latency import Summary

PERCENTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}
ALLOWED_SLOWDOWN = {"p50": 0.15, "p95": 0.30}

# Bins 0.5% wide, from 0.1 µs to over an hour.
_FLOOR_MS, _LOG_RATIO, _BINS = 1e-4, math.log(1.005), 5000


class Latencies:
    """A histogram for each stage, so that a day's stream takes no more memory than a minute's."""

    def __init__(self) -> None:
        self._counts: dict[str, list[int]] = {}
        self._longest: dict[str, float] = {}

    def add(self, stage_ms: Mapping[str, float]) -> None:
        for stage, value in stage_ms.items():
            if stage not in self._counts:
                self._longest[stage], self._counts[stage] = 0.0, [0] * _BINS
            self._counts[stage][min(_BINS - 1, int(math.log(max(value / _FLOOR_MS, 1)) / _LOG_RATIO))] += 1
            if value > self._longest[stage]:
                self._longest[stage] = value

    def summary(self) -> Summary:
        stages = {}
        for stage, counts in sorted(self._counts.items(), key=lambda item: item[0] == "total"):
            running, longest = np.cumsum(counts), self._longest[stage]
            bins = np.searchsorted(running, [share * running[-1] for share in PERCENTILES.values()])
            values = [*np.minimum(_FLOOR_MS * np.exp((bins + 0.5) * _LOG_RATIO), longest).tolist(), longest]
            stages[stage] = {name: round(value, 4) for name, value in zip([*PERCENTILES, "max"], values, strict=True)}
        return stages


def median_ms(call: Callable[[], object], seconds: float = 0.15, least: int = 5) -> float:
    call()
    times: list[float] = []
    end = perf_counter() + seconds
    while (started := perf_counter()) < end or len(times) < least:
        call()
        times.append(perf_counter() - started)
    return round(median(times) * 1e3, 4)


def regressions(baseline: Mapping[str, float], now: Mapping[str, float]) -> list[str]:
    return [
        f"{name} is {now[name]:.3f} ms, {now[name] / baseline[name] - 1:.0%} over the baseline's"
        f" {baseline[name]:.3f} ms; {allowed:.0%} is allowed"
        for name, allowed in ALLOWED_SLOWDOWN.items()
        if now[name] > baseline[name] * (1 + allowed)
    ]
