"""Times frame to outline, and holds it against a stored baseline."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from statistics import median
from time import perf_counter, sleep
from typing import NamedTuple

import numpy as np

from edgecervix.core.errors import InputError
from edgecervix.core.hardware import cpu_kind, cpu_name, usable_cores
from edgecervix.core.types import Size
from edgecervix.data.synthetic.clips import phantom_clip
from edgecervix.evaluation.latency import ALLOWED_SLOWDOWN, Latencies, median_ms, regressions
from edgecervix.formats.engine import EngineManifest
from edgecervix.formats.latency import Profile, Summary, Timing
from edgecervix.formats.stored import read_stored
from edgecervix.inference.outliner import Outliner

ROUNDS = 3
_MOST_ROUNDS = 15  # before an engine is called slower
_DISTINCT_FRAMES = 8
_MOST_SECONDS = 10  # a round
_REFERENCE_SHARE = 0.25  # of a round's frames
_MOST_EXCUSED = 2.0  # a machine that is slower than this is at fault itself


class Round(NamedTuple):
    frames: int
    fps: float
    latency_ms: Summary
    reference_ms: dict[str, float]


class Verdict(NamedTuple):
    faults: list[str]
    machine: float  # how much slower the reference work ran than in the baseline; 1 where it did not


def hardware() -> str:
    return f"{cpu_name()}, cores: {usable_cores()} ({cpu_kind()})"


def rounds_of(outliner: Outliner, size_wh: Size, frames: int) -> Iterator[Round]:
    clip = phantom_clip(size_wh=size_wh)
    pictures = [clip.frame(5 * number) for number in range(_DISTINCT_FRAMES)]
    for picture in pictures:
        outliner(picture)

    def outline(number: int) -> dict[str, float]:
        outliner(pictures[number % _DISTINCT_FRAMES])
        return outliner.stage_ms()

    for number in count():
        if number >= ROUNDS and number % ROUNDS == 0:
            sleep(min(1.0, frames / 1000))  # for a burst of other work to pass
        done, seconds, latency_ms = _timed(outline, frames)
        reference_ms = _reference(latency_ms["total"]["p50"], max(1, round(done * _REFERENCE_SHARE)))
        yield Round(done, done / seconds, latency_ms, reference_ms)


def _timed(call: Callable[[int], dict[str, float]], most: int) -> tuple[int, float, Summary]:
    latencies, first, done = Latencies(), perf_counter(), 0
    while done < most and (started := perf_counter()) - first < _MOST_SECONDS:
        stage_ms = call(done)
        latencies.add({**stage_ms, "total": (perf_counter() - started) * 1e3})
        done += 1
    return done, perf_counter() - first, latencies.summary()


def _reference(like_ms: float, times: int) -> dict[str, float]:
    """Times arithmetic that no engine affects, in spells as long as a frame, so that other work disturbs both alike."""
    values = np.linspace(1, 2, 1 << 15, dtype=np.float32)
    scratch = np.empty_like(values)

    def unit() -> None:
        np.exp(np.multiply(values, values, out=scratch), out=scratch)

    def spell(_: int) -> dict[str, float]:
        for _ in range(units):
            unit()
        return {}

    units = max(1, round(like_ms / median_ms(unit, 0.001)))
    total = _timed(spell, times)[2]["total"]
    return {name: round(total[name] / units, 6) for name in ALLOWED_SLOWDOWN}


def measure(rounds: Iterator[Round], baseline: Timing | None) -> tuple[list[Round], Verdict]:
    """Noise passes and a regression stays, so an engine that seems slower is timed again."""
    taken = list(islice(rounds, ROUNDS))
    if baseline is None:
        return taken, Verdict([], 1.0)
    while (verdict := _judge(taken, baseline)).faults and len(taken) < _MOST_ROUNDS:
        taken += islice(rounds, ROUNDS)
    return taken, verdict


def _judge(rounds: Sequence[Round], baseline: Timing) -> Verdict:
    machine = dict.fromkeys(ALLOWED_SLOWDOWN, 1.0)
    if then := baseline.reference_ms:
        machine["p50"] = max(1.0, min(r.reference_ms["p50"] for r in rounds) / then["p50"])
        # The tail is other programs' doing wherever most rounds show it in the reference too.
        machine["p95"] = max(machine["p50"], median(r.reference_ms["p95"] for r in rounds) / then["p95"])
    excused = machine | {"p50": min(machine["p50"], _MOST_EXCUSED)}
    expected = {name: baseline.latency_ms["total"][name] * factor for name, factor in excused.items()}
    return Verdict(regressions(expected, _best(rounds)["total"]), machine["p50"])


def _best(rounds: Sequence[Round]) -> Summary:
    """For each figure, since other work on a machine only ever adds time."""
    return {
        stage: {name: min(r.latency_ms[stage][name] for r in rounds) for name in figures}
        for stage, figures in rounds[0].latency_ms.items()
    }


def timing(rounds: Sequence[Round], manifest: EngineManifest, size_wh: Size) -> Timing:
    return Timing(
        model=manifest.model.name,
        backend=manifest.backend,
        precision=manifest.precision,
        device=manifest.device,
        size_wh=size_wh,
        frames=rounds[-1].frames,
        fps=round(max(r.fps for r in rounds), 1),
        latency_ms=_best(rounds),
        reference_ms={name: min(r.reference_ms[name] for r in rounds) for name in ALLOWED_SLOWDOWN},
    )


def read_baseline(path: Path, engines: int) -> list[Timing]:
    """Engines are matched in the order in which they were given."""
    way_out = "Write a new one on this device: edgecervix profile --json FILE"
    baseline = read_stored(Profile, path, way_out)
    for old in baseline.engines:
        figures = [old.latency_ms.get("total", {}), *filter(None, [old.reference_ms])]
        if not all(times.get(name, 0) > 0 for times in figures for name in ALLOWED_SLOWDOWN):
            raise InputError(f"{path} lacks the total p50 or p95. {way_out}")
    if baseline.hardware != hardware():
        raise InputError(f"{path} is from {baseline.hardware}, but this is {hardware()}.\n{way_out}")
    if len(baseline.engines) != engines:
        raise InputError(
            f"{path} holds {len(baseline.engines)} engines, not {engines}. Give the same --engine options."
        )
    return baseline.engines


def check_comparable(old: Timing, manifest: EngineManifest, size_wh: Size, path: Path) -> None:
    if old.size_wh != size_wh or (old.backend == manifest.backend and old.device != manifest.device):
        raise InputError(
            f"{path} was timed at {old.size_wh} on {old.device}, and this run is at {size_wh} on {manifest.device}."
            " Use the same --size and device, or write a new baseline."
        )
