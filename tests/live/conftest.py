import shutil
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from edgecervix.live.board import Board
from edgecervix.live.config import StreamConfig
from edgecervix.live.loop import FrameLoop
from edgecervix.live.sources.opening import open_camera
from tests.support.device import Device

_OFFLINE = ["gpu", "quic", "background-networking", "component-update", "sync"]
# The page gives up on a silent server after 1.5 s, or 3 s at first, which a busy test machine can be.
_PATIENCE = "const later = setTimeout; setTimeout = (then, ms) => later(then, [1500, 3000].includes(ms) ? 8000 : ms);"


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


@pytest.fixture
def device(segmenter):
    return Device(segmenter.manifest)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=20_000)
    arguments = [*(f"--disable-{name}" for name in _OFFLINE), "--host-resolver-rules=MAP device.test 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*arguments, "--no-proxy-server"])


@pytest.fixture(scope="module")
def _tablet(browser):
    """One tab for a whole file, since starting one costs more than most tests."""
    tablet = browser.new_context(has_touch=True).new_page()
    tablet.add_init_script(_PATIENCE)
    return tablet


@pytest.fixture
def page(_tablet):
    errors = []
    _tablet.on("pageerror", note := lambda error: errors.append(error))
    _tablet.set_viewport_size({"width": 800, "height": 480})
    yield _tablet
    _tablet.remove_listener("pageerror", note)
    _tablet.unroute_all(behavior="ignoreErrors")
    assert errors == []
