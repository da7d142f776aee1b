"""Stored latency figures, from `profile` and from `stream`."""

from dataclasses import dataclass

from edgecervix.core.types import Size
from edgecervix.formats.stored import Record, Stored

Summary = dict[str, dict[str, float]]


class Timing(Record):
    model: str
    backend: str
    precision: str
    device: str | None
    size_wh: Size
    frames: int
    dropped: int = 0
    fps: float
    latency_ms: Summary
    reference_ms: dict[str, float] | None = None  # p50 and p95 of a fixed piece of work, timed between the rounds


class Profile(Stored):
    hardware: str
    engines: list[Timing]


@dataclass(frozen=True)
class StreamProfile:
    frames: int
    dropped: int
    damaged: int  # among the dropped
    without_outline: int  # among the frames, since the engine failed
    fps: float
    latency_ms: Summary
