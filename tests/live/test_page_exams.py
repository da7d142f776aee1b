"""Exams in Chromium: nothing is lost or mixed, and she can look back."""

import re
import shutil
from pathlib import Path
from time import perf_counter

import av
import pytest
from playwright.sync_api import expect

from edgecervix.data.readers.layouts import open_dataset
from edgecervix.live.sources.base import SourceState
from tests.support.browsing import capture, press_keys, press_twice, start_exam, wait_until_live
from tests.support.cameras import wait_for
from tests.support.device import Device, full_disk, taken_away
from tests.support.streaming import act

SPACE = {"key": " ", "code": "Space"}


@pytest.fixture
def code(device, page):
    """Of an open exam with one capture."""
    with device.serving() as url:
        page.goto(url)
        code = start_exam(page)
        capture(page, 1)
        yield code


def says(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text)


def test_while_the_folder_is_away_a_new_exam_is_refused(device, page, code):
    page.locator("#end").tap()
    says(page, "#exam", "No exam")
    with taken_away(device.root):
        says(page, "#banner", "folder or stick is missing")
        page.locator("#new").tap()
        says(page, "#notice", "full or missing")
        expect(page.locator("#new_folder")).to_be_visible()
    expect(page.locator("#banner")).to_be_hidden()
    page.wait_for_timeout(500)  # any sooner, and the page takes this tap for the second half of a double one
    assert start_exam(page).startswith("E0002-")
    capture(page, 1)
    assert len({captures[0].read() for captures in device.stored().values()}) == 2


def test_a_folder_removed_in_mid_exam_is_an_error_and_stays_removed(device, page, code):
    page.locator("#record").tap()
    wait_for(lambda: list(device.root.rglob("*.mkv")))
    shutil.rmtree(device.root)
    page.locator("#capture").tap()
    says(page, "#notice", "Not saved")
    says(page, "#recording", "Recording stopped")
    assert not device.root.exists()


def test_after_20_idle_minutes_it_asks_and_the_pedal_is_no_answer(device, page, code):
    device.ahead_s += 20 * 60
    says(page, "#prompt", f"Exam {code} has been idle. Is this the same patient?")
    expect(page.locator("#last-image")).to_have_count(0)
    press_keys(page, ("keydown", 0, SPACE))
    says(page, "#notice", "which patient")
    page.locator("#new_patient").tap()
    says(page, "#exam", "E0002")
    capture(page, 1)
    assert [len(captures) for captures in device.stored().values()] == [1, 1]


@pytest.mark.parametrize("stray", ["n", "e", "second tablet"])
def test_a_stray_new_or_end_can_be_undone(device, page, code, stray):
    page.keyboard.press("a")
    says(page, "#acid-time", "Acid 0:")
    page.keyboard.press(stray) if len(stray) == 1 else act(page.url, "new", code)
    says(page, "#prompt", f"Exam {code} ended · 1 saved")
    page.locator("#reopen").tap()
    says(page, "#exam", code)
    says(page, "#acid-time", "Acid 0:")
    capture(page, 2)
    assert len(device.stored()[code]) == 2


@pytest.mark.parametrize(("power_cut", "timer"), [(False, "Acid 2:"), (True, "Acid: time unknown")])
def test_after_a_kill_it_asks_and_shows_only_a_time_that_it_knows(device, page, power_cut, timer):
    code = device.act("new")["exam"]
    device.capture(), device.act("acid")
    device.ahead_s += 120
    device.start(power_cut=power_cut)
    with device.serving() as url:
        page.goto(url)
        says(page, "#prompt", f"stopped during exam {code}. Is this the same patient?")
        assert act(url, "capture", code) == {"refused": "same_patient"}
        page.locator("#same_patient").tap()
        says(page, "#acid-time", timer)
        capture(page, 2)
        says(page, "#strip", timer)
    last = device.stored()[code][1]
    assert last.acid_applied and (last.seconds_since_acid is None) == power_cut


def test_another_devices_first_exam_has_another_code(device, page, code):
    other = Device(device.manifest, "other")
    assert re.fullmatch(r"E0001-\w{6}", code) and other.act("new")["exam"] != code
    other.capture()
    shutil.copytree("other", device.root, dirs_exist_ok=True)
    capture(page, 2)
    assert len({sample.case for sample in open_dataset(device.root)}) == 2


def test_a_double_tap_discards_nothing_and_a_discard_can_be_restored(device, page, code):
    before = device.stored()[code][0].read()
    press_twice(page, "d", 200)
    capture(page, 2)
    page.locator("#strip button").first.tap()
    press_twice(page, "d", 800)
    says(page, "#first-pane", "Discarded")
    assert [each.record.number for each in device.stored()[code]] == [2]
    page.locator("#restore").tap()
    says(page, "#exam", "2 saved")
    assert device.stored()[code][0].read() == before


def test_a_capture_is_the_picture_that_she_saw_however_late_the_request(device, page, code):
    device.filming, held = False, []
    page.route("**/exam/capture", lambda route: held.append(route))

    def show(hint):
        view = device.show(hint=hint)
        says(page, "#hint", "Move closer" if hint == "closer" else "Move back")
        return view

    show("back"), show("closer")
    seen = show("back")
    page.locator("#capture").tap()
    for hint in ("closer", "back") * 3:
        show(hint)
    held[0].continue_()
    says(page, "#exam", "2 saved")
    assert device.stored()[code][1].read() == seen.frame.content


