import threading
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from edgecervix.live.board import Board
from edgecervix.live.config import StreamConfig
from edgecervix.live.loop import FrameLoop
from edgecervix.live.sources.opening import open_camera


@pytest.fixture
def watch(segmenter):
    """Starts the frame loop on a camera, in this process."""
    with ExitStack() as stack:

        def start(camera, engine=segmenter, **settings):
            said, board, stop = [], Board(), threading.Event()
            source = open_camera(StreamConfig(camera=camera, **settings), said.append, wait_at_start=True)
            loop = FrameLoop(engine, source, board, said.append, guided=True)
            thread = threading.Thread(target=loop.run, args=(stop,))
            thread.start()
            for step in (source.close, thread.join, stop.set):
                stack.callback(step)
            return SimpleNamespace(
                board=board, loop=loop, said=said, signal=lambda: board.current()[0], view=lambda: board.current()[1]
            )

        yield start
