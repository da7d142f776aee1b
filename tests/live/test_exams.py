import json
import os
import random
import shutil
import threading
import time
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image as Pillow

from edgecervix.core.errors import InputError
from edgecervix.core.identity import device_id, software_version
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.formats.captures import open_exam
from edgecervix.formats.provenance import mask_digest, read_mark
from edgecervix.imaging.images import read_image
from edgecervix.live.exams.exams import Exams
from tests.support.cameras import wait_for
from tests.support.device import Device, full_disk, taken_away
from tests.support.streaming import Stream, act, viewer

VERSION_1 = Path(__file__).parent.parent / "released/captures-v1/E0001"


def test_a_capture_is_the_frame_its_mask_and_a_record_for_the_owner_alone(device):
    code = device.act("new")["exam"]
    device.act("acid")
    device.ahead_s += 45
    view = device.show(expected_dice=0.9)
    assert device.act("capture")["captures"] == 1
    (capture,) = device.stored()[code]
    record = capture.record
    assert capture.read() == view.frame.content and np.array_equal(
        read_image(capture.mask)[..., 0], view.result.mask * 255
    )
    with Pillow.open(capture.mask) as mask:
        assert read_mark(mask).model.name == record.model == "starter"
    assert (record.exam, record.found, record.expected_dice) == (
        code,
        True,
        0.9,
    ) and 45 <= record.seconds_since_acid < 60
    assert (record.device_id, record.software_version) == (device_id(), software_version())
    assert record.mask_digest == mask_digest(view.result.mask) and "research" in record.model_terms
    assert not any(path.stat().st_mode & 0o077 for path in [device.root, *device.root.rglob("*")])


def test_the_folder_is_a_dataset_with_phases_whose_masks_are_never_truth(device, cli):
    codes = []
    for _ in range(2):
        codes.append(device.act("new")["exam"])
        device.capture(), device.capture(outlined=False), device.capture()
        device.act("phase", number=1, phase="iodine"), device.act("discard", number=3)
    dataset = open_dataset(device.root)
    dataset.verify()
    assert [(s.case, s.phase, s.model_labelled, s.labelled) for s in dataset] == [
        (code.lower(), phase, found, found) for code in codes for phase, found in (("iodine", True), (None, False))
    ]
    for folder in (device.root, device.root / codes[0]):
        ran = cli("evaluate", folder)
        assert ran.status == 2 and "model-labelled" in ran.err


def test_a_capture_needs_a_live_picture_of_this_exam(device):
    assert device.capture() == "no_exam"
    first = device.act("new")["exam"]
    assert device.act("capture") == "no_picture"  # that one is from before the exam
    assert device.capture(frozen=True) == device.capture(lagging=True) == "no_picture"
    device.act("new"), device.show()
    assert device.act("capture", exam=first) == "other_exam"
    assert not list(device.root.rglob("*.jpg"))


def test_any_capture_can_be_discarded_and_restored_until_the_end_is_final(device):
    code = device.act("new")["exam"]
    device.capture(), device.capture(), device.capture()
    before = [each.read() for each in device.stored()[code]]
    device.act("discard", number=1), device.act("discard", number=3)
    assert device.act("discard", number=3) == "nothing_to_discard"
    device.start(), device.act("resume", exam=code)  # a kill
    device.act("end"), device.act("reopen", exam=code)  # a stray End
    assert device.act("restore", number=1)["captures"] == 2
    assert device.capture()["last"] == 4
    assert [each.read() for each in device.stored()[code]][:2] == before[:2]
    device.act("new"), device.capture()
    assert sorted(path.stem[-1] for path in device.root.rglob(f"{code}-*")) == [*"111222444"]


def test_two_cloned_devices_share_no_folder_and_no_case(segmenter):
    for name in ("a", "b"):  # with one state folder, and so one device id
        device = Device(segmenter.manifest, name)
        device.act("new"), device.capture()
        shutil.copytree(name, "both", dirs_exist_ok=True)
    first, second = map(open_exam, Path("both").glob("E0001*"))
    assert first.uid != second.uid and first.record.device_id == second.record.device_id
    assert len({sample.case for sample in open_dataset(Path("both"))}) == 2


