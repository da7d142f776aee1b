"""Small inputs that are modelled on real files, kept beside the real images."""

import numpy as np
import pytest

from edgecervix.core.errors import InputError
from edgecervix.data.dataset import pooled
from edgecervix.data.readers.layouts import open_dataset, open_datasets
from edgecervix.imaging.images import read_image
from edgecervix.imaging.overlap import box_of

AREAS = [5760, 6628, 4246]


@pytest.fixture
def cases(data):
    if not (data.parent / "cases").is_dir():
        pytest.skip("needs the cases folder beside EDGECERVIX_DATA")
    return data.parent / "cases"


@pytest.mark.parametrize(
    ("name", "classes", "areas"),
    [
        ("class-absent-from-split", ["cervix"], [5594, 6466, None, None]),
        ("class-absent-from-split/images/val", ["cervix"], [None, None]),
        ("mask-void-255", ["1"], [5760, 6628, 0]),
        ("mask-class-matches-nothing", ["1"], AREAS),
        ("mask-class-matches-nothing", ["#fa3253"], AREAS),
        ("mask-class-matches-nothing", ["Cervix"], AREAS),
        ("cvat-object-masks-as-photos", [], AREAS),
        ("labelme-mask-shape", [], AREAS),
    ],
)
def test_masks(cases, name, classes, areas):
    datasets = open_datasets([cases / name], classes)
    assert [sample.mask().sum() if sample.labelled else None for sample in pooled(datasets)] == areas
    assert not any(dataset.problems for dataset in datasets)


def test_boxes(cases):
    assert box_of(open_dataset(cases / "labelme-mask-shape").samples[0].mask()) == (48, 22, 136, 105)
    boxes = [sample.box() for sample in open_dataset(cases / "cvat-obj-names", ["cervix"])]
    assert np.allclose(boxes, [(48, 22, 136, 105), (22, 11, 116, 101), (42, 29, 116, 104)], atol=0.01)


@pytest.mark.parametrize("name", ["mask-void-255", "class-absent-from-split/images/val"])
def test_what_is_unclear_without_a_class_is_asked(cases, name):
    with pytest.raises(InputError, match="--class"):
        open_dataset(cases / name)


def test_label_files_that_are_all_empty(cases, cli):
    ran = cli("check-data", cases / "cvat-yolo-all-empty")
    said = " ".join((ran.out + ran.err).split())
    assert ran.status == 0 and "Every label file" in said and "dropped the shapes" in said and "No problems" not in said


@pytest.mark.parametrize(
    ("name", "twin", "most"),
    [
        ("jpeg-padding-in-header/padded.jpg", "twin.jpg", 0),
        ("mjpeg-padding-long/padded.jpg", "twin.jpg", 0),
        ("png-10-bits-in-16/ten-bits.png", "twin.png", 1),
    ],
)
def test_a_picture_is_its_twin(cases, name, twin, most):
    assert np.abs(read_image(cases / name).astype(int) - read_image((cases / name).with_name(twin))).max() <= most
