"""The page's routes."""

import mimetypes
from pathlib import Path
from typing import Any

import cv2
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles

from edgecervix.core.errors import EdgeCervixError, InputError
from edgecervix.core.files import read_bytes
from edgecervix.core.progress import Progress
from edgecervix.imaging.images import encode_jpeg, read_picture
from edgecervix.live.board import Board, Signal
from edgecervix.live.exams.exams import Asked, Exams, RefusedError
from edgecervix.live.web.feed import Feed
from edgecervix.live.web.wording import Wording

_THUMBNAIL_SIDE = 240
# Windows' registry can name other types, and a browser then refuses the page's modules.
_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".html": "text/html",
    ".jpg": "image/jpeg",
    ".png": "image/png",
}


class Page:
    def __init__(
        self, board: Board, exams: Exams | None, about: dict[str, Any], wording: Wording, say: Progress
    ) -> None:
        self._board, self._exams, self._about, self._say = board, exams, about, say
        self.feed = Feed(board, lambda: about | (exams.status() if exams else {}))
        for suffix, kind in _TYPES.items():
            mimetypes.add_type(kind, suffix)
        self.app = Starlette(
            routes=[
                WebSocketRoute("/frames", self.feed.serve),
                Route("/health", self._health),
                Route("/wording.json", lambda _: JSONResponse(wording)),
                Route("/exam/{action}", self._act, methods=["POST"]),
                Route("/capture/{code}/{number:int}", self._capture),
                Route("/referral/{code}", self._referral),
                Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
            ]
        )

    async def _health(self, _: Request) -> Response:
        """A frame with no cervix in it counts as outlined: the engine has answered."""
        signal, view = self._board.current()
        outlined = bool(view and view.result)
        health = {"signal": signal, "outlined": outlined, "source": self._about["source"]}
        return JSONResponse(health, 200 if signal is Signal.LIVE and outlined else 503)

    async def _act(self, request: Request) -> Response:
        length = request.headers.get("content-length", "")
        if not self._exams or request.headers.get("content-type") != "application/json" or not 0 < len(length) < 4:
            return JSONResponse({"refused": "unknown_action"}, 400)
        try:
            asked = Asked.model_validate_json(await request.body())
            seen = self._board.current()[1] if asked.frame is None else self.feed.shown(asked.frame)
            return JSONResponse(await run_in_threadpool(self._exams.act, request.path_params["action"], asked, seen))
        except ValidationError:
            return JSONResponse({"refused": "unknown_action"}, 400)
        except RefusedError as refusal:
            return JSONResponse({"refused": str(refusal)}, 409)

    def _capture(self, request: Request) -> Response:
        if not (image := self._exams and self._exams.image(**request.path_params)):
            return Response(status_code=404)
        try:
            if "thumbnail" in request.query_params:
                return Response(_thumbnail(image), media_type=_TYPES[".jpg"])
            return Response(read_bytes(image), media_type=_TYPES[image.suffix])
        except InputError:  # its folder is away
            return Response(status_code=404)

    def _referral(self, request: Request) -> Response:
        if not (folder := self._exams and self._exams.ended_folder(request.path_params["code"])):
            return Response(status_code=404)
        from edgecervix.exports.pdf import referral_pdf

        try:
            pdf = referral_pdf(folder)
        except (EdgeCervixError, OSError) as error:
            self._say(f"No referral PDF: {error}")
            return JSONResponse({"refused": "no_pdf"}, 409)
        disposition = {"Content-Disposition": f'attachment; filename="{folder.name}.pdf"'}
        return Response(pdf, headers=disposition, media_type="application/pdf")


def _thumbnail(image: Path) -> bytes:
    pixels = read_picture(image, (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)).pixels
    scale = min(1.0, _THUMBNAIL_SIDE / max(pixels.shape))
    return encode_jpeg(cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