def test_version_1_exams_of_two_devices_differ_and_a_copy_does_not():
    for name in ("copy", "other"):
        shutil.copytree(VERSION_1, name)
    record = Path("other/records/E0001-001.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"image_sha256": "0" * 64}))
    exam, copy, other = map(open_exam, (VERSION_1, Path("copy"), Path("other")))
    assert exam.uid == copy.uid != other.uid and exam.case == copy.case != other.case
    assert exam.captures[0].read() and exam.captures[0].acid_applied
    with pytest.raises(InputError, match="has changed"):
        other.captures[0].read()


def test_a_capture_copied_into_another_exam_is_refused_by_name(device):
    first = device.act("new")["exam"]
    device.capture()
    second = device.root / device.act("new")["exam"]
    for name in ("images", "records"):
        shutil.copytree(device.root / first / name, second / name, dirs_exist_ok=True)
    with pytest.raises(InputError, match=f"taken in exam {first}"):
        open_exam(second)


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_a_folder_that_is_away_is_not_made_anew_even_after_a_restart(device, leaves_mount_point):
    code = device.act("new")["exam"]
    device.capture()
    with taken_away(device.root, leaves_mount_point=leaves_mount_point):
        assert device.capture() == device.act("record") == device.act("new") == "disk_error"
        device.start()
        assert device.act("new") == "disk_error" and device.status()["disk"] == "away"
    assert device.status()["question"] == {"code": code, "count": 1, "why": "restart"}
    assert device.act("new")["exam"].startswith("E0002-")


def test_a_new_folder_goes_on_counting_and_is_not_made_without_its_drive(device, monkeypatch):
    device.act("new"), device.act("end")
    shutil.rmtree(device.root)
    with monkeypatch.context() as unmounted:
        unmounted.setattr(os.path, "ismount", lambda _: False)
        assert not device.act("folder")["may_make_folder"] and not device.root.exists()
    assert device.act("folder")["disk"] is None and device.act("new")["exam"].startswith("E0002-")


def test_an_unwritable_folder_is_an_error_unless_unattended(device):
    Path("file").touch()
    with pytest.raises(InputError, match="not a writable folder"):
        Exams(Path("file/exams"), device.board, device.manifest, "camera", print)
    waiting = Device(device.manifest, "file/exams")
    assert waiting.status()["disk"] == "unwritable" and waiting.act("new") == "disk_error"
    Path("file").unlink()
    assert waiting.act("new")["disk"] is None


def test_a_full_disk_leaves_no_half_capture_and_stops_neither_the_timer_nor_end_and_undo(device, monkeypatch):
    code = device.act("new")["exam"]
    with full_disk(only="image_sha256"):
        assert device.capture() == "disk_error" and not list(device.root.glob("*/*/*"))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with full_disk():
        assert device.act("new") == device.act("record") == "disk_error" and list(device.stored()) == [code]
        assert device.act("acid")["acid_applied"] and device.act("end")["exam"] is None
        assert device.act("reopen", exam=code)["low_disk"]
    assert device.status()["disk"] == "failed" and device.capture()["disk"] is None
    device.start()
    assert device.act("resume", exam=code)["acid_seconds"] is not None


def test_an_end_can_be_undone_only_until_the_next_exam_is_used_or_ten_minutes_pass(device):
    first = device.act("new")["exam"]
    device.capture(), device.act("acid")
    second = device.act("new")["exam"]
    device.act("end")
    assert device.act("reopen", exam=first) == "other_exam"
    assert device.act("resume", exam=second) == "other_exam"  # a late "same patient"
    device.act("reopen", exam=second)
    assert device.act("reopen", exam=first)["acid_applied"]
    third = device.act("new")["exam"]
    assert device.capture()["ended"] is None and device.act("reopen", exam=first) == "other_exam"
    device.act("end")
    device.ahead_s += 601
    assert device.act("reopen", exam=third) == "other_exam"


def test_an_exam_ended_while_its_folder_was_away_stays_ended(device):
    device.act("new")
    with taken_away(device.root):
        device.act("end")
    device.status(), device.start()
    assert device.status()["question"] is None


@pytest.mark.parametrize("seed", range(2))
def test_after_kill_9_what_was_saved_opens_whole(seed):
    saved, root = [], Path("captures")
    with Stream("--demo", "--captures", root) as stream, viewer(stream.url) as ask:
        code = act(stream.url, "new", None)["exam"]
        act(stream.url, "acid", code), act(stream.url, "record", code)
        wait_for(lambda: ask()[0]["acid_seconds"] > 3)

        def capture():
            with suppress(OSError, HTTPException):
                while True:
                    saved.append(act(stream.url, "capture", code).get("last"))

        (thread := threading.Thread(target=capture)).start()
        wait_for(lambda: any(saved))
        time.sleep(random.Random(seed).uniform(0, 0.4))
        stream.process.kill()
        thread.join()
    captures = {each.record.number: each for each in open_exam(root / code).captures}
    for number in filter(None, saved):
        assert captures[number].read() and read_image(captures[number].mask).shape == (720, 1280, 3)
    open_dataset(root).verify()
    with av.open(str(root / code / "recording-1.mkv")) as recording:
        seconds = [frame.time for frame in recording.decode()]
        assert seconds[-1] > 1 and recording.duration / 1e6 == pytest.approx(seconds[-1], abs=1.1)
    assert (root / code / "recording-1.mkv").stat().st_mode & 0o077 == 0
