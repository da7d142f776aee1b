"""What the times of a source's frames say about it: its pace, and how far it has fallen behind."""

from collections import deque
from collections.abc import Callable
from statistics import median_high
from time import perf_counter

LAG_S = 1.0  # an older picture is not live
FIRST_FRAME_S = 20.0  # some cameras start their sensor and encoder only when they are asked
_SLOWEST_INTERVAL_S = 5.0  # a longer gap is an outage, whatever the camera
_REMEMBERED = 5
_CLOCK_DRIFT = 1e-3
_UNFLUSHED_BYTES = 8192  # a sender's output buffer may keep the end of one picture until the next


class Pace:
    """The usual time between frames. One stall does not change it, and a camera that slows down soon does."""

    def __init__(self) -> None:
        self.interval_s = 1.0  # until it is known, so that a slow camera is not given up after its first frame
        self._gaps: deque[float] = deque(maxlen=_REMEMBERED)
        self._last: float | None = None

    def add(self, seconds: float) -> None:
        if self._last is not None and 0 <= seconds - self._last <= _SLOWEST_INTERVAL_S:
            self._gaps.append(seconds - self._last)
            self.interval_s = median_high(self._gaps)
        self._last = seconds


class Backlog:
    """How old the frames of one connection are when they arrive. They queue at the sender, out of our sight.

    Where they carry the camera's time, it is how much later than the promptest one they come. Where they carry none,
    it is at most how long the link has run without a rest, since a link rests only when nothing is queued.
    """

    def __init__(self, clock: Callable[[], float] = perf_counter) -> None:
        self._clock = clock
        self._received, self._ended, self._busy_s = 0, 0.0, 0.0
        self._waits: list[tuple[float, int]] = []  # each with the place in the stream at which it was waited
        self._sent: float | None = None
        self._least_delay_s = 0.0

    def metered(self, read: Callable[[int], bytes]) -> Callable[[int], bytes]:
        def timed(most: int) -> bytes:
            started = self._clock()
            data = read(most)
            if self._received:  # the first wait is the camera starting
                self._waits = [*sorted(self._waits)[-2:], (self._clock() - started, self._received)]
            else:
                self._ended = self._clock()
            self._received += len(data)
            return data

        return timed

    def picture_at(self, start: int, end: int) -> None:
        """Call it as soon as the picture between these places in the stream is whole."""
        (longest_s, place), (next_s, _), *_ = sorted([*self._waits, (0, end), (0, end)], reverse=True)
        between_pictures = place <= start or place >= end - _UNFLUSHED_BYTES
        rested = between_pictures and longest_s >= 2 * next_s
        now = self._clock()
        # A full link's jitter looks like a rest now and then, so one rest does not clear the account.
        self._busy_s = min(max(self._busy_s + (now - self._ended) * (-2 if rested else 1), 0), 2 * LAG_S)
        self._ended, self._waits = now, []

    def age_s(self, sent: float | None, arrived: float) -> float:
        """Call it for each frame, with the camera's own time for it, if there is one."""
        before, self._sent = self._sent, sent
        if sent is None or sent == before:  # some servers stamp every picture 0
            return self._busy_s
        delay_s = arrived - sent
        if before is None or sent < before - LAG_S:  # its clock has started, or was set back
            self._least_delay_s = delay_s
            return self._busy_s
        self._least_delay_s = min(delay_s, self._least_delay_s + _CLOCK_DRIFT * abs(sent - before))
        return delay_s - self._least_delay_s
