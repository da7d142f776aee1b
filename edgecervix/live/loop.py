"""The frame loop: decode, outline, guide, post."""

import threading
from time import perf_counter

from edgecervix.api import Segmenter
from edgecervix.backends.base import DeviceLostError
from edgecervix.core.progress import Progress
from edgecervix.core.types import Size
from edgecervix.evaluation.latency import Latencies
from edgecervix.formats.latency import StreamProfile
from edgecervix.imaging.frames import Frame
from edgecervix.imaging.hints import HintSteadier
from edgecervix.imaging.images import Picture
from edgecervix.imaging.result import Result
from edgecervix.live.board import Board, View
from edgecervix.live.freeze import FreezeWatch
from edgecervix.live.sources.base import Source

_POLL_S = 0.2


class FrameLoop:
    def __init__(
        self, segmenter: Segmenter, source: Source, board: Board, say: Progress, *, guided: bool, service: bool = False
    ) -> None:
        """A `service` is started again when it ends, which is the only cure for a lost GPU."""
        board.source_state, self._service = source.state, service
        self._segmenter, self._source, self._board, self._say, self._guided = segmenter, source, board, say, guided
        self._latencies, self._steadier = Latencies(), HintSteadier()
        self._frames = self._damaged = self._failed = 0
        self._first = self._last = self._arrived = self._live_for_s = 0.0
        self._size_wh: Size | None = None
        self._engine_down = False
        self._freeze = FreezeWatch()

    def run(self, stop: threading.Event, most_frames: int | None = None) -> None:
        while not stop.is_set() and self._frames != most_frames:
            try:
                frame = self._source.next(_POLL_S)
            except EOFError:
                return
            if frame and (view := self._process(frame)):
                self._frames, self._first, self._last = self._frames + 1, self._first or view.ready, view.ready
                self._latencies.add(view.stage_ms)
                self._board.post(view)

    def profile(self) -> StreamProfile:
        fps = (self._frames - 1) / (self._last - self._first) if self._frames > 1 else 0.0
        dropped = self._source.dropped + self._damaged
        return StreamProfile(
            self._frames, dropped, self._damaged, self._failed, round(fps, 2), self._latencies.summary()
        )

    def _process(self, frame: Frame) -> View | None:
        started = perf_counter()
        try:
            picture = frame.reduced(self._segmenter.outliner.size_wh)
        except ValueError:
            self._damaged += 1
            return None
        stage_ms = {"wait": (started - frame.arrived) * 1e3, "decode": (perf_counter() - started) * 1e3}
        if picture.size_wh != self._size_wh:
            self._size_wh = picture.size_wh
            self._say("Frames are {}×{}".format(*picture.size_wh))
        source = self._source.state()
        after_a_gap = self._source.kind == "camera" and started - self._last > self._live_for_s
        self._live_for_s = source.silent_after_s
        before, self._arrived = self._arrived, frame.arrived
        if after_a_gap or before < self._board.cleared:
            self._segmenter.reset()
            self._steadier = HintSteadier()

        result, hint = self._outline(picture), None
        if result:
            stage_ms |= self._segmenter.outliner.stage_ms()
        outlined = perf_counter()
        if result and self._guided:
            hint = self._steadier.update(frame.detailed, result, started)
        frozen = self._source.kind == "camera" and self._freeze.is_frozen(frame, picture.pixels)
        ready = perf_counter()
        stage_ms |= {"guidance": (ready - outlined) * 1e3, "total": (ready - frame.arrived) * 1e3}
        return View(frame, picture.size_wh, result, hint, frozen, stage_ms, ready, source.lagging, self._live_for_s)

    def _outline(self, picture: Picture) -> Result | None:
        try:
            result = self._segmenter.track(picture)
        except Exception as error:  # whatever a runtime raises, the nurse must keep the picture
            if self._service and isinstance(error, DeviceLostError):
                raise
            if not self._engine_down:
                self._say(f"Outline unavailable: {error}")
            self._engine_down, self._failed = True, self._failed + 1
            self._segmenter.reset()
            return None
        self._engine_down = False
        return result
