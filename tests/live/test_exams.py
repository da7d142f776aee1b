import errno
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

from edgecervix.core.files import sha256
from edgecervix.data.phantom import phantom
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.formats.captures import mask_path, read_capture, record_path
from edgecervix.imaging.frames import Frame
from edgecervix.imaging.images import encode_jpeg, read_image
from edgecervix.live.board import Board, View
from edgecervix.live.exams import exams as exams_module
from edgecervix.live.exams.exams import Exams, RefusedError
from tests.support.cameras import wait_for
from tests.support.streaming import Stream, act, viewer

ROOT, IMAGE = Path("captures"), phantom(0)[0]


@pytest.fixture
def room(segmenter):
    board = Board()
    exams = Exams(ROOT, board, segmenter.manifest, "camera")

    def show(image=IMAGE, *, frozen=False, engine=segmenter):
        result = engine and engine(image)
        board.post(View(Frame(encode_jpeg(image)), (640, 480), result, None, frozen, {}))
        return result

    yield SimpleNamespace(act=exams.act, status=exams.status, show=show, board=board)
    exams.close()


def test_a_capture_is_the_frame_its_mask_and_a_record_for_the_owner_alone(room):
    code = room.act("new", None)["exam"]
    room.act("acid", code)
    result = room.show()
    assert room.act("capture", code)["captures"] == 1
    (image,) = ROOT.glob(f"{code}/images/*")
    record = read_capture(record_path(image))
    assert image.read_bytes() == encode_jpeg(IMAGE) and record.image_sha256 == sha256(encode_jpeg(IMAGE))
    assert np.array_equal(read_image(mask_path(image))[..., 0], result.mask * 255)
    assert (record.exam, record.model, record.found) == (
        code,
        "starter",
        True,
    ) and record.seconds_since_acid is not None
    assert not any(path.stat().st_mode & 0o077 for path in [ROOT, *ROOT.rglob("*")])


def test_the_folder_is_a_dataset_whose_masks_are_never_truth(room, cli):
    code = None
    for _ in range(2):
        code = room.act("new", code)["exam"]
        for show in (room.show, lambda: room.show(IMAGE * 0), lambda: room.show(engine=None)):
            show()
            room.act("capture", code)
    dataset = open_dataset(ROOT)
    dataset.verify()
    assert [(s.case, s.model_labelled, s.labelled) for s in dataset] == [
        (case, found, found) for case in ("e0001", "e0002") for found in (True, False, False)
    ]
    for folder in (ROOT, ROOT / "E0001"):
        ran = cli("evaluate", folder)
        assert ran.status == 2 and "model-labelled" in ran.err


def test_a_capture_needs_a_live_picture_of_this_exam(room):
    def refusal(code):
        with pytest.raises(RefusedError) as raised:
            room.act("capture", code)
        return str(raised.value)

    room.show()
    assert refusal(None) == "no_exam"
    first = room.act("new", None)["exam"]
    assert refusal(first) == "no_picture"  # that one is from before the exam
    room.show(frozen=True)
    assert refusal(first) == "no_picture"
    room.show()
    time.sleep(1.05)
    assert refusal(first) == "no_picture"
    room.act("new", first), room.show()
    assert refusal(first) == "other_exam"
    assert not list(ROOT.rglob("*.jpg"))


def test_only_the_last_capture_can_be_discarded_and_its_number_is_not_reused(room):
    code = room.act("new", None)["exam"]
    room.show(), room.act("capture", code), room.act("capture", code)
    room.act("discard", code, 2)
    for number in (1, 2):
        with pytest.raises(RefusedError):
            room.act("discard", code, number)
    room.show(), room.act("capture", code)
    assert sorted(path.stem[-1] for path in ROOT.glob("*/*/*")) == [*"111333"]


def test_codes_go_on_after_a_restart_even_with_the_folders_moved_away(room, segmenter):
    shutil.rmtree(ROOT / room.act("new", None)["exam"])
    assert Exams(ROOT, Board(), segmenter.manifest, "camera").act("new", None)["exam"] == "E0002"


def test_a_full_disk_is_refused_and_leaves_no_half_capture(room, monkeypatch):
    code, write = room.act("new", None)["exam"], exams_module.write_file

    def full(path, *arguments, **options):
        if path.suffix == ".json":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, *arguments, **options)

    monkeypatch.setattr(exams_module, "write_file", full)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    wait_for(lambda: room.status()["low_disk"])
    room.show()
    for action in ("capture", "record"):
        with pytest.raises(RefusedError, match="disk_error"):
            room.act(action, code)
    assert not list(ROOT.glob("*/*/*")) and room.status()["captures"] == 0 and room.board.current()[1]


@pytest.mark.parametrize("seed", range(4))
def test_after_kill_9_what_was_saved_opens_whole(seed):
    saved = []
    with Stream("--demo", "--captures", ROOT) as stream, viewer(stream.url) as ask:
        code = act(stream.url, "new", None)["exam"]
        act(stream.url, "record", code)
        for _ in range(50):
            wait_for(lambda: ask()[1])

        def capture():
            with suppress(OSError, HTTPException):
                while True:
                    saved.append(act(stream.url, "capture", code).get("last"))

        (thread := threading.Thread(target=capture)).start()
        wait_for(lambda: any(saved))
        time.sleep(random.Random(seed).uniform(0, 0.4))
        stream.process.kill()
        thread.join()
    for number in filter(None, saved):
        image = ROOT / code / f"images/{code}-{number:03d}.jpg"
        assert read_capture(record_path(image)).image_sha256 == sha256(image.read_bytes())
        assert read_image(mask_path(image)).shape == read_image(image).shape == (720, 1280, 3)
    open_dataset(ROOT).verify()
    with av.open(str(ROOT / code / "recording-1.mkv")) as recording:
        assert sum(frame.width == 1280 for frame in recording.decode()) >= 25
    assert (ROOT / code / "recording-1.mkv").stat().st_mode & 0o077 == 0
