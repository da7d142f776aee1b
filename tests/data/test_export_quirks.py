"""What the tools' manuals describe, beyond what their exporters wrote for the fixtures."""

from pathlib import Path

import numpy as np
import pytest

from edgecervix.core.errors import InputError
from edgecervix.data.readers.layouts import open_dataset, open_datasets
from edgecervix.data.selection import Selection
from tests.support.datasets import MASK, ROOT, put, put_masks, verified

ROW = "0 0.5 0.5 0.5 0.5"
MIDDLE = 40, 30, 120, 90
TRIANGLE = [20, 20, 120, 20, 20, 100]


def coco(names, note=None, **image):
    note = note or {"segmentation": [TRIANGLE]}
    return {
        "images": [{"id": n, "file_name": name, **image} for n, name in enumerate(names)],
        "annotations": [{"image_id": n, "category_id": 1, **note} for n in range(len(names))],
        "categories": [{"id": 0, "name": "cervix"}, {"id": 1, "name": "roi", "supercategory": "cervix"}],
    }


def cvat(body):
    return f"<annotations><version>1.1</version>{body}</annotations>"


def image(shape, more=""):
    return cvat(f'<image name="a.jpg" width="160" height="120" {more}>{shape}</image>')


def task(*annotations, name="/data/local-files/?d=photos%5Ca.jpg"):
    return [{"data": {"image": name}, "annotations": list(annotations), "predictions": [annotated()]}]


def annotated(value=None, **more):
    size = {"original_width": 160, "original_height": 120}
    value = value or {"points": (np.reshape(TRIANGLE, (3, 2)) / (1.6, 1.2)).tolist()}
    return {
        "result": [{"id": "x", **size, "value": value, **more}, {"id": "x", **size, "value": {"labels": ["cervix"]}}]
    }


@pytest.mark.parametrize(
    ("name", "content", "area"),
    [
        ("x.json", coco(["a.jpg"], width=None, height=None), 4000),
        ("x.json", coco(["a.jpg"], {"segmentation": TRIANGLE}, width=0, height=0), 4000),
        ("x.json", coco(["a.jpg"], {"segmentation": [[5, 5], TRIANGLE]}), 4000),
        ("x.json", task(annotated(), {"was_cancelled": True, **annotated({"points": [[0, 0], [9, 0], [0, 9]]})}), 4000),
        ("x.json", task(annotated({"x": 50, "y": 50, "radiusX": 25, "radiusY": 25})), np.pi * 40 * 30),
        (
            "x.xml",
            image('<tag label="x"/><ellipse label="c" cx="80" cy="60" rx="9" ry="70" rotation="90"/>'),
            np.pi * 630,
        ),
        ("x.xml", image('<mask label="c" rle="1, 10, 1" left="5" top="7" width="4" height="3"/>'), 10),
        (
            "a.xml",
            "<annotation><object><name>c</name><polygon><x1>20</x1><y1>20</y1><x2>120</x2><y2>20</y2><x3>20</x3>"
            "<y3>100</y3></polygon></object></annotation>",
            4000,
        ),
        (
            "a.json",
            {"imagePath": "old.jpg", "shapes": [{"label": 1, "points": np.reshape(TRIANGLE, (3, 2)).tolist()}]},
            4000,
        ),
    ],
)
def test_regions(name, content, area):
    put("a.jpg"), put(name, content)
    (sample,) = verified()
    assert sample.has_truth and sample.mask().sum() == pytest.approx(area, rel=0.02)


@pytest.mark.parametrize(
    ("files", "human"),
    [
        ({"a.txt": f"{ROW} 0.87"}, False),
        ({"a.txt": f"{ROW} 0.87 12"}, False),
        ({"a.txt": f"{ROW} 3"}, True),
        ({"a.txt": f"{ROW} 0.4 0.4 2 0.6 0.6 1"}, True),
        ({"a.txt": f"{ROW} 0.4 0.4 0.6 0.6", "data.yaml": "names: [cervix]\nkpt_shape: [2, 2]"}, True),
        ({"a.txt": "0 0.5 0.25 0.75 0.5 0.5 0.75 0.25 0.5"}, True),
        ({"x.xml": image('<box label="c" xtl="50" ytl="20" xbr="110" ybr="100" rotation="90"/>')}, True),
        ({"x.xml": image('<box label="c" source="auto" xtl="40" ytl="30" xbr="120" ybr="90"/>')}, False),
        ({"x.json": task(annotated({"x": 75, "y": 25, "width": 37.5, "height": 200 / 3, "rotation": 90}))}, True),
        ({"x.json": task(annotated({"x": 25, "y": 25, "width": 50, "height": 50}, origin="prediction"))}, False),
        ({"x.json": coco(["a.jpg"], {"bbox": [40, 30, 80, 60], "score": 0.9})}, False),
    ],
)
def test_boxes_of_every_kind(files, human):
    put("a.jpg"), [put(*file) for file in files.items()]
    (sample,) = verified()
    assert sample.box() == pytest.approx(MIDDLE) and sample.has_truth == human


