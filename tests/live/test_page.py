import json
import re
import shutil
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from edgecervix.imaging.hints import Hint
from edgecervix.imaging.images import read_image
from edgecervix.imaging.overlap import dice
from edgecervix.live import web
from tests.support.cameras import MjpegServer, clip, wait_for
from tests.support.streaming import Stream

_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=20_000)


@pytest.fixture
def page():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=path, args=_OFFLINE).new_page(
            viewport={"width": 800, "height": 480}, has_touch=True
        )
        errors = []
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
        assert errors == []


def on_screen(page):
    """The picture as the nurse sees it, cropped to where it is drawn."""
    shot = cv2.imdecode(
        np.frombuffer(
            page.locator("#picture").screenshot(style="header, footer, #messages { display: none }"), np.uint8
        ),
        1,
    )
    size = np.array(page.evaluate("[picture.width, picture.height]"))
    width, height = np.rint(size * min(shot.shape[1::-1] / size)).astype(int)
    x, y = (shot.shape[1] - width) // 2, (shot.shape[0] - height) // 2
    return shot[y : y + height, x : x + width]


def inside_the_line(image):
    line = (image[..., 1].astype(int) - image[..., 2] > 100).astype(np.uint8)
    rings = cv2.findContours(line, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    assert line.mean() < 0.03
    return cv2.fillPoly(np.zeros_like(line), [ring for ring in rings if cv2.contourArea(ring) > 2000], 1) > 0


def blank(page):
    return page.evaluate(
        "!picture.getContext('2d').getImageData(0, 0, picture.width, picture.height).data.some(Boolean)"
    )


@pytest.mark.parametrize("rotation", [0, 90])
def test_an_int8_engine_outlines_a_1080p_camera_in_the_right_place(cli, page, rotation):
    assert cli("build-engine", "--precision", "int8", "--out", "engine").status == 0
    Path("config.toml").write_text(f"rotation = {rotation}")
    with (
        MjpegServer((1920, 1080)).start() as camera,
        Stream(
            "--camera", camera.url, "--engine", "engine", "--config", "config.toml", "--profile", "profile.json"
        ) as stream,
    ):
        page.goto(stream.url)
        expect(page.locator("#source")).to_have_text("LIVE")
        expect(page.locator("footer")).to_contain_text(re.compile(r"does not look for disease.*starter.*int8"))
        seen = inside_the_line(on_screen(page))
        truth = np.rot90(clip(0, (1920, 1080)).mask(5), -rotation // 90).astype(np.uint8)
        assert dice(seen, cv2.resize(truth, seen.shape[::-1]) > 0) > 0.95

        page.keyboard.press("o")
        assert not inside_the_line(on_screen(page)).any()
        expect(page.locator("#latency-panel")).to_be_hidden()
        page.locator("#latency").tap()
        expect(page.locator("#latency-table")).to_contain_text("network")
        assert stream.interrupt() == 0 and "p99" in stream.output and "Traceback" not in stream.output
    assert json.loads(Path("profile.json").read_text())["frames"] > 0


def test_two_exams_a_lost_camera_and_a_lost_server(page):
    with MjpegServer().start() as camera, Stream("--camera", camera.url, "--captures", "captures") as stream:
        page.goto(stream.url)
        expect(page.locator("#source")).to_have_text("LIVE")
        page.keyboard.press("Space")
        expect(page.locator("#notice")).to_contain_text("start a new exam")

        page.locator("#new").tap()
        expect(page.locator("#exam")).to_contain_text("E0001")
        expect(page.locator("#source")).to_have_text("LIVE")
        page.keyboard.press("a")
        page.wait_for_timeout(400)
        for _ in range(8):  # a held pedal
            page.keyboard.down("Space")
            page.wait_for_timeout(100)
        page.keyboard.up("Space")
        expect(page.locator("#exam")).to_have_text("Exam E0001 · 1 saved")
        expect(page.locator("#last-image")).to_be_visible()
        expect(page.locator("#acid-time")).to_be_visible()

        camera.kill()
        expect(page.locator("#banner")).to_have_text("No signal")
        assert blank(page)
        page.keyboard.press("Space")
        expect(page.locator("#notice")).to_contain_text("no live picture")

        page.keyboard.press("n")
        expect(page.locator("#exam")).to_have_text("Exam E0002 · 0 saved")
        for leftover in ("#last", "#acid-time", "#notice"):
            expect(page.locator(leftover)).to_be_hidden(timeout=500)
        assert "E0001" not in page.content() and blank(page)

        camera.seed = 1
        camera.start()
        expect(page.locator("#source")).to_have_text("LIVE")
        for count in (1, 2):
            page.locator("#capture").tap()
            expect(page.locator("#exam")).to_contain_text(f"{count} saved")
        expect(page.locator("#notice")).to_have_text("Saved")
        page.locator("#discard").tap(), page.locator("#discard").tap()
        expect(page.locator("#exam")).to_contain_text("1 saved")

        stream.process.kill()
        expect(page.locator("#banner")).to_contain_text("NOT LIVE")
        assert blank(page)
    for seed, image in enumerate(sorted(Path("captures").glob("*/images/*"))):
        assert image.name == f"E000{seed + 1}-001.jpg"
        assert cv2.absdiff(read_image(image), clip(seed, (640, 480)).frame(5)).mean() < 8
    assert seed == 1


def test_the_demo_is_not_live_and_a_hung_server_is_noticed(page):
    with Stream("--demo") as stream:
        page.goto(stream.url)
        expect(page.locator("#source")).to_have_text("NOT LIVE: demo")
        expect(page.locator("#capture")).to_be_hidden()
        stream.process.send_signal(signal.SIGSTOP)
        expect(page.locator("#banner")).to_contain_text("no connection")
        assert blank(page)
        stream.process.send_signal(signal.SIGCONT)
        wait_for(lambda: not blank(page))


def test_every_hint_and_refusal_has_its_wording():
    words = json.loads((Path(web.__file__).parent / "static/wording.json").read_text())
    source = (Path(web.__file__).parent.parent / "exams.py").read_text()
    assert set(words["hint"]) == set(Hint)
    assert set(re.findall(r'RefusedError\("(\w+)"', source)) == set(words["refused"]) - {"no_answer"}
