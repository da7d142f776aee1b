"""Small screens and other languages, in Chromium."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from edgecervix.live.web.wording import LANGUAGES
from tests.support.browsing import press_keys, wait_until_live

SCREENS = [(800, 480), (802, 293), (360, 640), (640, 360)]
_FAULTS = """() => {
    const shown = (query) => [...document.querySelectorAll(query)].filter((each) => each.checkVisibility());
    const parts = shown("button:not(#strip *), select, header > *, #banner, #messages > *, .bar span, footer, #stage");
    const faults = [];
    parts.forEach((part, index) => {
        const a = part.getBoundingClientRect(), name = part.id || part.tagName;
        const margin = Math.min(a.left, a.top, innerWidth - a.right, innerHeight - a.bottom);
        if (margin < -1) faults.push(`${name} is off screen`);
        if (part.tagName === "BUTTON" && Math.min(a.width, a.height) < 44) faults.push(`${name} is too small`);
        if (part.tagName === "BUTTON" && part.scrollHeight > part.clientHeight + 2) faults.push(`${name} is cut off`);
        for (const other of parts.slice(index + 1)) {
            const b = other.getBoundingClientRect();
            const shared = Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top);
            if (shared > 1) faults.push(`${name} covers ${other.id}`);
        }
    });
    return faults;
}"""


def translated(change):
    """A file in which `change` has been applied to every word."""

    def walk(value):
        if isinstance(value, dict):
            return {key: walk(text) for key, text in value.items()}
        return re.sub(r"\{\w+\}|([A-Za-z]+)", lambda found: change(found[1]) if found[1] else found[0], value)

    Path("own.json").write_text(json.dumps(walk(json.loads((LANGUAGES / "en.json").read_text())) | {"language": "und"}))
    return "own.json"


def arabic(word):
    return "".join("ابتثجحخدسشصضطعغفقكلمنهوي"[ord(letter) % 24] for letter in word)


def every_screen(device, page):
    """Yields with each on show."""
    device.looks = {"hint": "glare"}
    device.act("new"), device.capture(), device.act("acid"), device.capture(), device.act("record")
    expect(page.locator("#recording")).to_be_visible(), expect(page.locator("#hint")).to_be_visible()
    yield "exam"
    page.locator("#last-image").tap(), page.locator("#compare").tap()
    yield "compare"
    page.locator("#back_to_live").tap(), page.locator("#latency").tap()
    expect(page.locator("#latency-table tr")).to_have_count(3)
    yield "latency"
    device.looks = {"frozen": True}
    expect(page.locator("#banner")).to_be_visible()
    yield "fault"
    page.locator("#latency").tap()
    device.looks, device.ahead_s = {"hint": "centre"}, 1200
    expect(page.locator("#same_patient")).to_be_visible(), expect(page.locator("#banner")).to_be_hidden()
    yield "question"
    page.locator("#end").tap()
    expect(page.locator("#referral")).to_be_visible()
    yield "ended"


@pytest.mark.parametrize("language", ["en", "sw", "long words"])
def test_nothing_is_off_screen_or_covered(device, page, language):
    with device.serving(translated(lambda word: word + word[3:]) if " " in language else language) as url:
        page.goto(url)
        faults = []
        for screen in every_screen(device, page):
            for width, height in SCREENS:
                page.set_viewport_size({"width": width, "height": height})
                faults += [(screen, width, fault) for fault in page.evaluate(_FAULTS)]
    assert faults == []


def test_every_word_is_translated_and_right_to_left_text_mirrors_the_page(device, page):
    with device.serving(translated(arabic)) as url:
        page.goto(url)
        for _ in every_screen(device, page):
            labels = "[...document.querySelectorAll('*')].map(e => [e.alt, e.ariaLabel, e.title].join(' ')).join()"
            text = page.evaluate(f"document.title + document.body.textContent + capture.dataset.key + {labels}")
            assert re.findall("[A-Za-z]+", re.sub(r"E0001-\w+|starter|cpu", "", text)) == []
            assert page.evaluate(_FAULTS) == []
        assert page.locator("nav").bounding_box()["x"] == 0


def test_wording_is_text_and_never_markup(device, page):
    Path("own.json").write_text('{"no_exam": "<b>none</b>"}')
    with device.serving("own.json") as url:
        page.goto(url)
        expect(page.locator("#exam")).to_have_text("<b>none</b>")


def test_keys_work_on_a_non_latin_keyboard_and_a_latin_one_keeps_its_own_places(device, page):
    with device.serving(capture_key="b") as url:
        page.goto(url)
        wait_until_live(page)
        press_keys(page, ("keydown", 0, {"key": "т", "code": "KeyN"}))
        expect(page.locator("#exam")).to_contain_text("E0001")
        wait_until_live(page)
        press_keys(page, ("keydown", 0, {"key": ".", "code": "KeyE"}), ("keydown", 0, {"key": "لا", "code": "KeyB"}))
        expect(page.locator("#exam")).to_contain_text("1 saved")
        assert device.status()["exam"]
