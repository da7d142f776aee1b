import re
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image as Pillow

from edgecervix.core.errors import InputError
from edgecervix.exports.patient import Patient
from edgecervix.exports.pdf import referral_pdf
from edgecervix.imaging.png import encode_mask
from tests.support.exports import RELEASED_EXAM, run, write_exam


def text_of(pdf, order="-raw"):
    Path("page.pdf").write_bytes(pdf)
    return run("pdftotext", order, "page.pdf", "-")


@pytest.mark.parametrize(("captures", "pages"), [(1, 1), (20, 1), (65, 2)])
def test_every_capture_is_shown_with_room_for_a_finding_and_the_disclaimer(captures, pages):
    exam = write_exam("exam", [{"seconds_since_acid": 61 + number} for number in range(captures)], (80, 60))
    text = text_of(referral_pdf(exam))
    assert text.count("\f") == text.count("It diagnoses nothing") == text.count("Finding") == pages
    assert text.count("after acid") == captures and "1 min 1 s after acid" in text
    assert len(run("pdfimages", "-list", "page.pdf").splitlines()) == 2 + captures
    assert "clinic (research and evaluation only)" in text and "NOT" not in text


def test_captures_are_grouped_by_phase_and_say_what_is_known_of_them():
    phases = ["before_acid", "acetic_acid", "green_filter", "acetic_acid", "iodine"]
    exam = write_exam("exam", [{"phase": phase, "acid_applied": phase == "iodine"} for phase in phases])
    (exam / "masks/E0001-002.png").write_bytes(encode_mask(np.ones((121, 161), bool)))
    text = text_of(referral_pdf(exam))
    captions = ["1 · Before acid", "2 · Acetic acid", "4 · Acetic acid", "3 · Green filter", "5 · Iodine"]
    assert re.findall(r"\d · [A-Za-z ]+[a-z]", text) == captions
    assert text.count("time since acid unknown") == text.count("corrected by hand") == 1


def test_the_outline_lies_where_the_mask_is_on_its_picture():
    (mask := np.zeros((120, 160), bool))[30:60, 80:140] = True
    Pillow.new("RGB", (160, 120), "blue").save("blue.png")
    capture = {"picture": (".png", Path("blue.png").read_bytes()), "mask": mask}
    text_of(referral_pdf(write_exam("exam", [capture], (160, 120))))
    run("pdftoppm", "-r", "100", "-singlefile", "page.pdf", "page")
    red, green, blue = np.asarray(Pillow.open("page.ppm")).astype(int).transpose(2, 0, 1)
    picture, line = np.argwhere(blue - red - green > 200), np.argwhere(green - red > 100)
    corners = (np.array([line.min(0), line.max(0)]) - picture.min(0)) / np.ptp(picture, axis=0) * (120, 160)
    assert np.allclose(corners, [[30, 80], [60, 140]], atol=1.5)


@pytest.mark.parametrize(
    "name", ["王芳 김민지", "فاطمة", "שרה", "ሰላማዊት Ольга Nguyễn", "**A** {nb} <b>(x)\\", "Maria " * 30]
)
def test_a_name_is_printed_whole_as_it_was_typed(name):
    text = text_of(referral_pdf(RELEASED_EXAM, Patient.typed("P-1", name, None)), "-layout")
    assert name.strip() in text and "P-1" in text


def test_a_letter_that_no_font_has_is_refused_until_a_font_is_given(cli):
    command = "export-exam", RELEASED_EXAM, "--out", "out", "--pdf", "--patient-name", "ⵜⴰⵎⴰ"
    ran = cli(*command)
    assert ran.status == 2 and "U+2D5C" in ran.err and "--font" in ran.err and not Path("out").exists()
    import matplotlib

    assert cli(*command, "--font", Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")).status == 0
    text = text_of(next(Path("out").glob("E0001-*/referral.pdf")).read_bytes())
    assert "ⵜⴰⵎⴰ" in text and "NOT A PATIENT" in text


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "fpdf", None)
    monkeypatch.delitem(sys.modules, "edgecervix.exports.referral", raising=False)
    with pytest.raises(InputError, match=r"\[export\]"):
        referral_pdf(RELEASED_EXAM)
