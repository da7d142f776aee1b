"""Pictures with a model's outlines, written for CVAT, Label Studio or LabelMe to correct."""

import json
import threading
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import cv2
import numpy as np

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_bytes, read_json, write_file
from edgecervix.core.types import Array, Image, Size
from edgecervix.data.listing import folded
from edgecervix.data.naming import MASK_SUFFIX, role_of
from edgecervix.data.readers.classes import CERVIX
from edgecervix.data.readers.metadata import METADATA
from edgecervix.data.tables import format_table, read_table
from edgecervix.formats.proposals import VERTICES, Points, Tag, first_comment, is_sealed, read_tag, sealed, with_tag
from edgecervix.formats.provenance import Maker
from edgecervix.formats.stored import Record
from edgecervix.imaging.images import encode_jpeg, encode_png, open_image, read_image, size_of
from edgecervix.imaging.result import Result

COCO_FILE, IMAGES = "annotations.json", "images"
_COLUMNS = ("file", "case", "phase")
_NAMING = threading.Lock()
_TRACED_POINTS = 400
_EVENNESS = 0.02  # what a long straight side counts for, against a bend that the polygon misses


class Entry(Record):
    file: str  # within the output folder
    size_wh: Size
    case: str | None = None
    phase: str | None = None
    points: Points = ()


def write_for_labelling(
    out: Path,
    name: str,
    source: Path | Image,
    result: Result | None,
    maker: Maker | None,
    case: str | None = None,
    phase: str | None = None,
) -> Entry:
    """Write one picture into `out/images`, upright and as a JPEG or PNG, which every tool shows alike.

    `name` is its path among the inputs. Raises InputError rather than replace any other picture.
    """
    data, suffix, size_wh = _portable(source)
    points = polygon(result.resized(size_wh)) if result and result.found else ()
    tag = Tag(name=name, case=case, phase=phase, model=maker if result else None, points=points)
    with _NAMING:
        target = _target(out, name, suffix)
        write_file(target, with_tag(data, tag), durable=False)
    return Entry(file=f"{IMAGES}/{target.name}", size_wh=size_wh, case=case, phase=phase, points=points)


def write_labels(out: Path, entries: Sequence[Entry], kind: Literal["coco", "labelme"]) -> None:
    """Write the outlines, and `metadata.csv`. Raises InputError rather than replace a person's corrections."""
    check_labels_replaceable(out)
    if kind == "coco":
        write_file(out / COCO_FILE, json.dumps(_coco(entries)))
    else:
        stems = Counter(folded(PurePosixPath(entry.file).stem) for entry in entries)
        for entry in entries:
            image = out / entry.file
            name = image.name if stems[folded(image.stem)] > 1 else image.stem
            write_file(image.with_name(f"{name}.json"), json.dumps(_labelme(entry), indent=2), durable=False)
    write_file(out / METADATA, format_table([_COLUMNS, *((e.file, e.case or "", e.phase or "") for e in entries)]))


def check_labels_replaceable(out: Path) -> None:
    """Raises InputError if `out` holds labels or a table that differ from what `write_labels` wrote."""
    for file in (out / COCO_FILE, *sorted((out / IMAGES).glob("[!.]*.json")), out / METADATA):
        if file.exists() and not _is_as_written(file, out):
            raise InputError(f"{file} holds somebody's work, and would be overwritten. Name another --out.")


