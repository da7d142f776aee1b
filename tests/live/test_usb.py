"""USB cameras and capture cards, against doubles of OpenCV's backends and of the kernel."""

import ctypes
import struct
import sys
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgecervix.core.errors import InputError
from edgecervix.data.phantom import phantom
from edgecervix.imaging.images import encode_jpeg
from edgecervix.live.sources import usb
from edgecervix.live.sources.listing import list_cameras
from edgecervix.live.sources.settings import CameraSettings
from edgecervix.live.sources.timing import Backlog, Pace

MJPEG, YUYV = (cv2.VideoWriter.fourcc(*name) for name in ("MJPG", "YUYV"))
WIDTH, HEIGHT, FOURCC = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FOURCC
AUTO, EXPOSURE = cv2.CAP_PROP_AUTO_EXPOSURE, cv2.CAP_PROP_EXPOSURE
linux_only = pytest.mark.skipif(
    sys.platform != "linux" or ctypes.sizeof(ctypes.c_void_p) != 8, reason="has 64-bit Linux's request numbers"
)


class Webcam:
    """Keeps its controls from one opening to the next, and clamps them without a word."""

    def __init__(self):
        self.state = {FOURCC: YUYV, AUTO: 3, EXPOSURE: 100, cv2.CAP_PROP_AUTO_WB: 1}
        self.most = {WIDTH: 640, HEIGHT: 480, cv2.CAP_PROP_FPS: 15, EXPOSURE: 625}
        self.threads, self.timeouts, self.now = [], 0, 0.0

    def open(self, _, api):
        self.directshow = api == cv2.CAP_DSHOW
        self.threads.append(threading.current_thread())
        return self

    def isOpened(self):
        return True

    def set(self, key, value):
        manual = 0 if self.directshow else 1
        if key == cv2.CAP_PROP_WB_TEMPERATURE or (key == EXPOSURE and self.state[AUTO] != manual):
            return False
        if self.directshow and key in (WIDTH, HEIGHT, cv2.CAP_PROP_FPS):
            self.state[FOURCC] = YUYV
        self.state[key] = min(value, self.most.get(key, value))
        return True

    def get(self, key):
        return float(self.state[key])

    def read(self):
        if self.timeouts:
            self.timeouts, self.now = self.timeouts - 1, self.now + 3
            return False, None
        image = phantom(0, (self.state[WIDTH], self.state[HEIGHT]))[0]
        raw = self.state.get(cv2.CAP_PROP_CONVERT_RGB) == 0
        return True, np.frombuffer(encode_jpeg(image), np.uint8)[None] if raw else image

    def release(self): ...