def test_cvats_video_tracks():
    put("images/frame_000000.PNG"), put("images/frame_000001.PNG")
    shapes = (f'<polygon frame="{n}" outside="{n}" points="20,20;120,20;20,100"/>' for n in (0, 1))
    put("annotations.xml", cvat(f'<track label="cervix">{"".join(shapes)}</track>'))
    assert [sample.labelled for sample in verified()] == [True, False]


def test_a_prediction_alone_is_no_label():
    put("a.jpg"), put("x.json", task())
    assert not verified()[0].labelled


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("via.json", {"a.jpg9": {"filename": "a.jpg", "regions": []}}),
        ("_annotations.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,1,1,c,0,0,1,1"),
        ("_annotations.txt", "a.jpg 40,30,120,90,0"),
        ("masks/a.npy", b"\x93NUMPY"),
        ("notes/a.txt", ROW),
        ("Masken/a.png", MASK),
        ("images/a_roi.png", MASK),
        ("cut.xml", "<annotations><image"),
        ("x.xml", image('<polyline label="c" points="1,1;9,9"/>')),
        ("x.xml", image('<polygon label="c" points="1,1;nan,9;5,5"/>')),
    ],
)
def test_labels_that_are_not_read_are_never_no_problem(name, content):
    put("images/a.jpg"), put(name, content)
    with pytest.raises(InputError, match=name):
        verified()


def test_other_files_are_no_labels():
    put("a.jpg"), put("a.jpg.json", {"title": "a.jpg"}), put("README.roboflow.txt", "1 image")
    put("exclude.csv", "file,reason\nsegmentation/a.png,bad files"), put("results.csv", "file,mask,x0\na.jpg,a.png,1")
    assert not open_dataset(ROOT).notes and len(verified()) == 1


def test_a_missing_image_never_takes_another_folders_label():
    put("x/b.jpg"), put("y/a.jpg"), put("20240106-c.jpg"), put("labels.json", coco(["x/a.jpg", "20240105-c.jpg"]))
    assert len(open_dataset(ROOT).problems) == 2


SET = ("images/a.jpg", "masks/a.png")


@pytest.mark.parametrize(
    ("files", "splits"),
    [
        (dict.fromkeys([*SET, "test/images/b.jpg", "test/masks/b.png"]), ["test", None]),
        (dict.fromkeys([*SET, "images/test/b.jpg", "masks/test/b.png"]), ["test", None]),
        (
            dict.fromkeys(["train_images/a.jpg", "train_masks/a.png", "test_images/a.jpg", "test_masks/a.png"]),
            ["train", "test"],
        ),
        (dict.fromkeys(["x/y/Validation/a.jpg", "x/y/Validation/a_mask.png", *SET]), ["val", None]),
        (
            {f"{part}2017/a.jpg": None for part in ("train", "val")}
            | {f"annotations/instances_{part}2017.json": coco(["a.jpg"]) for part in ("train", "val")},
            ["train", "val"],
        ),
        (
            {"a.jpg": None, "b.jpg": None, "train.json": coco(["a.jpg"]), "test.json": coco(["b.jpg"])},
            ["train", "test"],
        ),
        (
            dict.fromkeys([*SET, "held/images/b.jpg", "held/masks/b.png"])
            | {"data.yaml": "train: images\ntest: held/images\nnames: [cervix]"},
            ["test", None],
        ),
        ({"a.jpg": None, "x.xml": image('<polygon label="c" points="9,9;90,9;9,90"/>', 'subset="Test"')}, ["test"]),
    ],
)
def test_splits_by_every_name(files, splits):
    for name, content in files.items():
        put(name) if name.endswith(".jpg") else put(name, content or MASK)
    found = [(d.split, [s.labelled for s in d], d.problems) for d in open_datasets([ROOT])]
    assert found == [(split, [True], []) for split in splits]


def test_a_coco_file_named_alone_keeps_its_cases():
    put("train/a.jpg"), put("val/a.jpg"), put("metadata.csv", "file,case\ntrain/a.jpg,1\nval/a.jpg,2")
    (sample,) = verified(root=put("annotations/instances_val.json", coco(["a.jpg"])))
    assert (sample.name, sample.case) == ("val/a.jpg", "2")


def test_a_test_folder_is_never_trained_on():
    put_masks(MASK, MASK, MASK), put("test/images/t.jpg"), put("test/masks/t.png", MASK)
    selection = Selection((), None, lambda _: None, lambda items, *_: items)
    for parts in (selection.labelled_split([ROOT], [], 0.3, 0), selection.label_free_split([ROOT], [])):
        assert sorted(sample.image.stem for part in parts for sample in part) == ["0", "1", "2"]
    for named in ("test", "test/images"):
        with pytest.raises(InputError, match="never trained on"):
            selection.label_free_split([ROOT / named], [])
    assert len(selection.to_learn_from([Path(ROOT, "test")])[0]) == 1


def test_an_exclusion_finds_its_file_however_it_is_spelt():
    put("images/ü.jpg"), put("images/b.jpg")
    (dataset,) = open_datasets([ROOT], exclude=put("out.csv", "file\nImages\\u\u0308.JPG"))
    assert [sample.name for sample in dataset] == ["images/b.jpg"]
