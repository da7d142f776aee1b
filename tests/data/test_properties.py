"""Any label reads back the same from every layout, and any damage to a label file is read or refused by name."""

import base64
import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as coco_masks

from edgecervix.core.errors import InputError
from edgecervix.data.readers.layouts import open_datasets
from edgecervix.imaging.images import encode_png
from tests.support.datasets import ROOT, SIZE_WH, put, verified

WIDTH, HEIGHT = SIZE_WH


def runs(pixels):
    return np.diff([0, *np.flatnonzero(np.diff(np.r_[False, pixels])), pixels.size]).tolist()


def coco(name, segmentation):
    images, notes = [{"id": 1, "file_name": name}], [{"image_id": 1, "category_id": 1, "segmentation": segmentation}]
    return "labels.json", {"images": images, "annotations": notes}


def cvat(name, shape):
    return "annotations.xml", f'<annotations><image name="{name}">{shape}</image></annotations>'


def labelme(name, **shape):
    return f"images/{name[:-4]}.json", {"imagePath": name, "shapes": [{"label": "c", **shape}]}


def label_studio(name, points):
    region = {
        "original_width": WIDTH,
        "original_height": HEIGHT,
        "value": {"points": (points / SIZE_WH * 100).tolist()},
    }
    return "export.json", [{"data": {"image": name}, "annotations": [{"result": [region]}]}]


def datumaro(name, points):
    notes = [{"type": "polygon", "points": points.ravel().tolist()}]
    return "default.json", {"categories": {}, "items": [{"id": name[:-4], "annotations": notes}]}


def voc(name, points):
    polygon = "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in points)
    return f"Annotations/{name[:-4]}.xml", f"<annotation><object><polygon>{polygon}</polygon></object></annotation>"


LAYOUTS = {
    "grey mask": lambda name, _, mask: (f"masks/{name}.png", mask),
    "index mask": lambda name, _, mask: (f"images/{name[:-4]}_mask.png", mask * np.uint8(3)),
    "coloured mask": lambda name, _, mask: (
        f"SegmentationClass/{name[:-4]}.png",
        mask[..., None] * np.uint8([9, 0, 200]),
    ),
    "COCO polygon": lambda name, points, _: coco(name, [points.ravel().tolist()]),
    "COCO runs": lambda name, _, mask: coco(name, {"size": [HEIGHT, WIDTH], "counts": runs(mask.ravel("F"))}),
    "CVAT polygon": lambda name, points, _: cvat(
        name, f'<polygon points="{";".join(f"{x},{y}" for x, y in points)}"/>'
    ),
    "CVAT mask": lambda name, _, mask: cvat(
        name, f'<mask rle="{str(runs(mask.ravel()))[1:-1]}" left="0" top="0" width="{WIDTH}" height="{HEIGHT}"/>'
    ),
    "LabelMe polygon": lambda name, points, _: labelme(name, points=(points - 0.5).tolist()),
    "LabelMe mask": lambda name, _, mask: labelme(
        name,
        shape_type="mask",
        points=[[0, 0], [WIDTH - 1, HEIGHT - 1]],
        mask=base64.b64encode(encode_png(mask.astype(np.uint8))).decode(),
    ),
    "YOLO": lambda name, points, _: (f"labels/{name[:-4]}.txt", "0 " + " ".join(map(str, (points / SIZE_WH).ravel()))),
    "Label Studio": lambda name, points, _: label_studio(name, points),
    "Datumaro": lambda name, points, _: datumaro(name, points),
    "LabelMe XML": lambda name, points, _: voc(name, points),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=10)
@given(
    st.text("aB7 ü子.-(", max_size=6),
    st.tuples(st.integers(10, WIDTH - 10), st.integers(10, HEIGHT - 10)),
    st.lists(st.integers(8, 70), min_size=5, max_size=30),
)
def test_a_label_reads_back_the_same(layout, stem, centre, radii):
    turns = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    points = (centre + np.c_[np.cos(turns), np.sin(turns)] * np.c_[radii]).clip(0, SIZE_WH).round()
    mask = coco_masks.decode(coco_masks.frPyObjects([points.ravel().tolist()], HEIGHT, WIDTH))[..., 0].copy() > 0
    shutil.rmtree(ROOT, ignore_errors=True)
    put(f"images/x{stem}x.jpg"), put(*LAYOUTS[layout](f"x{stem}x.jpg", points, mask))
    (sample,) = verified()
    assert sample.has_truth and np.array_equal(sample.mask(), mask)


LABEL_FILES = [
    "coco_instances-mask/annotations/instances_Test.json",
    "cvat-mask/Test.xml",
    "cvat-box/Test.xml",
    "datumaro-polygon/annotations/Test.json",
    "label_me-mask/Annotations/Test/c.xml",
    "voc_detection-box/Annotations/c.xml",
    "voc_segmentation-mask/labelmap.txt",
    "voc_segmentation-mask/ImageSets/Segmentation/Test.txt",
    "yolo_ultralytics-box/data.yaml",
    "yolo_ultralytics-box/labels/test/c.txt",
    "label_studio-mask-json/result.json",
    "label_studio-box-json/result.json",
    "returned/label_studio-json_min/result.json",
    "returned/coco_instances/annotations/instances_default.json",
]
JUNK = [
    "",
    "null",
    "[]",
    "{}",
    "-1",
    "0",
    "1e999",
    "NaN",
    "9" * 400,
    "true",
    json.dumps("x" * 300),
    '"\\u0000"',
    '"\\ud800"',
    '""',
]


@pytest.mark.parametrize("name", LABEL_FILES)
@settings(max_examples=15)
@given(st.lists(st.tuples(st.floats(0, 0.999), st.sampled_from(JUNK)), min_size=1, max_size=2))
def test_any_damage_is_read_or_refused_by_name(exports, name, changes):
    folder = re.match(r"(returned/)?[^/]+", name)[0]
    if not ROOT.exists():
        shutil.copytree(exports / folder, ROOT)
    text = (exports / name).read_text()
    for share, junk in changes:
        words = list(re.finditer(r'"[^"]*"(?!:)|\[[^\[\]{}]*\]|[\w.]+(?=[<\s,:])' + r"|[\w.]+$", text))
        if not words:
            break
        start, end = words[int(share * len(words))].span()
        text = text[:start] + (f'"{junk.strip(chr(34))}"' if text[start - 1] == "=" else junk) + text[end:]
    put(name.removeprefix(f"{folder}/"), text)
    try:
        for dataset in open_datasets([ROOT], ["cervix"]):
            dataset.verify()
    except InputError as error:
        assert str(ROOT) in str(error)
