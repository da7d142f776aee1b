"""The page's routes. A viewer asks for each picture, so a slow one misses frames and never has a queue."""

import asyncio
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket, WebSocketDisconnect

from edgecervix.live.board import Board, View
from edgecervix.live.exams.exams import Exams, RefusedError

_HEARTBEAT_S = 0.2


class _Action(BaseModel):
    exam: str | None
    number: int | None = None


class Page:
    def __init__(self, board: Board, exams: Exams | None, about: dict[str, Any]) -> None:
        self._board, self._exams, self._about = board, exams, about
        self._viewers: set[asyncio.Event] = set()
        self._loop: asyncio.AbstractEventLoop | None = None
        board.listeners.append(self._announce)
        self.app = Starlette(
            routes=[
                WebSocketRoute("/frames", self._frames),
                Route("/exam/{action}", self._act, methods=["POST"]),
                Route("/capture/{code}/{number:int}", self._last_capture),
                Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
            ]
        )

    def _announce(self, _: View) -> None:
        if self._viewers and self._loop:
            with suppress(RuntimeError):  # the server has stopped
                self._loop.call_soon_threadsafe(self._wake_viewers)

    def _wake_viewers(self) -> None:
        for viewer in self._viewers:
            viewer.set()

    async def _frames(self, socket: WebSocket) -> None:
        """Each message is a 4-byte length, that much JSON, and then the JPEG that the JSON describes, if it is new."""
        await socket.accept()
        self._loop, posted, sent = asyncio.get_running_loop(), asyncio.Event(), None
        self._viewers.add(posted)
        try:
            while (await socket.receive())["type"] == "websocket.receive":
                if self._board.current()[1] in (sent, None):
                    posted.clear()
                    timer = self._loop.call_later(_HEARTBEAT_S, posted.set)
                    await posted.wait()
                    timer.cancel()
                # The exam is read first: a picture can then be newer than its exam's code, and never older.
                status = self._about | (self._exams.status() if self._exams else {})
                signal, view = self._board.current()
                status["signal"], jpeg = signal, b""
                if view and view is not sent:
                    status |= _describe(view)
                    jpeg = (
                        view.frame.jpeg if view.frame.is_jpeg else await run_in_threadpool(getattr, view.frame, "jpeg")
                    )
                header, sent = json.dumps(status).encode(), view
                await socket.send_bytes(b"".join([len(header).to_bytes(4, "big"), header, jpeg]))
        except WebSocketDisconnect:
            pass
        finally:
            self._viewers.discard(posted)

    async def _act(self, request: Request) -> Response:
        length = request.headers.get("content-length", "")
        if not self._exams or request.headers.get("content-type") != "application/json" or not 0 < len(length) < 4:
            return JSONResponse({"refused": "unknown_action"}, 400)
        try:
            asked = _Action.model_validate_json(await request.body())
            return JSONResponse(
                await run_in_threadpool(self._exams.act, request.path_params["action"], asked.exam, asked.number)
            )
        except ValidationError:
            return JSONResponse({"refused": "unknown_action"}, 400)
        except RefusedError as refusal:
            return JSONResponse({"refused": str(refusal)}, 409)

    async def _last_capture(self, request: Request) -> Response:
        image = self._exams.last_image(**request.path_params) if self._exams else None
        return FileResponse(image) if image and image.exists() else Response(status_code=404)


def _describe(view: View) -> dict[str, Any]:
    return {
        "size": view.size_wh,
        "outline": view.result and view.result.outline.round().astype(int).tolist(),
        "hint": view.hint,
        "stage_ms": {stage: round(value, 2) for stage, value in view.stage_ms.items()},
    }