@pytest.fixture
def webcam(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", (made := Webcam()).open)
    monkeypatch.setattr(usb, "perf_counter", lambda: made.now)
    return made


def first_frame(name="absent", platform="linux", **settings):
    said = []
    frames = usb.UsbCamera(name, CameraSettings(**settings), said.append, platform).frames(Pace(), Backlog())
    return next(frames, None), "\n".join(said)


def test_mjpeg_is_asked_for_and_what_is_given_is_reported(webcam):
    frame, said = first_frame(size="1280x720", white_balance=4600)
    assert frame.is_jpeg and frame.picture().size_wh == (640, 480)
    assert "640×480 at 15 fps, MJPEG" in said and "refused the white balance 4600" in said
    assert webcam.state[cv2.CAP_PROP_AUTO_WB] == 1


def test_a_control_is_read_back_and_is_automatic_again_once_left_out(webcam):
    assert "took" not in first_frame(exposure=120)[1] and webcam.state[EXPOSURE] == 120
    assert "took 625 for the exposure 5000" in first_frame(exposure=5000)[1]
    first_frame()
    assert webcam.state[AUTO] == 3


def test_directshow_keeps_mjpeg_and_gets_its_own_units(webcam):
    said = first_frame(platform="win32", exposure=156, white_balance=4600)[1]
    assert "fps, MJPEG" in said and "took" not in said and "refused" not in said
    assert (webcam.state[EXPOSURE], webcam.state[cv2.CAP_PROP_WHITE_BALANCE_BLUE_U]) == (-6, 4600)  # 1/64 s
    first_frame(platform="win32")
    assert webcam.state[AUTO] == 1


def test_macos_is_asked_on_the_main_thread_before_any_frame_is(webcam):
    usb.UsbCamera("0", CameraSettings(), print, "darwin")
    assert webcam.threads == [threading.main_thread()]


@pytest.mark.parametrize(("timeouts", "arrives"), [(4, True), (10, False)])
def test_a_slow_first_frame_is_waited_for_but_not_for_ever(webcam, timeouts, arrives):
    webcam.timeouts = timeouts
    assert bool(first_frame()[0]) is arrives


@pytest.mark.parametrize(
    ("settings", "shown_wh"), [({}, (768, 576)), ({"aspect": "16:9"}, (1024, 576)), ({"size": "720x576"}, (720, 576))]
)
def test_an_analogue_grabber_is_shown_in_its_true_shape(webcam, settings, shown_wh):
    webcam.most |= {WIDTH: 720, HEIGHT: 576}
    frame = first_frame(**settings)[0]
    assert frame.picture().pixels.shape[1::-1] == shown_wh and frame.interlaced is ("size" not in settings)


@pytest.fixture
def kernel(monkeypatch):
    """Files stand for devices, and hold a driver's name and capabilities. The numbers are a C compiler's."""
    state = {"input": 0, "standard": 0x1000}  # NTSC, while the signal is PAL

    def ioctl(descriptor, request, argument):
        driver, bits = Path(f"/proc/self/fd/{descriptor}").read_text().split()
        (first,), names = struct.unpack_from("I", argument), [b"Composite", b"S-Video"] if driver == "em28xx" else []
        answers = {
            0x80685600: (0, "16s32s40xI", driver.encode(), b"Scope", int(bits, 16)),
            0x80045626: (0, "i", state["input"]),
            0x80085617: (0, "Q", state["standard"]),
            0x8008563F: (0, "Q", 0xFF),
            0xC02C563A: (28, "4I", *((720, 576, 54, 59) if state["standard"] == 0xFF else (720, 480, 11, 10))),
            0xC0D05604: (20, "I", 4),
        }
        if request == 0xC050561A and first < len(names):
            struct.pack_into("32s", argument, 4, names[first])
        elif request in (0xC0045627, 0x40085618):
            state["input" if request == 0xC0045627 else "standard"] = first
        elif request in answers and int(bits, 16):
            at, layout, *values = answers[request]
            struct.pack_into(layout, argument, at, *values)
        else:
            raise OSError

    monkeypatch.setattr("fcntl.ioctl", ioctl)
    return state


@linux_only
def test_a_capture_card_is_switched_to_its_input_and_its_signals_standard(webcam, kernel):
    Path("card").write_text("em28xx 1")
    webcam.most |= {WIDTH: 4000, HEIGHT: 4000}
    frame, said = first_frame("card", input=1)
    assert kernel["input"] == 1 and "input 1 (of 0 Composite, 1 S-Video)" in said
    assert frame.picture().size_wh == (787, 576) and frame.interlaced  # 720 pixels, each 59/54 wide
    with pytest.raises(InputError, match=r"no input 2\. Choose one of: 0 Composite, 1 S-Video"):
        first_frame("card", input=2)


@linux_only
def test_only_cameras_are_listed(kernel, tmp_path):
    nodes = {
        0: "uvcvideo 4200001",
        1: "uvcvideo 4a00000",  # its metadata
        2: "em28xx 5200001",
        3: "rp1-cfe 24a00001",
        4: "rp1-cfe 24a00001",
        5: "barred 0",
        10: "bcm2835-codec 4204000",
        14: "bcm2835-isp 4200001",
        19: "barred 0",
        20: "pispbe 4201000",
    }
    for number, about in nodes.items():
        (entry := tmp_path / f"sys/video{number}/device").mkdir(parents=True)
        (entry / "subsystem").symlink_to("usb" if number < 10 else "platform")
        (entry.parent / "index").write_text("0\n")
        (entry.parent / "name").write_text("Other\n")
        Path(f"video{number}").write_text(about)
    Path("v4l/by-id").mkdir(parents=True)
    Path("v4l/by-id/scope").symlink_to(tmp_path / "video0")
    assert [line.removeprefix(f"{tmp_path}/") for line in list_cameras(tmp_path, tmp_path / "sys")] == [
        "v4l/by-id/scope (Scope)",
        "video2 (Scope; inputs: 0 Composite, 1 S-Video)",
        "a ribbon camera: pipe it in from rpicam-vid, with --camera -",
        "video5 (Other; not yours to read: sudo usermod -aG video $USER)",
    ]
