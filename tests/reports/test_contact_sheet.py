from dataclasses import replace
from pathlib import Path

from edgecervix.reports import contact_sheet
from edgecervix.reports.contact_sheet import captions, contact_sheets, label_words
from tests.support.datasets import MASK, put, put_masks, verified


def test_each_kind_of_label_has_its_words():
    put_masks(MASK, MASK & False, MASK), put("images/3.jpg"), put("metadata.csv", "file,source\n2.jpg,model-labelled")
    assert list(map(label_words, verified())) == ["mask", "empty mask: no cervix", "mask, model-labelled", "no label"]


def test_equal_names_show_their_folders():
    put("x/a.jpg"), put("y/a.jpg")
    assert captions(verified()) == ["x/a.jpg", "y/a.jpg"]


def test_names_that_differ_in_any_letter_look_different():
    names = ["ä", "ö", "子", "宮", "መ", "ለ", "\U000f0000", "\U000f0001", "a" + "x" * 80, "b" + "x" * 80]
    put("a.jpg")
    (sample,) = verified()
    sheets = {next(contact_sheets([replace(sample, image=put(f"{name}.jpg"))], Path("s.png")))[1] for name in names}
    assert len(sheets) == len(names)


def test_every_image_is_on_a_sheet(cli, monkeypatch):
    monkeypatch.setattr(contact_sheet, "_TILES_A_SHEET", 2)
    put_masks(*[MASK] * 5)
    assert cli("check-data", "set", "--sheet", "s.png").status == 0
    assert sorted(path.name for path in Path().glob("*.png")) == ["s-2.png", "s-3.png", "s.png"]
