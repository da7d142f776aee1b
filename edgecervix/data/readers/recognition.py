"""Hands each label file to its reader. One that no reader knows is a problem, never passed over."""

import re
from pathlib import Path

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_bytes, read_json
from edgecervix.data.dataset import Problem
from edgecervix.data.naming import is_brush_export, is_extra, is_mask_file, split_named
from edgecervix.data.readers import coco, cvat, label_studio, labelme, voc
from edgecervix.data.readers.classes import Classes
from edgecervix.data.readers.exams import Exams
from edgecervix.data.readers.labels import Reading, add_drawings
from edgecervix.data.readers.mask_classes import LEGENDS
from edgecervix.data.readers.mask_files import add_masks, pair_masks
from edgecervix.data.readers.shapes import BOX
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
_GEOMETRY = (
    rb"(bbox\w*|bndbox|bounding_?box\w*|coordinates|encodedpixels|geometry|maskpath|points|polygons?|regions"
    rb"|region_shape_attributes|rle|segmentation|vertices|x_?min)"
)
_TELLTALES = {
    **dict.fromkeys((".json", ".jsonl", ".ndjson", ".geojson"), re.compile(rb'"%b"\s*:' % _GEOMETRY, re.IGNORECASE)),
    ".xml": re.compile(rb"<(%b|box|vertex|tracklets)\b" % _GEOMETRY, re.IGNORECASE),
    # A column's name, or Label Studio's JSON within a cell.
    **dict.fromkeys((".csv", ".tsv"), re.compile(rb'\A[^\n\r]*\b%b\b|""original_width""' % _GEOMETRY, re.IGNORECASE)),
    # An image's name, and then a box.
    ".txt": re.compile(rb"\.(jpe?g|png)\s+(\d+\s+)?(-?[\d.]+[, ]+){3}-?[\d.]+", re.IGNORECASE),
}
_BINARY_LABELS = {".npy", ".npz", ".nii", ".gz", ".nrrd", ".mha", ".mat", ".roi", ".h5", ".psd", ".xcf", ".svg", ".pgm"}
_OTHER_PICTURES = {".avif", ".gif", ".jp2", ".jxl", ".ppm", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raw"}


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
    _tell_of_unread([file for file in files if file not in reading.used], reading)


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


def _tell_of_unread(files: list[Path], reading: Reading) -> None:
    stems = {image.stem for image in reading.images}
    unread = [file for file in files if _looks_like_labels(file, reading.root, stems)]
    for file in unread:
        fault = f"{file} seems to hold labels, in a format that is not read."
        if len(reading.labels) < len(reading.images):
            reading.problems.append(Problem(f"{fault} Export them as COCO or as masks, or move the file away.", file))
        elif file == unread[0]:
            reading.notes.append(f"{fault} Every image has a label from another file.")
    if others := [file for file in files if file.suffix.lower() in _OTHER_PICTURES]:
        reading.notes.append(f"{len(others)} pictures, such as {others[0]}, are left out. Convert them to JPEG or PNG.")
    if not reading.labels and (archives := [file for file in files if file.suffix.lower() == ".zip"]):
        reading.notes.append(f"{archives[0]} is not looked into. If it holds the labels, unzip it.")


def _looks_like_labels(file: Path, root: Path, stems: set[str]) -> bool:
    suffix, stem = file.suffix.lower(), file.name.partition(".")[0]
    belongs = stem in stems or stem.removeprefix("gt_") in stems or file.stem in stems
    if suffix == ".tfrecord" or is_brush_export(file):
        return True
    if suffix in _BINARY_LABELS:
        return belongs or is_mask_file(file, root)
    if suffix == ".txt" and belongs:
        return True
    if suffix not in _TELLTALES:
        return False
    try:
        return bool(_TELLTALES[suffix].search(read_bytes(file)))
    except InputError:
        return False
