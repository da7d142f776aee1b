"""Whose label it is: a model's until a person has changed it."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from edgecervix.data.readers.layouts import open_dataset
from edgecervix.formats.captures import mask_path, record_path
from edgecervix.formats.provenance import Maker, encode_model_mask, mask_digest
from edgecervix.imaging.png import encode_mask
from tests.support.datasets import MASK, ROOT, put, verified

MAKER = Maker(name="klinik-süd", sha256="ab" * 32, terms="research only")
MARKED = encode_model_mask(MASK, MAKER)
VERSION_1 = Path(__file__).parents[1] / "released/captures-v1/E0001"


def paint_over(path):
    """As an editor that keeps the file's metadata."""
    with Image.open(path) as image:
        image.paste(255, (0, 0, 6, 6))
        image.save(path)


def test_any_reader_sees_a_plain_mask():
    assert np.array_equal(cv2.imread(str(put("a.png", MARKED)), cv2.IMREAD_UNCHANGED), MASK * 255)


@pytest.mark.parametrize("mode", [None, "L", "RGB", "P", "1"])
def test_a_mask_that_was_only_saved_again_is_still_the_models(mode):
    put("images/a.jpg"), put("metadata.csv", "file,source\na.jpg,human")
    path = put("masks/a.png", MARKED)
    if mode:
        Image.open(path).convert(mode).save(path)
    (sample,) = dataset = open_dataset(ROOT)
    assert (sample.made_by, sample.has_truth) == (MAKER, False) and np.array_equal(sample.mask(), MASK)
    assert "just as a model made them" in dataset.notes[0]


def test_an_edited_mask_is_human_whatever_the_other_masks_classes():
    put("images/a.jpg"), put("images/b.jpg"), put("masks/b.png", MASK * np.uint8(2))
    paint_over(put("masks/a.png", MARKED))
    edited, other = verified("2")
    assert (edited.has_truth, edited.made_by) == (True, None)
    assert (edited.mask().sum(), other.mask().sum()) == (MASK.sum() + 36, MASK.sum())


def test_a_models_empty_mask_is_no_label_and_its_masks_are_no_photographs():
    put("images/a.jpg"), put("masks/a.png", encode_model_mask(MASK & False, MAKER)), put("out/a.png", MARKED)
    put("out/results.csv", "file\n"), put("out/crops/a.jpg")
    assert [sample.labelled for sample in verified()] == [False]


def test_a_model_is_no_observer():
    put("images/a.jpg"), put("masks/observer_1/a.png", MARKED), put("masks/observer_2/a.png", MASK[::-1])
    (sample,) = verified()
    assert sample.has_truth and np.array_equal(sample.mask(), MASK[::-1])


def exam(name="E0001", **record):
    image = shutil.copytree(VERSION_1, ROOT / name, copy_function=shutil.copyfile) / "images/E0001-001.jpg"
    record_path(image).write_text(json.dumps(json.loads(record_path(image).read_text()) | record))
    return image


def test_a_captures_record_knows_its_mask_without_the_mark():
    image = exam(format_version=2, mask_digest=mask_digest(MASK), model_terms="ours", phase="iodine")
    mask_path(image).write_bytes(encode_mask(MASK))
    (sample,) = verified()
    assert (sample.has_truth, sample.made_by.name, sample.made_by.terms, sample.phase) == (
        False,
        "tiny",
        "ours",
        "iodine",
    )
    paint_over(mask_path(image))
    assert verified()[0].has_truth


def test_a_version_1_mask_is_the_models_until_the_table_or_its_shape_shows_otherwise():
    image = exam()
    assert "research" in verified()[0].made_by.terms
    assert not open_dataset(ROOT).notes
    Image.open(mask_path(image)).convert("RGB").save(mask_path(image))
    assert verified()[0].model_labelled and "saved again" in open_dataset(ROOT).notes[0]
    put("metadata.csv", f"file,source\n{image.name},human")
    assert verified()[0].has_truth
    shutil.rmtree(ROOT)
    exam("a/E0001", found=False), paint_over(mask_path(exam("b/E0001")))
    assert [sample.has_truth for sample in verified()] == [True, True]


def test_two_devices_first_exams_are_two_cases():
    exam("north/E0001"), exam("south/E0001", image_sha256="0" * 64)
    assert len({sample.case for sample in verified()}) == 2


def test_what_a_kill_left_over_is_never_truth():
    image = exam()
    shutil.copy(mask_path(image), mask_path(image).with_stem("E0001-002"))
    record_path(image).unlink()
    (sample,) = verified()
    assert not sample.labelled and sample.case.startswith("e0001")


def test_captures_copied_out_of_their_exam_keep_their_origin():
    (exam().parents[1] / "exam.json").unlink()
    assert verified()[0].model_labelled


def test_a_persons_polygon_replaces_a_captures_mask():
    put(
        exam().with_suffix(".json").relative_to(ROOT),
        {"shapes": [{"label": "cervix", "points": [[9, 9], [60, 9], [9, 60]]}]},
    )
    assert verified()[0].has_truth
