"""One hint at a time for whoever holds the colposcope."""

import math
from collections import deque
from collections.abc import Callable
from time import monotonic

from edgecervix.core.types import Image
from edgecervix.imaging.images import Picture
from edgecervix.imaging.quality import Hint
from edgecervix.imaging.result import Result

_EVERY_SECONDS, _AGREEING = 0.25, 3


def hints(pixels: Image, result: Result) -> list[Hint]:
    """`pixels` may be a reduced copy of the result's frame."""
    return result.quality(Picture(pixels, result.size_wh)).hints


class HintSteadier:
    """The live view's hint, slow enough to be read. Use one for each camera.

    A hint comes when it has applied at three looks in a row, and goes when it has applied at none of three.
    """

    def __init__(self) -> None:
        self._shown: Hint | None = None
        self._recent: deque[list[Hint]] = deque(maxlen=_AGREEING)
        self._looked = -math.inf

    def update(
        self, frame: Image | Picture | Callable[[], Image], result: Result, now: float | None = None
    ) -> Hint | None:
        """Call it with every frame and its result. Returns the hint to show, or None.

        `frame` is as for `Result.quality`, or a function that gives its pixels, called only when it is time to look.
        `now` is in seconds, such as a frame's place in a video. Default: the monotonic clock.
        """
        now = monotonic() if now is None else now
        # The words must never contradict the outline.
        if self._shown not in (None, Hint.TOO_DARK) and result.found == (self._shown is Hint.NO_CERVIX):
            self._recent.clear()
        elif 0 <= now - self._looked < _EVERY_SECONDS:
            return self._shown
        self._looked = now
        self._recent.append(hints(frame(), result) if callable(frame) else result.quality(frame).hints)
        self._shown = next(filter(self._holds, Hint), None)
        return self._shown

    def _holds(self, hint: Hint) -> bool:
        return (any if hint is self._shown else all)(hint in look for look in self._recent)
