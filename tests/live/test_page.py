"""What the page says about the picture, in Chromium."""

import json
import re
import signal
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from edgecervix.core.identity import state_folder
from edgecervix.imaging.images import encode_jpeg, read_image
from edgecervix.imaging.overlap import dice
from edgecervix.live.web import server
from tests.support.browsing import blank, capture, green_line, on_screen, start_exam, wait_until_live
from tests.support.cameras import MjpegServer, clip, wait_for
from tests.support.streaming import Stream, request


class FilmedServer(MjpegServer):
    """Sends `images` in turn, once they are set."""

    images = ()

    def _picture(self, number):
        return encode_jpeg(self.images[number % len(self.images)]) if self.images else super()._picture(number)


def inside_the_line(image):
    line = green_line(image)
    rings = cv2.findContours(line, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    assert line.mean() < 0.03
    return cv2.fillPoly(np.zeros_like(line), [ring for ring in rings if cv2.contourArea(ring) > 2000], 1) > 0


@pytest.mark.parametrize("rotation", [0, 90])
def test_an_int8_engine_outlines_a_1080p_camera_in_the_right_place(cli, page, rotation):
    assert cli("build-engine", "--precision", "int8", "--out", "engine").status == 0
    Path("config.toml").write_text(f"rotation = {rotation}")
    with (
        MjpegServer((1920, 1080), fps=5).start() as camera,
        Stream(
            "--camera", camera.url, "--engine", "engine", "--config", "config.toml", "--profile", "profile.json"
        ) as stream,
    ):
        page.goto(stream.url)
        wait_until_live(page)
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
    with MjpegServer(fps=10).start() as camera, Stream("--camera", camera.url, "--captures", "captures") as stream:
        page.goto(stream.url)
        wait_until_live(page)
        page.keyboard.press("Space")
        expect(page.locator("#notice")).to_contain_text("start a new exam")
        start_exam(page)
        page.keyboard.press("a"), page.keyboard.press("r")
        capture(page, 1)
        expect(page.locator("#last-image")).to_be_visible()

        camera.kill()
        expect(page.locator("#banner")).to_have_text("No signal")
        assert blank(page)
        page.keyboard.press("Space")
        expect(page.locator("#notice")).to_contain_text("no live picture")

        page.keyboard.press("n")
        expect(page.locator("#exam")).to_contain_text("E0002")
        for leftover in ("#last", "#acid-time", "#notice", "#recording"):
            expect(page.locator(leftover)).to_be_hidden(timeout=500)
        assert blank(page)

        camera.seed = 1
        camera.start()
        capture(page, 1)
        expect(page.locator("#notice")).to_have_text("Saved")
        page.keyboard.press("r")
        expect(page.locator("#recording")).to_have_text("● Recording")

        stream.process.kill()
        expect(page.locator("#banner")).to_contain_text("NOT LIVE")
        expect(page.locator("#recording")).to_contain_text("may still be recording")
        assert blank(page)
    for seed, image in enumerate(sorted(Path("captures").glob("*/images/*"))):
        assert re.fullmatch(rf"E000{seed + 1}-\w{{6}}-001.jpg", image.name)
        assert cv2.absdiff(read_image(image), clip(seed, (640, 480)).frame(5)).mean() < 8
    assert seed == 1


def test_a_stamped_freeze_a_slow_link_and_a_dark_picture(page):
    with FilmedServer(fps=10).start() as camera, Stream("--camera", camera.url, "--captures", "captures") as stream:
        page.goto(stream.url)
        start_exam(page)
        camera.stamping = True
        expect(page.locator("#banner")).to_have_text("Picture not changing")
        page.keyboard.press("Space")
        expect(page.locator("#notice")).to_contain_text("no live picture")

        camera.stamping, camera.images = False, [np.zeros((480, 640, 3), np.uint8)]
        expect(page.locator("#hint")).to_have_text("Too dark")
        page.wait_for_timeout(4000)  # longer than a picture may stand still
        wait_until_live(page)

        sharp = clip(0, (640, 480)).frame(0)
        camera.images = [sharp] * 2 + [cv2.GaussianBlur(sharp, None, 8)] * 2
        expect(page.locator("#hint").filter(has_text="Too dark")).to_have_count(0)
        wait_until_live(page)

        camera.images, camera.bytes_per_s, connections = (), 4 * len(encode_jpeg(sharp)), camera.connections
        wait_for(lambda: camera.connections > connections, 60)  # which drops the backlog
        camera.bytes_per_s = len(encode_jpeg(sharp)) / 1.5
        expect(page.locator("#banner")).to_contain_text("link is too slow", timeout=60_000)
        expect(page.locator("#source")).to_have_text("NOT LIVE")
    assert not list(Path("captures").rglob("*.jpg"))


def test_a_1_fps_camera_stays_live_and_an_unwritable_folder_is_a_banner(page):
    with MjpegServer(fps=1).start() as camera:
        Path("c.toml").write_text(f'camera = "{camera.url}"\ncaptures = "c.toml/exams"\nlanguage = "fr"')
        with Stream("--config", "c.toml") as stream:
            page.goto(stream.url)
            expect(page.locator("#banner")).to_contain_text("écriture refusée")
            expect(page.locator("footer")).to_contain_text("Traduit par un modèle")
            page.wait_for_timeout(3000)  # its pace is not known at first
            expect(page.locator("#source")).to_have_text("EN DIRECT")
            watch = """() => new Promise((done) => {
                const seen = [];
                new MutationObserver(() => seen.push(banner.textContent)).observe(banner, { childList: true });
                setTimeout(() => done(seen.join()), 5000);
            })"""
            assert "Aucun signal" not in page.evaluate(watch)


def test_a_video_is_not_turned_with_the_camera_and_its_end_is_no_lost_connection(page):
    with av.open("in.mp4", "w") as container:
        track = container.add_stream("libx264", rate=2, width=320, height=240)
        for number in range(16):
            container.mux(track.encode(av.VideoFrame.from_ndarray(clip(0, (320, 240)).frame(number), "bgr24")))
        container.mux(track.encode(None))
    Path("c.toml").write_text("rotation = 90")
    with Stream("--video", "in.mp4", "--config", "c.toml") as stream:
        page.goto(stream.url)
        expect(page.locator("#source")).to_have_text("NOT LIVE: video file")
        assert page.evaluate("[picture.width, picture.height]") == [320, 240]
        assert stream.process.wait(60) == 0
        page.wait_for_event("requestfailed")
        expect(page.locator("#banner")).to_have_text("The video has ended")


def test_after_an_outage_no_failed_websocket_makes_the_browser_wait(device, page):
    device.act("new"), device.capture()
    with device.serving() as url:
        page.goto(url)
        page.locator("#last-image").tap()
    sockets = []
    page.wait_for_event("requestfailed")
    page.on("websocket", note := lambda socket: sockets.append(socket))
    for _ in range(4):
        page.wait_for_event("requestfailed")
    page.remove_listener("websocket", note)
    assert sockets == [] and page.locator("img:visible").count() == 0
    with device.serving():
        expect(page.locator("#first-pane")).to_be_visible()  # where she was
        page.keyboard.press("Escape")
        wait_until_live(page)


def test_deleting_the_token_locks_a_tablet_out_at_once_but_not_the_kiosk(device, page, monkeypatch):
    monkeypatch.setattr(server, "is_loopback", lambda host: False)
    with device.serving() as address:
        page.goto(address.replace("127.0.0.1", "device.test"))
        wait_until_live(page)
        (state_folder() / "token").unlink()
        expect(page.locator("#banner")).to_contain_text("Locked out")
        assert blank(page) and "Scan this" in device.said[-1] and address not in device.said[-1]
        page.goto(re.search(r"http://\S+", device.said[-1])[0].replace("127.0.0.1", "device.test"))
        wait_until_live(page)

        kiosk = address.partition("?")[0]
        assert request(kiosk)[0] == 200
        page.goto(kiosk)
        wait_until_live(page)


def test_an_unsure_outline_is_dashed_and_says_so_and_a_fault_clears_the_latency_panel(device, page):
    with device.serving() as url:
        page.goto(url)
        device.looks = {"expected_dice": 0.95}
        wait_until_live(page)
        assert inside_the_line(on_screen(page)).any()
        device.looks = {"expected_dice": 0.6}
        expect(page.locator("#outline-state")).to_have_text("Outline unsure")
        assert cv2.connectedComponents(green_line(on_screen(page)))[0] > 20

        page.keyboard.press("l")
        expect(page.locator("#latency-table")).to_contain_text("network")
        device.looks = {"frozen": True}
        expect(page.locator("#latency-table")).to_be_empty()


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
