"""A DICOM photograph, as an ordinary picture."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image as Pillow

from edgecervix.core.errors import InputError, needs_extra

_MAGIC_AT, _MAGIC = 128, b"DICM"
HEAD_BYTES = _MAGIC_AT + len(_MAGIC)
# It warns of every header value that bends the standard; only the pixels matter here.
warnings.filterwarnings("ignore", module="pydicom")


def is_dicom(head: bytes) -> bool:
    return head[_MAGIC_AT:HEAD_BYTES] == _MAGIC


def open_dicom(path: Path, max_pixels: int) -> Pillow.Image:
    with needs_extra("pictures", f"{path} is DICOM, and reading it"):
        import pydicom
        from pydicom.encaps import get_frame
        from pydicom.pixels import apply_color_lut, get_decoder, pixel_array

    file = pydicom.dcmread(path)
    if "PixelData" not in file:
        raise InputError(f"{path} is a DICOM file that holds no picture, or is cut off. Replace or remove it.")
    if int(file.get("NumberOfFrames") or 1) > 1:
        raise InputError(f"{path} holds {file.NumberOfFrames} frames. Export them as pictures or as a video.")
    if file.get("PixelRepresentation") or file.BitsStored > 16:
        raise InputError(f"{path} holds measurements, not a photograph. Remove it.")
    if file.Rows * file.Columns > max_pixels:
        raise Pillow.DecompressionBombError
    syntax, colours = file.file_meta.TransferSyntaxUID, file.PhotometricInterpretation
    if syntax == pydicom.uid.JPEGBaseline8Bit and colours.startswith("YBR"):
        # As a JPEG, it is checked for missing data and can be decoded at a reduced size.
        return Pillow.open(io.BytesIO(get_frame(file.PixelData, 0, number_of_frames=1)), formats=["JPEG"])
    try:
        decodable = get_decoder(syntax).is_available
    except NotImplementedError:
        decodable = False
    if not decodable:
        raise InputError(f"{path} is compressed as {syntax.name}, which is not read. Export it uncompressed.")
    pixels, bits = pixel_array(file), file.BitsStored
    if colours == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, file)
        bits = 8 * pixels.itemsize
    pixels = (pixels * np.float32(255 / (2**bits - 1))).round().astype(np.uint8)
    return Pillow.fromarray(255 - pixels if colours == "MONOCHROME1" else pixels)
