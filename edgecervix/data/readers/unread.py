"""Files that no reader took. Labels among them are a problem, never passed over."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_bytes
from edgecervix.data.dataset import Problem
from edgecervix.data.naming import is_brush_export, is_mask_file
from edgecervix.data.readers.labels import Reading
from edgecervix.imaging.images import open_image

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
_FEW_COLOURS, _LOOKED_AT = 16, 3


def tell_of_unread(files: list[Path], reading: Reading) -> None:
    stems = {image.stem for image in reading.images}
    unread = [file for file in files if _looks_like_labels(file, reading.root, stems)]
    for file in unread:
        fault = f"{file} seems to hold labels, in a format that is not read."
        if len(reading.labels) < len(reading.images):
            reading.problems.append(Problem(f"{fault} Export them as COCO or as masks, or move the file away.", file))
        elif file == unread[0]:
            reading.notes.append(f"{fault} Every image has a label from another file.")
    for file in _masks_among(reading.images):
        fault = f"{file} looks like a mask, but counts as a photograph. Put masks into a folder named masks."
        reading.problems.append(Problem(fault, file))
    if others := [file for file in files if file.suffix.lower() in _OTHER_PICTURES]:
        reading.notes.append(f"Pictures such as {others[0]} are left out ({len(others)}). Convert them to JPEG or PNG.")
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


def _masks_among(images: Sequence[Path]) -> Iterator[Path]:
    """Pictures of a few flat colours that are named after photographs, in a folder or with an ending unknown here."""
    named = defaultdict(list)
    for image in images:
        named[image.stem].append(image)
    kinds = defaultdict(list)
    for image in images:
        if image.suffix.lower() in (".png", ".bmp", ".tif", ".tiff"):
            shorter = re.sub(r"[_\-. ]\D+$", "", image.stem)
            twins = (twin for stem in (image.stem, shorter) for twin in named.get(stem, ()) if twin != image)
            if twin := next(twins, None):
                kinds[image.parent, image.stem.removeprefix(twin.stem)].append((image, twin))
    for pairs in kinds.values():
        if any(_colours(image) > 1 and not _colours(twin) for image, twin in pairs[:_LOOKED_AT]):
            yield from (image for image, _ in pairs)


def _colours(picture: Path) -> int:
    """0 for many, and 1 for a bad file, which is told when it is used."""
    try:
        with open_image(picture) as (image, _):
            return len(image.convert("RGB").getcolors(_FEW_COLOURS) or ())
    except InputError:
        return 1
