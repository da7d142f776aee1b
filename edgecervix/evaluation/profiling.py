"""Times frame to outline, and holds it against a stored baseline."""

from collections.abc import Sequence
from pathlib import Path
from time import perf_counter

from edgecervix.core.errors import InputError
from edgecervix.core.hardware import cpu_kind, cpu_name, usable_cores
from edgecervix.core.types import Size
from edgecervix.data.synthetic.clips import phantom_clip
from edgecervix.evaluation.latency import ALLOWED_SLOWDOWN, Latencies, regressions
from edgecervix.formats.engine import EngineManifest
from edgecervix.formats.latency import Profile, Timing
from edgecervix.formats.stored import read_stored
from edgecervix.inference.outliner import Outliner

ROUNDS = 3
_DISTINCT_FRAMES = 8
_MOST_SECONDS = 10  # a round


def hardware() -> str:
    return f"{cpu_name()}, cores: {usable_cores()} ({cpu_kind()})"


def time_engine(outliner: Outliner, manifest: EngineManifest, size_wh: Size, frames: int) -> Timing:
    """The best of three rounds, for each figure, since other work on a machine only ever adds time."""
    clip = phantom_clip(size_wh=size_wh)
    pictures = [clip.frame(5 * number) for number in range(_DISTINCT_FRAMES)]
    for picture in pictures:
        outliner(picture)
    rounds, rates, count = [], [], 0
    for _ in range(ROUNDS):
        latencies, first = Latencies(), perf_counter()
        for count in range(1, frames + 1):
            started = perf_counter()
            outliner(pictures[count % _DISTINCT_FRAMES])
            ended = perf_counter()
            latencies.add({**outliner.stage_ms(), "total": (ended - started) * 1e3})
            if ended - first > _MOST_SECONDS:
                break
        rates.append(count / (perf_counter() - first))
        rounds.append(latencies.summary())
    best = {
        stage: {name: min(r[stage][name] for r in rounds) for name in figures} for stage, figures in rounds[0].items()
    }
    return Timing(
        model=manifest.model.name,
        backend=manifest.backend,
        precision=manifest.precision,
        device=manifest.device,
        size_wh=size_wh,
        frames=count,
        fps=round(max(rates), 1),
        latency_ms=best,
    )


def read_baseline(path: Path) -> Profile:
    way_out = "Write a new one on this device: edgecervix profile --json FILE"
    baseline = read_stored(Profile, path, way_out)
    if not all(
        timing.latency_ms.get("total", {}).get(name, 0) > 0 for timing in baseline.engines for name in ALLOWED_SLOWDOWN
    ):
        raise InputError(f"{path} lacks the total p50 or p95. {way_out}")
    if baseline.hardware != hardware():
        raise InputError(f"{path} is from {baseline.hardware}, but this is {hardware()}.\n{way_out}")
    return baseline


def slowdowns(baseline: Profile, timings: Sequence[Timing], path: Path) -> list[str]:
    """Engines are matched in the order in which they were given."""
    if len(baseline.engines) != len(timings):
        raise InputError(
            f"{path} holds {len(baseline.engines)} engines, not {len(timings)}. Give the same --engine options."
        )
    faults = []
    for old, new in zip(baseline.engines, timings, strict=True):
        if old.size_wh != new.size_wh or (old.backend == new.backend and old.device != new.device):
            raise InputError(
                f"{path} was timed at {old.size_wh} on {old.device}, and this run at {new.size_wh} on {new.device}."
                " Use the same --size and device, or write a new baseline."
            )
        name = f"{new.model} {new.backend} {new.precision}"
        faults += [f"{name}: {fault}" for fault in regressions(old.latency_ms["total"], new.latency_ms["total"])]
    return faults
