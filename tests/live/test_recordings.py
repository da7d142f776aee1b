import shutil
import sys
from time import perf_counter

import av
import cv2

from edgecervix.imaging.video import video_frames
from tests.support.cameras import wait_for


def played(path):
    with av.open(str(path)) as container:
        frames = list(container.decode())
        return container.duration / 1e6, [frame.to_ndarray(format="bgr24") for frame in frames]


def test_a_turned_camera_is_recorded_upright_in_the_pixels(device):
    code = device.act("new")["exam"]
    view = device.show(rotation=90)
    device.act("record"), device.act("record")
    _, (first, *_) = played(device.root / code / "recording-1.mkv")
    assert first.shape == (320, 240, 3) and cv2.absdiff(first, view.frame.picture().pixels).mean() < 4


def test_without_a_frame_there_is_no_file(device):
    device.act("new")
    assert device.act("record", on=True)["recording"] and device.act("record", on=True)["recording"]
    assert not device.act("record", on=False)["recording"] and not list(device.root.rglob("*.mkv"))


def test_a_copy_taken_while_recording_has_its_duration_and_is_read_as_whole(device):
    path = device.root / device.act("new")["exam"] / "recording-1.mkv"
    device.show(), device.act("record")
    started = perf_counter()
    wait_for(lambda: path.exists() and path.stat().st_size > 6 * len(device.board.current()[1].frame.content))
    copy = shutil.copy(path, path.with_name("copy.mkv"))
    frames = list(video_frames(copy))
    assert 1 <= played(copy)[0] <= frames[-1].seconds + 0.04 and frames[-1].seconds < perf_counter() - started + 0.5
    device.act("end")


def test_an_idle_exam_stops_recording_until_she_says_that_it_is_the_same_patient(device):
    code = device.act("new")["exam"]
    device.show(), device.act("record")
    device.ahead_s += 20 * 60
    assert device.status()["question"]
    size = (device.root / code / "recording-1.mkv").stat().st_size
    device.show()
    assert device.act("resume", exam=code)["recording"]
    device.show(), device.act("end")
    assert (device.root / code / "recording-1.mkv").stat().st_size == size
    assert played(device.root / code / "recording-2.mkv")[1]


def test_without_pyav_recording_is_refused_and_captures_work(device, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    device.act("new")
    assert device.act("record") == "no_recorder" and device.capture()["captures"] == 1
