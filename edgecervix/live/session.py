"""`stream`: joins a source, an engine, the page, exams and a saved video."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgecervix.api import Segmenter
from edgecervix.core.errors import InputError
from edgecervix.core.progress import Progress
from edgecervix.core.types import Size
from edgecervix.formats.latency import StreamProfile
from edgecervix.live.board import Board
from edgecervix.live.config import StreamConfig
from edgecervix.live.exams.exams import Exams
from edgecervix.live.loop import FrameLoop
from edgecervix.live.saving import outlined_video
from edgecervix.live.sources import opening
from edgecervix.live.sources.base import Source
from edgecervix.live.web.wording import load_wording


@dataclass(frozen=True)
class Session:
    config: StreamConfig  # with neither its camera nor a video, the demo plays
    video: Path | None = None
    web: bool = True
    browser: bool = True
    unattended: bool = False  # as a service: wait for a camera or a folder, and end if only a restart can help
    save: Path | None = None
    frames: int | None = None


def run(session: Session, load: Callable[[Path | None], Segmenter], say: Progress) -> StreamProfile:
    """Until the source ends, the frames are counted, or Ctrl-C."""
    config, board = session.config, Board()
    with ExitStack() as stack:
        if session.web:
            from edgecervix.live.web import app, server

            wording = load_wording(config.language, say)
            listener = stack.enter_context(server.listen(config.host, config.port))
        segmenter = stack.enter_context(load(config.engine))
        stop = stack.enter_context(_stop_on_signals())
        source = stack.enter_context(closing(_open(session, segmenter.outliner.size_wh, say)))
        if session.save:
            saving = outlined_video(
                session.save, cut_short=lambda: bool(session.video) and stop.is_set() and not source.state().ended
            )
            board.listeners.append(stack.enter_context(saving))
        loop = FrameLoop(segmenter, source, board, say, guided=session.web, service=session.unattended)
        if session.web:
            manifest, exams = segmenter.manifest, None
            if config.captures:
                exams = Exams(config.captures, board, manifest, source.kind, say, unattended=session.unattended)
                stack.enter_context(exams.running())
            about = {
                "model": manifest.model.name,
                "engine": f"{manifest.backend} {manifest.precision}",
                "source": source.kind,
                "exams": exams is not None,
                "capture_key": config.capture_key,
            }
            page = app.Page(board, exams, about, wording, say)
            address = stack.enter_context(server.serving(page.app, listener, wording, say))
            stack.callback(page.feed.see_viewers_out)
            if session.browser:
                server.open_browser(address)
        loop.run(stop, session.frames)
        profile = loop.profile()
        if session.video and not profile.frames and not stop.is_set():
            raise InputError(f"{session.video} holds no whole frame. Copy it again, or convert it to MP4.")
        return profile


def _open(session: Session, network_wh: Size, say: Progress) -> Source:
    config, paced = session.config, session.web and not session.save
    if session.video:
        shown = session.web or session.save
        return opening.open_file(session.video, paced=paced, only_for_wh=None if shown else network_wh)
    if config.camera:
        return opening.open_camera(config, say, wait_at_start=session.unattended)
    return opening.open_demo(paced=not session.save)


@contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    """Ctrl-C and a service manager's stop end the loop between frames. A second one is not held back."""
    stop = threading.Event()
    before: dict[signal.Signals, Any] = {}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        stop.set()
        restore()

    if threading.current_thread() is threading.main_thread():
        before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        restore()
