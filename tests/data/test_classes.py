"""Each way that 0, 255, an index or a name can be meant."""

import numpy as np
import pytest
from PIL import Image

from edgecervix.core.errors import InputError
from edgecervix.data.readers.layouts import open_dataset, open_datasets
from tests.support.datasets import MASK, RING, ROOT, put, put_masks, verified

ONES, AREA = MASK.astype(np.uint8), MASK.sum()
CORNER = np.zeros_like(ONES)
CORNER[:12, :12] = 1
RIM = np.zeros_like(ONES)
RIM[RING[:, 1], RING[:, 0]] = 1


def areas(*classes):
    return [sample.mask().sum() if sample.labelled else None for sample in verified(*classes)]


def bgr(mask, colour):
    return mask[..., None] * np.array(colour[::-1], np.uint8)


@pytest.mark.parametrize(
    ("masks", "classes", "expected"),
    [
        ([MASK], ["1"], [AREA]),
        ([MASK], ["255"], [AREA]),
        ([MASK], ["#FFFFFF"], [AREA]),
        ([MASK], ["cervix"], [AREA]),
        ([~MASK, MASK | True], ["0"], [AREA, 0]),
        ([MASK, ONES], [], [AREA, AREA]),
        ([ONES | RIM * 255, CORNER * 255], ["1"], [AREA - RIM.sum(), 0]),
        ([ONES * 255 | CORNER, CORNER], ["255"], [AREA, 0]),
        ([ONES + 2 * CORNER, 2 * CORNER], ["1"], [AREA, 0]),
        ([ONES + 1], ["2"], [AREA]),
        ([ONES.astype(np.uint16) * 300], ["300"], [AREA]),
        ([np.dstack([ONES.astype(np.uint16)] * 3)], [], [AREA]),
    ],
)
def test_values(masks, classes, expected):
    put_masks(*masks)
    assert areas(*classes) == expected


@pytest.mark.parametrize(
    ("masks", "classes", "message"),
    [
        ([ONES, 2 * CORNER], [], "several classes: 1, 2"),
        ([ONES | RIM * 255], [], "several classes: 1, 255"),
        ([bgr(ONES, (250, 0, 0)), bgr(CORNER, (0, 99, 0))], [], "several classes: #006300, #fa0000"),
        ([bgr(ONES, (250, 50, 83))], ["1"], "No label has the class 1 .* has #fa3253"),
        ([MASK], ["2"], "No label has the class 2"),
        ([MASK], ["cervx"], "No label has the class cervx"),
        ([ONES + 2 * CORNER], ["1", "3"], "No label has the class 3"),
        ([ONES + 2 * CORNER], ["cervix"], "No label has the class cervix .* has 1, 2"),
        ([~MASK], [], "--class 0 or --class '255'"),
    ],
)
def test_unclear_values_are_refused(masks, classes, message):
    put_masks(*masks)
    with pytest.raises(InputError, match=message):
        areas(*classes)


def test_pascal_vocs_void_is_never_the_cervix():
    put("JPEGImages/a.jpg"), put("JPEGImages/b.jpg")
    for name, indices in (("a", ONES | RIM * 255), ("b", ONES | 255)):
        image = Image.fromarray(indices).convert("P")
        image.putpalette([0, 0, 0, 128, 0, 0, *[9] * 759, 224, 224, 192])
        image.save(put(f"SegmentationClass/{name}.png"))
    assert areas() == areas("1") == [AREA - RIM.sum(), None]


@pytest.mark.parametrize(
    ("name", "legend", "mask"),
    [
        ("_classes.csv", "Pixel Value, Class\n0, background\n1, swab\n2, cervix\n", 2 * ONES + CORNER),
        ("class_names.txt", "_background_\r\nswab\r\ncervix\r\n", 2 * ONES + CORNER),
        ("labelmap.txt", "background:0,128,0::\ncervix:9,9,90::", bgr(ONES, (9, 9, 90)) + bgr(1 - ONES, (0, 128, 0))),
        ("labelmap.txt", "background:0,0,0::\ncervix:250,50,83::", MASK),
    ],
)
def test_a_legend_names_the_values(name, legend, mask):
    put_masks(mask), put(name, legend)
    assert areas("cervix") == [AREA]


def test_a_compressed_colour_is_still_its_class():
    for name, quality in (("a", 95), ("b", 80)):
        put(f"images/{name}.jpg")
        Image.fromarray(bgr(ONES, (83, 50, 250))).save(put(f"masks/{name}.jpg"), quality=quality)
    assert np.allclose(areas(), AREA, rtol=0.01) and areas("#fa3253") == areas()


def drawn(folder, *names):
    put(f"{folder}/a.jpg")
    put(f"{folder}/a.json", {"shapes": [{"label": name, "points": RING.tolist()} for name in names]})
    return ROOT / folder


def test_a_name_must_be_among_the_labels():
    drawn(".", "lesion")
    with pytest.raises(InputError, match=r"No label has the class cervix .* has lesion"):
        areas("cervix")
    with pytest.raises(InputError, match="No label has the class lesoin"):
        areas("lesion", "lesoin")
    assert "'lesion', and it is taken for the whole cervix" in open_dataset(ROOT).notes[0]


def test_each_dataset_may_have_its_own_name_for_the_cervix():
    put("z/images/a.jpg"), put("z/masks/a.png", MASK)
    folders = [drawn("x", "cervix", "swab"), drawn("y", "portio", "swab"), ROOT / "z"]
    assert all(dataset.samples[0].mask().any() for dataset in open_datasets(folders, ["cervix", "portio"]))
    with pytest.raises(InputError, match="y has portio, swab"):
        open_datasets(folders, ["cervix"])
