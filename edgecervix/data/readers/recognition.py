"""Hands each label file to its reader."""

from pathlib import Path

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_json
from edgecervix.data.naming import is_brush_export, is_extra, is_mask_file, split_named
from edgecervix.data.readers import coco, cvat, label_studio, labelme, voc
from edgecervix.data.readers.classes import Classes
from edgecervix.data.readers.exams import Exams
from edgecervix.data.readers.labels import Reading, add_drawings
from edgecervix.data.readers.mask_classes import LEGENDS
from edgecervix.data.readers.mask_files import add_masks, pair_masks
from edgecervix.data.readers.shapes import BOX
from edgecervix.data.readers.unread import tell_of_unread
from edgecervix.data.readers.xml_files import NumberError, read_xml
from edgecervix.data.readers.yolo import read_yolo
from edgecervix.formats.captures import mask_path
from edgecervix.imaging.images import is_image

DOCUMENTS = {".json": read_json, ".xml": read_xml}
_READERS = (
    ("COCO", coco.is_coco, coco.read_coco),
    ("LabelMe", labelme.is_labelme, labelme.read_labelme),
    ("Label Studio", label_studio.is_label_studio, label_studio.read_label_studio),
    ("CVAT", cvat.is_cvat, cvat.read_cvat),
    ("Datumaro", cvat.is_datumaro, cvat.read_datumaro),
    ("Pascal VOC", voc.is_voc, voc.read_voc),
)
_NOT_LABELS = {"classes.txt", "labels.txt", "readme.txt", "license.txt", *LEGENDS}


def read_labels(reading: Reading, exams: Exams, classes: Classes) -> None:
    files = [file for file in reading.files if not (reading.is_excluded(file) or is_extra(file, reading.root))]
    present, files = set(files), [file for file in files if not exams.owns(file)]
    _read_documents(files, reading)
    stems = {image.with_suffix("") for image in reading.images}
    if texts := [file for file in files if _is_yolo(file, reading.root, stems)]:
        reading.layouts.append("YOLO")
        reading.used.update(texts)
        read_yolo(texts, reading)

    labels = (file for file in files if is_mask_file(file, reading.root) and file not in reading.used)
    masks = [file for file in labels if (is_image(file) or file.suffix.lower() == ".gif") and not is_brush_export(file)]
    drawn = {image: [mask_path(image)] for image in exams.records if mask_path(image) in present}
    drawn |= pair_masks(masks, reading)
    reading.used.update(masks)
    if drawn:
        reading.layouts.insert(0, "masks")
        add_masks(drawn, exams.records, reading, classes)
    # Pascal VOC has boxes beside its masks, and the masks say more.
    reading.drawings = [
        drawing
        for drawing in reading.drawings
        if drawing.image not in drawn or drawing.file.suffix != ".xml" or any(s.kind != BOX for s in drawing.shapes)
    ]
    add_drawings(reading, classes)
    tell_of_unread([file for file in files if file not in reading.used], reading)


def _read_documents(files: list[Path], reading: Reading) -> None:
    has_instances = any(file.name.startswith("instances_") and file.suffix == ".json" for file in files)
    for file in files:
        if has_instances and file.suffix == ".json" and file.name.startswith(coco.OTHER_TASKS):
            reading.used.add(file)
        elif parse := DOCUMENTS.get(file.suffix.lower()):
            reading.used.add(file)
            with reading.blaming(file):
                if not _read_document(file, parse(file), reading):
                    reading.used.remove(file)


def _read_document(file: Path, content: object, reading: Reading) -> bool:
    for layout, knows, read in _READERS:
        if knows(content):
            reading.layouts.append(layout)
            try:
                read(file, content, reading)  # type: ignore[arg-type]
            except NumberError as error:
                raise InputError(f"{file} cannot be used: {error}. Export it again.") from error
            return True
    return False


def _is_yolo(file: Path, root: Path, stems: set[Path]) -> bool:
    if file.suffix.lower() != ".txt" or file.name.lower() in _NOT_LABELS:
        return False
    if file.with_suffix("") in stems:
        return True
    lists_images = split_named(file.stem) or file.stem.lower() in ("trainval", "default")
    return not lists_images and (is_mask_file(file, root) or file.parent.name.startswith("obj_"))