def test_a_stray_a_leaves_the_timer_which_signals_one_minute(device, page, code):
    page.keyboard.press("a")
    says(page, "#acid-time", "Acid 0:")
    device.ahead_s += 60
    says(page, "#notice", "One minute since acid")
    page.keyboard.press("a")
    says(page, "#prompt", "started already")
    expect(page.locator("#acid-time.due")).to_contain_text("Acid 1:")
    page.locator("#acid_again").tap()
    says(page, "#acid-time", "Acid 0:")


def test_a_pedal_that_is_held_and_bounces_on_release_fires_once(device, page, code):
    requests = []
    page.route("**/exam/*", lambda route: (requests.append(route.request.url.rpartition("/")[2]), route.continue_()))
    times = [("keydown", 0), ("keyup", 900), ("keydown", 930), ("keyup", 940), ("keydown", 1000), ("keyup", 1010)]
    press_keys(page, *((kind, ms, SPACE) for kind, ms in times), ("keydown", 1100, {"key": "e"}))
    says(page, "#exam", "No exam")
    assert requests == ["capture", "end"]


def test_new_exam_on_a_full_disk_keeps_the_exam_and_the_message(device, page, code):
    with full_disk():
        page.locator("#new").tap()
        says(page, "#notice", "disk is full")
        frames = device.frames
        wait_for(lambda: device.frames > frames + 5)
        says(page, "#exam", f"{code} · 1 saved")
        says(page, "#banner", "disk is full")
        expect(page.locator("#notice")).to_be_visible()
    capture(page, 2)
    expect(page.locator("#banner")).to_be_hidden()


def test_a_recording_through_a_double_press_and_a_drop_out_has_its_true_length(device, page, code):
    earliest = perf_counter()
    press_twice(page, "r", 150)
    expect(page.locator("#recording")).to_have_text("● Recording")
    path, latest = wait_for(lambda: next(device.root.rglob("*.mkv"), None)), perf_counter()
    device.filming, device.board.source_state = False, SourceState
    says(page, "#recording", "no live picture")
    size = path.stat().st_size
    wait_for(lambda: path.stat().st_size > size)
    at_least = perf_counter() - latest
    press_keys(page, ("keydown", 0, {"key": "r"}))
    expect(page.locator("#recording")).to_be_hidden()
    device.act("end")
    with av.open(str(path)) as recording:
        first, *_, last = (frame.to_ndarray(format="gray").mean() for frame in recording.decode())
        assert at_least <= recording.duration / 1e6 <= perf_counter() - earliest and first > 40 and last < 2
    assert list(device.root.rglob("*.mkv")) == [path]


def test_looking_back(device, page, code):
    page.keyboard.press("a")
    says(page, "#acid-time", "Acid")
    device.ahead_s += 65
    capture(page, 2)
    expect(page.locator("#strip button")).to_have_text(["No timer", re.compile("Acid 1:")])

    page.locator("#last-image").tap()
    says(page, "#source", "NOT LIVE: saved picture")
    page.locator("#phase").select_option(label="Acetic acid")
    says(page, "#first-pane", re.compile("Capture 2 · Acid 1:.* · Acetic acid"))
    assert [each.phase for each in device.stored()[code]] == [None, "acetic_acid"]

    page.locator("#compare").tap()
    pictures = page.locator(".pane img")
    expect(pictures).to_have_count(2)
    expect(pictures.last).to_have_js_property("naturalWidth", 320)
    left, right = (picture.bounding_box() for picture in pictures.all())
    assert left["x"] + left["width"] <= right["x"] and pictures.first.get_attribute("src") == f"capture/{code}/1"
    page.locator("#zoom_in").tap()
    assert [picture.bounding_box()["width"] / left["width"] for picture in pictures.all()] == pytest.approx(
        [1.5] * 2, 0.01
    )
    before, middle = pictures.first.bounding_box()["x"], (left["x"] + 100, left["y"] + 100)
    page.mouse.move(*middle), page.mouse.down(), page.mouse.move(middle[0] + 20, middle[1]), page.mouse.up()
    assert pictures.first.bounding_box()["x"] - before == pytest.approx(20, abs=1)

    page.locator("#beside_live").tap()
    expect(page.locator("#picture")).to_be_visible(), expect(pictures).to_have_count(1)
    capture(page, 3)
    page.locator("#beside_live").tap(), page.locator("#capture").tap()
    says(page, "#notice", "live picture was hidden")
    wait_until_live(page)

    page.locator("#last-image").tap(), page.locator("#new").tap()
    says(page, "#exam", "E0002")
    expect(page.locator("img")).to_have_count(0)
    assert len(device.stored()[code]) == 3


def test_the_referral_is_offered_when_the_exam_ends(page, code):
    page.locator("#end").tap()
    with page.expect_download() as download:
        page.locator("#referral").tap()
    assert download.value.suggested_filename == f"{code}.pdf"
    assert Path(download.value.path()).read_bytes().startswith(b"%PDF")
