"""The newest frame and its result, handed from the frame loop to whoever shows or stores them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from time import perf_counter

from edgecervix.core.choices import Choice
from edgecervix.core.types import Size
from edgecervix.imaging.frames import Frame
from edgecervix.imaging.quality import Hint
from edgecervix.imaging.result import Result
from edgecervix.live.sources.base import SourceState


class Signal(Choice):
    LIVE = "live"
    NONE = "no_signal"
    FROZEN = "frozen"
    LAGGING = "lagging"
    ENDED = "ended"


@dataclass(frozen=True, eq=False)
class View:
    frame: Frame
    size_wh: Size
    result: Result | None  # None where the engine failed
    hint: Hint | None
    frozen: bool
    stage_ms: dict[str, float]
    ready: float = field(default_factory=perf_counter)
    lagging: bool = False
    live_for_s: float = math.inf  # fixed now, since a camera's pace as judged after an outage would revive it
    serial: int = field(default_factory=count(1).__next__)  # by which a page names the picture that it showed

    @property
    def signal(self) -> Signal:
        return Signal.LAGGING if self.lagging else Signal.FROZEN if self.frozen else Signal.LIVE


class Board:
    def __init__(self) -> None:
        self.listeners: list[Callable[[View], None]] = []  # called on the frame loop's thread, so they must not wait
        self.source_state: Callable[[], SourceState] = SourceState
        self.cleared = 0.0
        self._view: View | None = None

    def post(self, view: View) -> None:
        self._view = view
        for listener in self.listeners:
            listener(view)

    def clear(self) -> None:
        """Nothing that arrived before now is shown or stored again."""
        self.cleared = perf_counter()

    def current(self) -> tuple[Signal, View | None]:
        """Staleness is judged by the reader, so that even a hung frame loop cannot leave a picture up as live."""
        view, source = self._view, self.source_state()
        if source.ended:
            return Signal.ENDED, None
        if view is None or view.frame.arrived < self.cleared:
            return Signal.NONE, None
        if perf_counter() - view.ready > min(view.live_for_s, source.silent_after_s):
            return Signal.NONE, None
        return view.signal, view
