"""A device in this process, with a clock that jumps on request and a camera that is a function call."""

import errno
import threading
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from time import monotonic

import cv2
import numpy as np
import pytest

from edgecervix.data.phantom import phantom
from edgecervix.formats.captures import open_exam
from edgecervix.imaging.frames import Frame
from edgecervix.imaging.images import encode_jpeg
from edgecervix.imaging.result import Result
from edgecervix.live.board import Board, View
from edgecervix.live.exams.clock import Clock
from edgecervix.live.exams.exams import Asked, Exams, RefusedError
from edgecervix.live.sources.base import SourceState
from edgecervix.live.web import server
from edgecervix.live.web.app import Page
from edgecervix.live.web.wording import load_wording

_STAGES = {"decode": 1.0, "network": 2.0, "total": 3.0}


@cache
def _scene(size_wh):
    image, mask = phantom(0)
    mask = cv2.resize(mask.view(np.uint8), size_wh)
    outline = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    return encode_jpeg(cv2.resize(image, size_wh)), outline[:, 0].astype(np.float32)


class Device:
    def __init__(self, manifest, root="captures", size_wh=(320, 240)):
        self.manifest, self.root, self.size_wh = manifest, Path(root), size_wh
        self.said, self.ahead_s, self.boot, self.frames, self.port = [], 0, 0, 0, 0
        self.filming, self.looks = True, {}  # whether the camera sends, and the arguments of `show`
        self.start()

    def start(self, *, power_cut=False):
        """As after a kill: nothing is closed first."""
        self.boot += power_cut
        self.board = Board()
        self.board.source_state = lambda: SourceState(interval_s=60)  # a busy machine is no lost camera
        clock = Clock(lambda: monotonic() + self.ahead_s, str(self.boot))
        self.exams = Exams(
            self.root, self.board, self.manifest, "camera", self.said.append, unattended=True, clock=clock
        )

    def show(self, *, outlined=True, expected_dice=None, hint=None, frozen=False, lagging=False, rotation=0):
        """Posts a frame whose bytes no other has."""
        self.frames += 1
        jpeg, outline = _scene(self.size_wh)
        frame = Frame(jpeg[:2] + b"\xff\xfe\0\x0a%08d" % self.frames + jpeg[2:], rotation)
        size_wh = self.size_wh[::-1] if rotation % 180 else self.size_wh
        result = Result(outline, 1.0, size_wh, expected_dice) if outlined else None
        self.board.post(view := View(frame, size_wh, result, hint, frozen, _STAGES, lagging=lagging))
        return view

    def status(self):
        self.exams.look()
        return self.exams.status()

    def act(self, action, **details):
        """From a page that is up to date. A refusal is returned as its key."""
        asked = Asked(**{"exam": self.exams.status()["exam"], **details})
        try:
            return self.exams.act(action, asked, self.board.current()[1])
        except RefusedError as refusal:
            return str(refusal)

    def capture(self, **looks):
        self.show(**looks)
        return self.act("capture")

    def stored(self):
        return {folder.name: open_exam(folder).captures for folder in sorted(self.root.glob("E*"))}

    @contextmanager
    def serving(self, language="en", capture_key="Space"):
        """Yields the page's address, which stays the same when it serves again."""
        about = {"model": "starter", "engine": "cpu", "source": "camera", "exams": True, "capture_key": capture_key}
        wording, stop = load_wording(language, self.said.append), threading.Event()

        def film():
            while not stop.wait(0.1):
                if self.filming:
                    self.show(**self.looks)

        with ExitStack() as stack:
            listener = stack.enter_context(server.listen("127.0.0.1", self.port))
            self.port = listener.getsockname()[1]
            stack.enter_context(self.exams.running())
            page = Page(self.board, self.exams, about, wording, self.said.append)
            address = stack.enter_context(server.serving(page.app, listener, wording, self.said.append))
            (camera := threading.Thread(target=film)).start()
            stack.callback(camera.join), stack.callback(stop.set)
            yield address


@contextmanager
def full_disk(only=""):
    """With `only`, just the files that hold this text do not fit."""
    write_bytes = Path.write_bytes

    def write(path, data):
        if only.encode() in data:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, data)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "write_bytes", write)
        yield


@contextmanager
def taken_away(folder, *, leaves_mount_point=False):
    away = folder.rename(folder.with_name("in-a-pocket"))
    if leaves_mount_point:
        folder.mkdir()
    yield away
    if leaves_mount_point:
        folder.rmdir()  # fails if anything was written into it
    assert not folder.exists()
    away.rename(folder)
