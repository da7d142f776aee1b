"""What the times of a source's frames say about it."""

from collections import deque
from statistics import median_high

SLOWEST_INTERVAL_S = 5.0  # a longer gap is an outage, whatever the camera
_REMEMBERED = 5


class Pace:
    """The usual time between frames. One stall does not change it, and a camera that slows down soon does."""

    def __init__(self) -> None:
        self.interval_s = 0.0
        self._gaps: deque[float] = deque(maxlen=_REMEMBERED)
        self._last: float | None = None

    def add(self, seconds: float) -> None:
        if self._last is not None and 0 <= seconds - self._last <= SLOWEST_INTERVAL_S:
            self._gaps.append(seconds - self._last)
            self.interval_s = median_high(self._gaps)
        self._last = seconds
