"""The newest frame and its result, handed from the frame loop to whoever shows or stores them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter

from edgecervix.core.choices import Choice
from edgecervix.core.types import Size
from edgecervix.imaging.frames import Frame
from edgecervix.imaging.hints import Hint
from edgecervix.imaging.result import Result

NO_SIGNAL_AFTER_S = 1.0


class Signal(Choice):
    LIVE = "live"
    NONE = "no_signal"
    FROZEN = "frozen"


@dataclass(frozen=True, eq=False)
class View:
    frame: Frame
    size_wh: Size
    result: Result | None  # None where the engine failed
    hint: Hint | None
    frozen: bool
    stage_ms: dict[str, float]
    ready: float = field(default_factory=perf_counter)


class Board:
    def __init__(self) -> None:
        self.listeners: list[Callable[[View], None]] = []  # called on the frame loop's thread, so they must not wait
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
        view = self._view
        if view is None or view.frame.arrived < self.cleared or perf_counter() - view.ready > NO_SIGNAL_AFTER_S:
            return Signal.NONE, None
        return Signal.FROZEN if view.frozen else Signal.LIVE, view