def polygon(result: Result) -> Points:
    """The outline in few enough vertices to drag by hand, placed where it bends."""
    ring = np.vstack([result.outline, result.outline[:1]]).astype(np.float64)
    along = np.r_[0, np.hypot(*np.diff(ring, axis=0).T).cumsum()]
    steps = np.linspace(0, along[-1], _TRACED_POINTS + 1)
    ring = np.column_stack([np.interp(steps, along, values) for values in ring.T])
    kept = [0, _TRACED_POINTS // 2, _TRACED_POINTS]
    splits = [_worst(ring, *kept[:2]), _worst(ring, *kept[1:])]
    while len(kept) <= VERTICES:
        side = splits.index(max(splits))
        kept.insert(side + 1, splits[side][1])
        splits[side : side + 1] = _worst(ring, *kept[side : side + 2]), _worst(ring, *kept[side + 1 : side + 3])
    return sealed(ring[kept[:-1]], result.size_wh)


def _worst(ring: Array, start: int, end: int) -> tuple[float, int]:
    """How badly a straight side fits this part of the outline, and where."""
    if end - start < 2:
        return -1.0, start
    (across, down), offsets = ring[end] - ring[start], ring[start + 1 : end] - ring[start]
    off = np.abs(offsets @ (down, -across)) / max(np.hypot(across, down), 1e-9)
    misfit = off + _EVENNESS * np.minimum(np.hypot(*offsets.T), np.hypot(*(offsets - (across, down)).T))
    return float(misfit.max()), start + 1 + int(misfit.argmax())


def _target(out: Path, name: str, suffix: str) -> Path:
    """Label Studio keeps no folders, so theirs go into the file's name."""
    *folders, last = PurePosixPath(name.replace("\\", "/")).parts
    file = PurePosixPath(last)
    if file.suffix.lower().replace("jpeg", "jpg") != suffix or MASK_SUFFIX.search(file.stem):
        last += suffix
    target = out / IMAGES / "__".join([*(folder for folder in folders if role_of(folder) != IMAGES), last])
    while target.exists():
        if (tag := read_tag(first_comment(target))) is None:
            raise InputError(f"{target} is somebody's picture, and would be overwritten. Name another --out.")
        if tag.name == name:
            break
        target = target.with_name(f"_{target.name}")
    return target


def _portable(source: Path | Image) -> tuple[bytes, str, Size]:
    """A file's own bytes where they will do. Tools disagree on EXIF rotation, and few read HEIC, DICOM or 16 bits."""
    if not isinstance(source, Path):
        return encode_jpeg(source, 95), ".jpg", size_of(source)
    with open_image(source) as (image, header):
        kind, plain = image.format, header.orientation == 1 and image.mode in ("RGB", "L")
    data = read_bytes(source)
    if plain and data.startswith(b"\xff\xd8\xff"):
        return data, ".jpg", header.size_wh
    if plain and data.startswith(b"\x89PNG") and data[24] == 8:
        return data, ".png", header.size_wh
    if kind in ("JPEG", "MPO", "HEIF"):
        return encode_jpeg(read_image(source), 95), ".jpg", header.size_wh
    return encode_png(read_image(source)), ".png", header.size_wh


def _coco(entries: Sequence[Entry]) -> dict[str, Any]:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, entry in enumerate(entries, 1):
        width, height = entry.size_wh
        images.append({"id": number, "file_name": PurePosixPath(entry.file).name, "width": width, "height": height})
        if entry.points:
            points = np.array(entry.points, np.float32)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": 1,
                    "segmentation": [points.ravel().tolist()],
                    "bbox": [*points.min(0).tolist(), *np.ptp(points, axis=0).tolist()],
                    "area": cv2.contourArea(points),
                    "iscrowd": 0,
                }
            )
    return {
        "info": {"description": "Model-labelled outlines from edgecervix"},
        "licenses": [],
        "categories": [{"id": 1, "name": CERVIX, "supercategory": ""}],
        "images": images,
        "annotations": annotations,
    }


def _labelme(entry: Entry) -> dict[str, Any]:
    shape = {"label": CERVIX, "points": entry.points, "group_id": None, "shape_type": "polygon"}
    return {
        "version": "5.5.0",
        "flags": {},
        "shapes": [{**shape, "flags": {}}] if entry.points else [],
        "imagePath": PurePosixPath(entry.file).name,
        "imageData": None,
        "imageHeight": entry.size_wh[1],
        "imageWidth": entry.size_wh[0],
    }


def _tagged(image: Path) -> tuple[str, str] | None:
    tag = read_tag(first_comment(image))
    return (tag.case or "", tag.phase or "") if tag else None


def _is_as_written(file: Path, out: Path) -> bool:
    try:
        if file.name == METADATA:
            rows = [tuple(row.values()) for row in read_table(file, _COLUMNS)]
            typed = [row for row in rows if any(row[1:]) and row[1:] != _tagged(out / row[0])]
            return not typed and read_bytes(file) == format_table([_COLUMNS, *rows]).encode()
        content = read_json(file)
        if file.name == COCO_FILE:
            outlines = [part for note in content["annotations"] for part in note["segmentation"] or [[]]]
            ours = content["info"] == _coco([])["info"] or bool(outlines)
        else:
            outlines, ours = [shape["points"] for shape in content["shapes"]], True
        return ours and all(is_sealed(np.reshape(points, (-1, 2)).astype(float)) for points in outlines)
    except (KeyError, TypeError, ValueError):
        return False
