"""Phantoms' labels, as the labelling tools' own exporters wrote them."""

from pathlib import Path

import cv2
import pytest

from edgecervix.core.errors import InputError
from edgecervix.data.dataset import pooled
from edgecervix.data.readers.layouts import open_dataset, open_datasets
from edgecervix.imaging.overlap import box_of, dice

WRITTEN = Path(__file__).with_name("written")


def mask_in(path):
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) > 0


def letter(sample):
    return sample.image.stem.removesuffix("_leftImg8bit")[-1]


def opened(folder):
    datasets = open_datasets([folder], ["cervix"])
    for dataset in datasets:
        dataset.verify()
    return datasets


def assert_labels(samples, exports, kind):
    for sample in samples:
        truth = mask_in(exports / "truth" / f"{letter(sample)}.png")
        assert sample.has_truth
        if kind == "box":
            assert sample.mask() is None and sample.box() == pytest.approx(box_of(truth), abs=1.01)
        else:
            assert dice(sample.mask(), truth) >= (0.98 if kind == "polygon" else 1)


@pytest.mark.parametrize("tool", ["labelme", "yolo"])
def test_labelme_5_8_and_ultralytics_8_4(tool):
    (sample,) = open_dataset(WRITTEN / tool)
    assert dice(sample.mask(), mask_in(WRITTEN / "mask.png")) >= 0.99


@pytest.mark.parametrize(
    "name",
    [
        *(f"{name}-{kind}" for name in ("cvat", "datumaro", "label_me") for kind in ("polygon", "mask", "box")),
        *(f"{name}-mask" for name in ("coco_instances", "voc_segmentation", "camvid", "cityscapes", "kitti")),
        *(f"{name}-box" for name in ("coco_instances", "voc_detection", "yolo", "yolo_ultralytics")),
        "coco-polygon",
        "voc-mask+box",
    ],
)
def test_cvats_formats_give_their_labels_and_subsets(exports, name):
    datasets = opened(exports / name)
    splits = {letter(sample): dataset.split for dataset in datasets for sample in dataset}
    assert splits == {"a": "train", "b": "val" if "ultralytics" in name else "train", "c": "test"}
    assert len(pooled(datasets)) == 3 and not datasets[0].notes
    assert_labels(pooled(datasets), exports, name.partition("-")[2])
    with pytest.raises(InputError, match=r"several classes: cervix.*swab"):
        open_datasets([exports / name])


@pytest.mark.parametrize(
    "name",
    [
        *(f"polygon-{name}" for name in ("json", "json_min", "coco", "yolo")),
        *(f"box-{name}" for name in ("json", "coco", "yolo", "voc")),
        "mask-json",
    ],
)
def test_label_studios_formats_leave_an_unfinished_task_unlabelled(exports, name):
    *finished, unfinished = sorted(pooled(opened(exports / f"label_studio-{name}")), key=letter)
    assert len(finished) == 2 and not unfinished.labelled
    if name != "box-voc":  # it truncates a corner and then a width
        assert_labels(finished, exports, name.partition("-")[0])
    assert all(sample.has_truth for sample in finished)


@pytest.mark.parametrize(
    "name",
    [
        "open_images-mask",
        "open_images-box",
        "wider_face-box",
        "mot_seq_gt-box",
        "label_studio-polygon-csv",
        "label_studio-mask-brush_to_png",
    ],
)
def test_a_format_that_is_not_read_is_refused_by_name(exports, name):
    with pytest.raises(InputError, match=rf"{name}/\S+\.(csv|txt|png)"):
        opened(exports / name)


@pytest.mark.parametrize(
    "name",
    [
        *("coco_instances", "cvat", "datumaro", "label_me", "voc_segmentation"),
        *(f"label_studio-{name}" for name in ("json", "json_min", "coco", "yolo")),
    ],
)
def test_our_polygons_come_back_with_their_cases_and_only_the_corrected_one_is_human(exports, name):
    samples = sorted(pooled(opened(exports / "returned" / name)), key=letter)
    assert [(s.case, s.has_truth, s.made_by and s.made_by.terms) for s in samples] == [
        ("case-a", False, "research only"),
        ("case-b", True, None),
        ("case-c", False, "research only"),
    ]
