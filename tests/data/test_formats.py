"""One small dataset, written in each layout, must give the same labels."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

from edgecervix.core.errors import InputError
from edgecervix.core.files import write_file
from edgecervix.data.phantom import phantom
from edgecervix.data.readers.layouts import open_dataset, open_datasets
from edgecervix.imaging.images import encode_jpeg
from edgecervix.imaging.overlap import box_of, dice
from edgecervix.imaging.png import encode_mask

IMAGE, MASK = phantom(2, (320, 240))
BOX = box_of(MASK)
RING = cv2.findContours(MASK.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0].reshape(-1, 2)
GREY = Image.fromarray(MASK * np.uint8(255))
ROOT = Path("set")


def put(name, data=None):
    write_file(ROOT / name, encode_jpeg(IMAGE) if data is None else data, durable=False)
    return ROOT / name


def only(classes=()):
    dataset = open_dataset(ROOT, classes)
    dataset.verify()
    (sample,) = dataset
    return sample


def palette(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8)).convert("P")
    image.putpalette(colours)
    return image


def coloured(colour, alpha=None):
    rgb = MASK[..., None] * np.array(colour, np.uint8)
    return Image.fromarray(rgb if alpha is None else np.dstack([rgb, alpha]))


MASK_FORMS = {
    "masks/a.png": GREY,
    "Masks/A.PNG": Image.fromarray(MASK.view(np.uint8)),
    "masks/a.jpg.png": GREY.convert("1"),
    "masks/a_mask.png": palette(MASK, [0, 0, 0, 128, 0, 0]),
    "images/a_mask.png": coloured((0, 0, 200)),
    "labels/a.png": coloured((0, 0, 0), MASK * np.uint8(255)),
    "gt/a.png": coloured((255, 0, 0), MASK * np.uint8(90)),
    "mask/a.png": GREY.filter(ImageFilter.GaussianBlur(1.5)),
    "masks/a.jpg": GREY,
    "masks/a.jpeg": coloured((255, 0, 0)),
    "masks/a.tif": Image.fromarray(MASK.astype(np.uint16) * 65535),
    "masks/a.tiff": Image.fromarray(MASK.astype(np.float32)),
    "masks/a.bmp": palette(~MASK, [255, 255, 255, 0, 0, 0]),
}


@pytest.mark.parametrize("name", MASK_FORMS)
def test_forms_of_a_mask(name):
    for litter in ("images/._a.jpg", "images/Thumbs.db", "__MACOSX/images/a.jpg"):
        put(litter, b"junk")
    put("images/a.jpg")
    MASK_FORMS[name].save(put(name))
    assert dice(only().mask(), MASK) >= 0.99


@pytest.mark.parametrize("name", ["masks/a.png", "masks/a.jpg"])
def test_an_empty_mask_means_no_cervix(name):
    put("images/a.jpg")
    Image.new("L", (320, 240)).save(put(name))
    assert not only().mask().any()


def test_several_classes_are_never_guessed():
    put("images/a.jpg")
    classes = MASK.astype(np.uint8)
    classes[110:130, 150:170], classes[:20, :20] = 2, 3
    palette(classes, [0, 0, 0, 128, 0, 0, 0, 128, 0, 0, 0, 128]).save(put("masks/a.png"))
    with pytest.raises(InputError, match=r"several classes: [123], [123], [123].*--class"):
        only()
    assert np.array_equal(only(["1", "2"]).mask(), MASK)


@pytest.mark.parametrize(
    ("name", "picture", "message"),
    [
        ("masks/a.png", GREY.resize((160, 120)), "a.png is 160×120, but its image is 320×240"),
        ("masks/b.png", GREY, "b.png has no image"),
        ("masks/a.png", Image.fromarray(IMAGE), "a.png looks like a photograph"),
        ("masks/a.jpg", Image.fromarray(MASK.view(np.uint8)), "a.jpg is too faint"),
    ],
)
def test_a_bad_mask_is_named(name, picture, message):
    put("images/a.jpg")
    picture.save(put(name))
    with pytest.raises(InputError, match=message):
        only()


def test_equal_names_keep_their_own_masks():
    for folder, mask in (("x", MASK), ("y", ~MASK)):
        put(f"images/{folder}/a.jpg")
        put(f"masks/{folder}/a.png", encode_mask(mask))
    assert [sample.mask()[0, 0] for sample in open_dataset(ROOT)] == [False, True]
    Image.fromarray(IMAGE).save(put("images/x/a.bmp"))
    assert "fits both" in open_dataset(ROOT).problems[0].message


def coco(*annotations, categories=("cervix",), name="a.jpg"):
    content = {
        "images": [{"id": 1, "file_name": name, "width": 320, "height": 240}],
        "annotations": [{"id": n, "image_id": 1, "category_id": 0, **a} for n, a in enumerate(annotations)],
        "categories": [{"id": n, "name": category} for n, category in enumerate(categories)],
    }
    return put("annotations.json", json.dumps(content))


def labelme(*shapes):
    content = {"shapes": shapes, "imagePath": "..\\images\\a.jpg", "imageWidth": 320, "imageHeight": 240}
    return put("annotations/a.json", "\ufeff" + json.dumps(content, indent=1).replace("\n", "\r\n"))


def plain_runs():
    edges = np.flatnonzero(np.diff(MASK.ravel("F"))) + 1
    return {"size": [240, 320], "counts": np.diff([0, *edges, MASK.size]).tolist()}


PACKED = {"size": [240, 320], "counts": coco_masks.encode(np.asfortranarray(MASK.view(np.uint8)))["counts"].decode()}
POLYGON = [(RING + 0.5).ravel().tolist()]
XYWH = [BOX[0], BOX[1], BOX[2] - BOX[0], BOX[3] - BOX[1]]


@pytest.mark.parametrize("segmentation", [POLYGON, PACKED, plain_runs()])
def test_coco_masks_match_its_own_library(segmentation):
    put("images/a.jpg")
    theirs = COCO(coco({"segmentation": segmentation, "bbox": XYWH}, name="C:\\export\\A.JPG"))
    assert np.array_equal(only().mask(), theirs.annToMask(theirs.anns[0]))
    assert dice(only().mask(), MASK) >= 0.99


def yolo(points, number=0):
    return f"{number} " + " ".join(map(str, (np.reshape(points, (-1, 2)) / (320, 240)).ravel())) + "\r\n\r\n"


@pytest.mark.parametrize(
    "write",
    [lambda: labelme({"label": "cervix", "points": RING.tolist()}), lambda: put("labels/a.txt", yolo(POLYGON))],
)
def test_polygons(write):
    put("images/a.jpg")
    write()
    assert dice(only().mask(), MASK) >= 0.99


@pytest.mark.parametrize(
    "write",
    [
        lambda: coco({"bbox": XYWH, "segmentation": []}),
        lambda: labelme({"label": "cervix", "shape_type": "rectangle", "points": [BOX[2:], BOX[:2]]}),
        lambda: put("labels/a.txt", yolo([(BOX[0] + BOX[2]) / 2, (BOX[1] + BOX[3]) / 2, *XYWH[2:]])),
    ],
)
def test_boxes(write):
    put("images/a.jpg")
    write()
    assert only().mask() is None and only().box() == pytest.approx(BOX)


@pytest.mark.parametrize(
    "write",
    [
        lambda: coco(
            {"segmentation": POLYGON}, {"category_id": 1, "bbox": [0, 0, 9, 9]}, categories=("Cervix", "swab")
        ),
        lambda: labelme({"label": "Cervix", "points": RING.tolist()}, {"label": "swab", "points": [[0, 0]]}),
        lambda: (put("data.yaml", "names: [swab, Cervix]"), put("labels/a.txt", yolo(POLYGON, 1) + "0 .1 .1 .1 .1")),
    ],
)
def test_named_classes_are_never_guessed(write):
    put("images/a.jpg")
    write()
    with pytest.raises(InputError, match="several classes: Cervix, swab"):
        only()
    assert dice(only(["cervix"]).mask(), MASK) >= 0.99


@pytest.mark.parametrize(("orientation", "turns"), [(6, -1), (8, 1)])
def test_labels_follow_exif_rotation(orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(IMAGE).save(put("images/a.jpg"), exif=exif)
    expected = np.rot90(MASK, turns)
    for drawn_on in (MASK, expected.copy()):
        path = put("masks/a.png", encode_mask(drawn_on))
        assert np.array_equal(only().mask(), expected)
    path.unlink()
    coco({"bbox": XYWH})
    assert only().box() == box_of(expected)


def test_a_bare_folder_and_the_mobileodt_layout():
    put("Type_1/0.jpg"), put("Type_2/0.jpg")
    assert [(s.name, s.labelled) for s in open_dataset(ROOT)] == [("Type_1/0.jpg", False), ("Type_2/0.jpg", False)]


def test_splits_within_a_folder_are_never_mixed():
    for split in ("train", "val"):
        put(f"images/{split}/a.jpg"), put(f"labels/{split}/a.txt", yolo(POLYGON))
    assert [(d.split, len(d), d.samples[0].labelled) for d in open_datasets([ROOT])] == [
        ("train", 1, True),
        ("val", 1, True),
    ]
    assert open_dataset(ROOT / "images/val").samples[0].labelled


@pytest.mark.parametrize(
    "text",
    [
        "file,case,phase\nimages/a.jpg,P 1,acetic\n",
        "\ufeffFile;Case;Phase\r\n;;\r\nimages\\A.JPG; p 1 ;Acetic\r\n\r\n",
        "Clinic export, May\n\nphase\tnotes\tPatient ID\tfilename\racetic\t\tP 1\ta.jpg",
        'sep=;\n"file";"case";"phase";\n"./images/a.jpg";"P 1";"acetic";\n',
    ],
)
def test_metadata_as_spreadsheets_save_it(text):
    put("images/a.jpg"), put("Metadata.CSV", text)
    assert (only().case, only().phase) == ("p 1", "acetic")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("file,cse\na.jpg,1", "did you mean 'case'"),
        ("name,case\na.jpg,1", "no header row"),
        ("file,case\nb.jpg,1", "names '.*b.jpg'"),
        ("file,case\na.jpg,1\na.jpg,2", "two different rows"),
        ("file,source\na.jpg,model labeled", "did you mean 'model-labelled'"),
        ("file,case\na.jpg,1".encode("utf-16"), "UTF-8"),
    ],
)
def test_unclear_metadata_is_refused(content, message):
    put("images/a.jpg"), put("metadata.csv", content)
    with pytest.raises(InputError, match=message):
        only()


def _reads_or_refuses():
    try:
        sample = only()
    except InputError as error:
        assert "set" in str(error)
    else:
        assert sample.mask() is None or sample.mask().shape == (240, 320)


NUMBERS = st.lists(st.floats() | st.integers(-50, 400), max_size=8)
RUNS = st.fixed_dictionaries(
    {"size": st.just([240, 320]), "counts": st.text("01:<@Pabno", max_size=9) | st.lists(st.integers(-1, 10**6))}
)


@given(st.fixed_dictionaries({}, optional={"bbox": NUMBERS, "segmentation": st.lists(NUMBERS, max_size=2) | RUNS}))
def test_any_coco_annotation_is_read_or_refused(annotation):
    put("images/a.jpg"), coco(annotation)
    _reads_or_refuses()


@given(st.text("0123456789 .-e\nnaif,", max_size=40))
def test_any_yolo_label_is_read_or_refused(text):
    put("images/a.jpg"), put("labels/a.txt", text)
    _reads_or_refuses()


@given(st.lists(st.sampled_from(["file", "case", "a.jpg", ",", ";", "\n", '"', "\r", " ", "\0", "é"]), max_size=14))
def test_any_metadata_is_read_or_refused(pieces):
    put("images/a.jpg"), put("metadata.csv", "".join(pieces))
    _reads_or_refuses()


@pytest.mark.parametrize(
    ("name", "images", "masks", "boxes"),
    [("iarc/test", 35, 35, 0), ("mobileodt/test", 153, 0, 153), ("iarc-phases/train", 688, 0, 0)],
)
def test_the_public_collections(data, name, images, masks, boxes):
    dataset = open_dataset(data / name)
    dataset.verify()
    assert (len(dataset), sum(bool(s.mask_from) for s in dataset), sum(bool(s.box_from) for s in dataset)) == (
        images,
        masks,
        boxes,
    )
