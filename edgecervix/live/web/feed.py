"""Pictures for the pages. A viewer asks for each, so a slow one misses frames and never has a queue."""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.websockets import WebSocket, WebSocketDisconnect

from edgecervix.imaging.result import UNSURE_BELOW
from edgecervix.live.board import Board, Signal, View

_HEARTBEAT_S = 0.2
_RECENT_VIEWS, _MOST_HELD_VIEWS = 4, 16  # feed.js counts on the first
_FAREWELL_S = 2.0


@dataclass(eq=False)
class _Viewer:
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    views: list[View] = field(default_factory=list)  # those that it may still ask to capture, the newest last
    told: Signal | None = None

    def keep(self, request: str) -> None:
        """A request is "next", and then the serials of the pictures whose capture has had no answer yet."""
        held = [view for view in self.views[:-_RECENT_VIEWS] if str(view.serial) in request.split()]
        self.views = held[-_MOST_HELD_VIEWS:] + self.views[-_RECENT_VIEWS:]


class Feed:
    def __init__(self, board: Board, status: Callable[[], dict[str, Any]]) -> None:
        self._board, self._status = board, status
        self._viewers: set[_Viewer] = set()
        self._loop: asyncio.AbstractEventLoop | None = None
        board.listeners.append(self._announce)

    def shown(self, serial: int) -> View | None:
        return next((view for viewer in self._viewers for view in viewer.views if view.serial == serial), None)

    def see_viewers_out(self) -> None:
        """At the end of a video, wait until the pages know it, or they would blame the connection."""
        deadline = time.monotonic() + _FAREWELL_S
        while self._board.current()[0] is Signal.ENDED and time.monotonic() < deadline:
            if all(viewer.told is Signal.ENDED for viewer in self._viewers.copy()):
                return
            time.sleep(0.02)

    async def serve(self, socket: WebSocket) -> None:
        """Each message is a 4-byte length, that much JSON, and then the JPEG that the JSON describes, if it is new."""
        await socket.accept()
        self._loop, viewer, sent = asyncio.get_running_loop(), _Viewer(), None
        self._viewers.add(viewer)
        try:
            while (request := await socket.receive())["type"] == "websocket.receive":
                viewer.keep(request.get("text") or "")
                if self._board.current()[1] in (sent, None):
                    viewer.woken.clear()
                    timer = self._loop.call_later(_HEARTBEAT_S, viewer.woken.set)
                    await viewer.woken.wait()
                    timer.cancel()
                # The exam is read first: a picture can then be newer than its exam's code, and never older.
                status = self._status()
                signal, view = self._board.current()
                status["signal"], jpeg = signal, b""
                if view and view is not sent:
                    status |= _describe(view)
                    viewer.views.append(view)
                    frame = view.frame
                    jpeg = frame.jpeg if frame.is_jpeg else await run_in_threadpool(getattr, frame, "jpeg")
                header, sent = json.dumps(status).encode(), view
                await socket.send_bytes(b"".join([len(header).to_bytes(4, "big"), header, jpeg]))
                viewer.told = signal
        except WebSocketDisconnect:
            pass
        finally:
            self._viewers.discard(viewer)

    def _announce(self, _: View) -> None:
        if self._viewers and self._loop:
            with suppress(RuntimeError):  # the server has stopped
                self._loop.call_soon_threadsafe(self._wake_viewers)

    def _wake_viewers(self) -> None:
        for viewer in self._viewers:
            viewer.woken.set()


def _describe(view: View) -> dict[str, Any]:
    result = view.result
    return {
        "frame": view.serial,
        "size": view.size_wh,
        "outline": result and result.outline.round().astype(int).tolist(),
        "unsure": bool(
            result and result.found and result.expected_dice is not None and result.expected_dice < UNSURE_BELOW
        ),
        "hint": view.hint,
        "stage_ms": {stage: round(value, 2) for stage, value in view.stage_ms.items()},
    }
