"""One XML file an image: Pascal VOC's boxes, and the XML form of LabelMe, which CVAT exports."""

import os
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from edgecervix.core.errors import InputError
from edgecervix.core.types import Mask, Size
from edgecervix.data.readers.labelme import image_of
from edgecervix.data.readers.labels import Reading
from edgecervix.data.readers.mask_files import read_mask
from edgecervix.data.readers.shapes import BOX, PIXELS, POLYGON, Drawing, Shape, size_or_none
from edgecervix.data.readers.xml_files import number
from edgecervix.imaging.images import Header


def is_voc(content: Any) -> bool:
    return isinstance(content, Element) and content.tag == "annotation"


def read_voc(path: Path, content: Element, reading: Reading) -> None:
    objects = [drawn for drawn in content.iterfind("object") if _text(drawn, "deleted") != "1"]
    shapes = [_shape(drawn, path, reading) for drawn in objects]
    width = _text(content, "size/width") or _text(content, "imagesize/ncols") or "0"
    height = _text(content, "size/height") or _text(content, "imagesize/nrows") or "0"
    image = image_of(path, _text(content, "filename"), reading)
    reading.drawings.append(Drawing(image, path, shapes, size_or_none(number(width), number(height))))


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _shape(drawn: Element, path: Path, reading: Reading) -> Shape:
    name = _text(drawn, "name")
    if mask := _text(drawn, "segm/mask"):
        return Shape(name, PIXELS, paint=partial(_painted, _mask_file(mask, path, reading)))
    # LabelMe writes <pt><x/><y/></pt>, and Roboflow <x1/><y1/>.
    if points := [number(value.text) for value in drawn.iterfind("polygon//*") if value.tag[0] in "xy"]:
        return Shape(name, BOX if _text(drawn, "type") == "bounding_box" else POLYGON, points)
    if drawn.find("bndbox") is not None:
        return Shape(name, BOX, [number(_text(drawn, f"bndbox/{edge}")) for edge in ("xmin", "ymin", "xmax", "ymax")])
    return Shape(name, "empty")


def _mask_file(name: str, path: Path, reading: Reading) -> Path:
    for folder in (path.parent, reading.root / "Masks" / path.parent.name, reading.root / "Masks"):
        for file in (folder / name, folder / "Masks" / name):
            if os.path.isfile(file):  # noqa: PTH113 (which, unlike Path's, takes any text for a name)
                reading.used.add(file)
                return file
    raise InputError(f"{path} names the mask '{name}', which is not beside it or in Masks. Export it again.")


def _painted(file: Path, size_wh: Size) -> Mask:
    return read_mask(file, (), Header(size_wh, 1))
