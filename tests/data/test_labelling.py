"""A model's polygons go out to a labelling tool, and come back."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edgecervix.core.errors import InputError
from edgecervix.data.labelling import polygon, write_for_labelling, write_labels
from edgecervix.data.readers.shapes import ellipse
from edgecervix.formats.proposals import is_sealed
from edgecervix.formats.provenance import Maker
from edgecervix.imaging.images import read_header, read_image
from edgecervix.imaging.overlap import dice
from edgecervix.imaging.result import Result
from tests.support.datasets import IMAGE, JPEG, MASK, RING, ROOT, SIZE_WH, put, verified

MAKER = Maker(name="starter", sha256="0" * 64, terms="research only")
RESULT = Result(RING.astype(np.float32), 1.0, SIZE_WH)


def send(kind, names=("a.jpg", "b.jpg")):
    entries = [write_for_labelling(ROOT, name, IMAGE, RESULT, MAKER, f"case {name[0]}", "iodine") for name in names]
    write_labels(ROOT, entries, kind)


def change(kind, name, how):
    path = ROOT / ("annotations.json" if kind == "coco" else f"images/{name}.json")
    content = json.loads(path.read_text())
    if kind == "coco":
        note = content["annotations"]["ab".index(name)]
        note["segmentation"] = [how(np.reshape(note["segmentation"], (-1, 2))).ravel().tolist()]
    else:
        content["shapes"][0]["points"] = how(np.array(content["shapes"][0]["points"])).tolist()
    path.write_text(json.dumps(content))


def strip_pictures():
    for path in (ROOT / "images").glob("*.jpg"):
        path.write_bytes(JPEG)


TOOLS = [np.rint, np.floor, lambda p: np.round(p, 1)[::-1], lambda p: np.roll(p, 3, 0), lambda p: np.vstack([p, p[:1]])]
PEOPLE = [lambda p: p + 1, lambda p: p[1:], lambda p: p + np.eye(25, 2) * 2, lambda p: np.vstack([p, p[:1] + 5])]


@pytest.mark.parametrize("kind", ["coco", "labelme"])
@pytest.mark.parametrize(("tool", "person"), list(zip(TOOLS, PEOPLE * 2, strict=False)))
def test_only_a_correction_makes_a_polygon_human(kind, tool, person):
    send(kind)
    change(kind, "a", tool), change(kind, "b", person)
    assert [(s.case, s.phase, s.made_by, s.has_truth) for s in verified()] == [
        ("case a", "iodine", MAKER, False),
        ("case b", "iodine", None, True),
    ]
    assert dice(verified()[0].mask(), MASK) >= 0.97
    with pytest.raises(InputError, match="somebody's work"):
        write_labels(ROOT, [], kind)
    strip_pictures()
    untouched, corrected = verified()
    assert "research" in untouched.made_by.terms and corrected.has_truth and corrected.case == "case b"


@pytest.mark.parametrize("kind", ["polygon", "mask"])
def test_a_persons_label_is_human_though_the_model_was_as_good(kind):
    send("labelme")
    if kind == "polygon":
        change("labelme", "a", lambda _: RING)
    else:
        put("masks/a.png", MASK)
    assert [sample.has_truth for sample in verified()] == [True, False]


def test_a_polygon_that_comes_back_as_its_box_is_the_models():
    send("coco")
    content = json.loads((ROOT / "annotations.json").read_text())
    for note, wider in zip(content["annotations"], (0, 2), strict=True):
        note["segmentation"], note["bbox"][2] = [], note["bbox"][2] + wider
    put("annotations.json", content)
    assert [sample.has_truth for sample in verified()] == [False, True]


@pytest.mark.parametrize("renamed", ["1f0c9a7e-x_a.jpg", "x_a_jpg.rf.0123abcd.jpg"])
def test_the_table_finds_a_renamed_picture(renamed):
    send("labelme", ["x a.jpg"])
    strip_pictures()
    (ROOT / "images/x a.jpg").rename(ROOT / "images" / renamed)
    assert [(sample.case, sample.model_labelled) for sample in verified()] == [("case x", True)]


def test_an_export_may_lie_beside_the_models_file():
    send("coco")
    shutil.copy(ROOT / "annotations.json", "first.json")
    change("coco", "b", lambda points: points + 3)
    shutil.move(ROOT / "annotations.json", ROOT / "a_export.json"), shutil.move("first.json", ROOT / "annotations.json")
    assert [sample.has_truth for sample in verified()] == [False, True]


def test_equal_names_stay_apart_and_nothing_foreign_is_replaced():
    send("labelme", ["x/a.jpg", "images/a.jpg", "a.png", "a.jpg", "a_mask.jpg"])
    send("labelme", ["x/a.jpg", "images/a.jpg", "a.png", "a.jpg", "a_mask.jpg"])
    assert [sample.model_labelled for sample in verified()] == [True] * 5
    put("images/theirs.jpg")
    with pytest.raises(InputError, match="would be overwritten"):
        send("labelme", ["theirs.jpg"])
    put("metadata.csv", "file,case,phase\r\nimages/a.jpg,typed by hand,\r\n")
    with pytest.raises(InputError, match=r"metadata\.csv holds somebody's work"):
        send("labelme")


@pytest.mark.parametrize(("name", "orientation"), [("a.jpg", 1), ("a.png", 1), ("a.jpg", 6), ("a.tif", 1)])
def test_a_picture_is_written_upright_with_its_pixels(name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(IMAGE).save(name, exif=exif)
    entry = write_for_labelling(ROOT, name, Path(name), None, None, "7")
    assert read_header(ROOT / entry.file).orientation == 1 and verified()[0].case == "7"
    assert np.abs(read_image(ROOT / entry.file).astype(int) - read_image(Path(name))).mean() <= 2 * (orientation > 1)


@given(st.floats(0, 640), st.floats(0, 480), st.floats(40, 400), st.floats(40, 400), st.integers(0, 24))
def test_any_outline_is_kept_and_sealed_until_a_vertex_moves(x, y, across, down, moved):
    outline = np.reshape(ellipse(x, y, across, down), (-1, 2)).clip(0, (639, 479)).astype(np.float32)
    points = np.array(polygon(result := Result(outline, 1.0, (640, 480))))
    assert len(points) == 25 and is_sealed(points) and dice(Result(points, 1.0, (640, 480)).mask, result.mask) > 0.97
    points[moved, 0] += 1
    assert not is_sealed(points)
