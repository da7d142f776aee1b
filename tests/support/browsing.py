"""Using the page in Chromium, as a nurse would."""

import cv2
import numpy as np
from playwright.sync_api import expect


def wait_until_live(page):
    expect(page.locator("#source")).to_have_text("LIVE")


def start_exam(page):
    """Returns its code."""
    wait_until_live(page)
    page.locator("#new").tap()
    expect(page.locator("#exam")).to_contain_text("· 0 saved")
    wait_until_live(page)
    return page.locator("#exam").text_content().split()[1]


def capture(page, count):
    wait_until_live(page)
    page.locator("#capture").tap()
    expect(page.locator("#exam")).to_contain_text(f"· {count} saved")


def press_keys(page, *events):
    """Each is a type, its time in ms, and the event's fields. A busy machine cannot stretch the times."""
    page.evaluate(
        """events => {
            const start = performance.now() + 1000 + (window.keysUntil ?? 0);
            for (const [type, ms, fields] of events) {
                const event = new KeyboardEvent(type, fields);
                dispatchEvent(Object.defineProperty(event, "timeStamp", { value: start + ms }));
                window.keysUntil = start + ms;
            }
        }""",
        [list(event) for event in events],
    )


def press_twice(page, key, apart_ms):
    press_keys(page, ("keydown", 0, {"key": key}), ("keydown", apart_ms, {"key": key}))


def on_screen(page):
    """The picture as the nurse sees it, cropped to where it is drawn."""
    shot = cv2.imdecode(np.frombuffer(page.locator("#picture").screenshot(), np.uint8), 1)
    size = np.array(page.evaluate("[picture.width, picture.height]"))
    width, height = np.rint(size * min(shot.shape[1::-1] / size)).astype(int)
    x, y = (shot.shape[1] - width) // 2, (shot.shape[0] - height) // 2
    return shot[y : y + height, x : x + width]


def green_line(image):
    return (image[..., 1].astype(int) - image[..., 2] > 100).astype(np.uint8)


def blank(page):
    return page.evaluate(
        "!picture.getContext('2d').getImageData(0, 0, picture.width, picture.height).data.some(Boolean)"
    )
