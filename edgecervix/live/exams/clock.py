"""Time that can be trusted on a device whose calendar clock may be wrong, or jump."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

# Unlike time.monotonic, these go on while a laptop's lid is shut between two patients.
_COUNTS_SLEEP = getattr(time, "CLOCK_BOOTTIME", getattr(time, "CLOCK_MONOTONIC", None))


def _seconds_since_boot() -> float:
    return time.monotonic() if _COUNTS_SLEEP is None else time.clock_gettime(_COUNTS_SLEEP)


def _boot_id() -> str | None:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return None


@dataclass(frozen=True)
class Clock:
    """Two processes may compare their readings of `now` only if they know that they share a `boot`."""

    now: Callable[[], float] = _seconds_since_boot
    boot: str | None = field(default_factory=_boot_id)


def calendar_time() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
