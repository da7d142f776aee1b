import json
import signal
import socket
from pathlib import Path

import av
import cv2
import pytest

from edgecervix.api import Segmenter
from edgecervix.backends.base import DeviceLostError
from edgecervix.core.errors import InputError
from edgecervix.data.synthetic.clips import phantom_clip
from edgecervix.live.config import read_config
from tests.support.cameras import MjpegServer, wait_for
from tests.support.device import Device
from tests.support.streaming import Stream, viewer

CLIP = phantom_clip(0, (320, 240))


@pytest.fixture
def video():
    with av.open("in.mp4", "w", container_options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", rate=25, width=320, height=240)
        for number in range(40):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(CLIP.frame(number), "bgr24")))
        container.mux(stream.encode(None))
    return Path("in.mp4")


def test_the_profile_of_a_file_which_loses_no_frame(cli, video):
    ran = cli("stream", "--video", video, "--display", "none", "--profile", "p.json")
    profile = json.loads(Path("p.json").read_text())
    assert ran.status == 0 and "model starter, backend" in ran.out
    assert (profile["frames"], profile["dropped"]) == (40, 0) and profile["fps"] > 0
    assert {"decode", "resize", "network", "outline", "total"} <= profile["latency_ms"].keys()
    assert all(s["p50"] <= s["p95"] <= s["p99"] <= s["max"] for s in profile["latency_ms"].values())


def test_save_writes_every_frame_with_its_outline_at_its_time(cli, video):
    assert cli("stream", "--video", video, "--save", "out.mp4").status == 0
    with av.open("out.mp4") as container:
        frames = list(container.decode())
    assert [frame.time for frame in frames] == pytest.approx([number / 25 for number in range(40)])
    with av.open(str(video)) as container:
        last, plain = (each[-1].to_ndarray(format="bgr24") for each in (frames, list(container.decode())))
    edge = cv2.morphologyEx(CLIP.mask(39).view("u1"), cv2.MORPH_GRADIENT, None, iterations=4) > 0
    greener = last[..., 1].astype(int) - plain[..., 1] > 40
    assert greener[edge].sum() > 200 > 4 * greener[~edge].sum() and cv2.absdiff(last, plain).mean() < 5


@pytest.mark.parametrize("kept", [0, 100, -2000])
def test_a_cut_off_video_is_an_error_and_writes_nothing(cli, video, kept):
    video.write_bytes(video.read_bytes()[:kept])
    ran = cli("stream", "--video", video, "--save", "out.mp4")
    assert ran.status == 2 and "in.mp4" in ran.err and list(Path().iterdir()) == [video]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give one of"),
        (["--demo", "--camera", "0"], "Give one of"),
        (["--camera", "63", "--display", "none"], "Camera 63 cannot be opened"),
        (["--video", "absent.mp4", "--display", "none"], "absent.mp4 is not a file"),
        (["--demo", "--engine", "absent", "--display", "none"], "absent does not exist"),
        (["--video", "in.mp4", "--save", "in.mp4"], "overwritten"),
        (["--config", "absent.toml"], "absent.toml cannot be read"),
    ],
)
def test_bad_input(cli, video, arguments, message):
    ran = cli("stream", *arguments)
    assert ran.status == 2 and message in ran.err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_save_that_is_stopped_early_fails_and_keeps_the_earlier_file(cli, video, monkeypatch, number):
    track = Segmenter.track
    monkeypatch.setattr(Segmenter, "track", lambda *given: signal.raise_signal(number) or track(*given))
    Path("out.mp4").write_text("earlier")
    ran = cli("stream", "--video", video, "--save", "out.mp4")
    assert ran.status == 1 and "out.mp4 was not written" in ran.err and Path("out.mp4").read_text() == "earlier"


def test_a_lost_gpu_ends_a_service_with_its_exam_intact_and_leaves_others_the_picture(cli, segmenter, monkeypatch):
    def lose(*_):
        raise DeviceLostError("The GPU is lost.")

    device = Device(segmenter.manifest)
    code = device.act("new")["exam"]
    device.capture(), device.capture(), device.act("discard", number=1)
    monkeypatch.setattr(Segmenter, "track", lose)
    Path("c.toml").write_text('captures = "captures"\nport = 0')
    ran = cli("stream", "--demo", "--config", "c.toml", "--frames", 3)
    assert ran.status == 1 and "GPU is lost" in ran.err and "3 frames" not in ran.out
    device.start(), device.act("resume", exam=code)
    assert device.act("restore", number=1)["captures"] == 2
    assert "3 frames" in cli("stream", "--demo", "--display", "none", "--frames", 3).out


def test_a_taken_port(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = cli("stream", "--demo", "--port", taken.getsockname()[1])
    assert ran.status == 2 and "is taken" in ran.err and "--port" in ran.err


def test_under_a_config_an_absent_camera_is_waited_for():
    with MjpegServer() as camera:
        Path("kiosk.toml").write_text(f'camera = "{camera.url}"')
        with Stream("--config", "kiosk.toml") as stream, viewer(stream.url) as ask:
            assert ask()[0]["signal"] == "no_signal"
            camera.start()
            assert wait_for(lambda: ask()[0].get("outline"))


def test_a_config_as_an_editor_saves_it():
    Path("etc").mkdir()
    Path("etc/c.toml").write_bytes(
        '\ufeff# Room 2\r\n\r\nCamera = 0\r\nSIZE = "1280 × 720"\r\n'.encode()
        + b'white-balance = "4600"\r\ncaptures = "exams"\r\n'
    )
    config = read_config(Path("etc/c.toml"))
    assert (config.camera, config.size, config.white_balance, config.captures) == (
        "0",
        (1280, 720),
        4600,
        Path("etc/exams"),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("camra = 0", "did you mean 'camera'"),
        ("rotation = 45", "rotation"),
        ("size = 'big'", "WIDTHxHEIGHT"),
        ("camera = /dev/video0", "line 1"),
        ("capture_key = 'Spacebar'", "did you mean 'Space'"),
        ("capture_key = 'n'", "uses 'n' for something else"),
    ],
)
def test_a_mistyped_config(text, message):
    Path("c.toml").write_text(text)
    with pytest.raises(InputError, match=f"(?s)c.toml.*{message}"):
        read_config(Path("c.toml"))
