"""Quirks that cameras, phones and archives write are read, and missing data is still refused."""

import io
import re
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from edgecervix.core.errors import InputError
from edgecervix.data.phantom import phantom
from edgecervix.imaging.images import decode_jpeg, encode_jpeg, is_image, read_header, read_image, read_picture

BGR = phantom(1, (160, 120))[0]
PLAIN = encode_jpeg(BGR)
RESTARTS = cv2.imencode(".jpg", BGR, [cv2.IMWRITE_JPEG_RST_INTERVAL, 5])[1].tobytes()
PROGRESSIVE = cv2.imencode(".jpg", BGR, [cv2.IMWRITE_JPEG_PROGRESSIVE, 1])[1].tobytes()
HEIC = Path(__file__).with_name("written") / "turned.heic"  # BGR with orientation 6, by pillow-heif 1.8


def off(a, b):
    return np.abs(a.astype(int) - b).mean()


def read(data, name="a.jpg"):
    Path(name).write_bytes(data)
    return read_image(Path(name))


def in_header(jpeg, extra):
    return jpeg[:20] + extra + jpeg[20:]


def at_end(jpeg, extra):
    return jpeg[:-2] + extra + jpeg[-2:]


QUIRKS = {
    "bytes between segments": lambda jpeg: in_header(jpeg, b"\0\0\x17" * 9),
    "unknown JFIF version": lambda jpeg: jpeg[:11] + b"\x02" + jpeg[12:],
    "broken EXIF": lambda jpeg: in_header(jpeg, b"\xff\xe1\0\x10Exif\0\0garbage!"),
    "broken colour profile": lambda jpeg: in_header(jpeg, b"\xff\xe2\0\x14ICC_PROFILE\0\x05\x01junk"),
    "scan parameters at zero": lambda jpeg: jpeg.replace(b"\x03\x11\0\x3f\0", b"\x03\x11\0\0\0"),
    "zeros and a comment": lambda jpeg: at_end(jpeg, bytes(608) + b"\xff\xfe\0\x05cam"),
    "another filler": lambda jpeg: at_end(jpeg, b"\x55" * 300),
    "a few odd bytes": lambda jpeg: at_end(jpeg, b"spare!"),
    "no end marker": lambda jpeg: jpeg[:-2],
    "a trailer": lambda jpeg: in_header(jpeg, bytes(2)) + b"ftypmp42" + PLAIN,
    "bytes before restarts": lambda jpeg: re.sub(rb"(?=\xff[\xd0-\xd7])", b"\x01\x02\x03", jpeg),
}


@pytest.mark.parametrize("jpeg", [PLAIN, RESTARTS], ids=["plain", "restarts"])
@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_quirk_changes_no_pixel_and_hides_no_gap(quirk, jpeg):
    assert np.array_equal(read(QUIRKS[quirk](jpeg)), decode_jpeg(jpeg).pixels)
    middle = len(jpeg) * 2 // 3
    gaps = [jpeg[:middle] + jpeg[middle + 700 :], jpeg[:-60] + jpeg[-2:], jpeg[:middle] + bytes(9000) + jpeg[-2:]]
    for damaged in gaps:
        with pytest.raises(InputError, match="damaged or cut off"):
            read(QUIRKS[quirk](damaged))


def test_a_progressive_jpeg_needs_all_its_scans():
    padded = in_header(PROGRESSIVE, bytes(2))
    assert np.array_equal(read(padded), read(PROGRESSIVE))
    with pytest.raises(InputError, match="cut off"):
        read(padded[: padded.rindex(b"\xff\xda")])


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("pixels", [BGR, BGR[..., 2:]], ids=["colour", "grey"])
def test_fewer_bits_in_a_sixteen_bit_file(name, bits, pixels):
    cv2.imwrite(name, (pixels * ((2**bits - 1) / 255)).round().astype(np.uint16))
    assert off(read_image(Path(name)), pixels) < 1


def test_a_dark_sixteen_bit_picture_stays_dark():
    cv2.imwrite("a.png", (BGR // 8).astype(np.uint16) * 257)
    assert np.array_equal(read_image(Path("a.png")), BGR // 8)


@pytest.mark.parametrize("name", ["a.HEIC", "misnamed.jpg"])
def test_heic_is_turned_once(name):
    assert off(read(HEIC.read_bytes(), name), np.rot90(BGR, -1)) < 4
    assert read_header(Path(name)).size_wh == (120, 160)
    with pytest.raises(InputError, match=f"{name} is damaged or cut off"):
        read(HEIC.read_bytes()[:-500], name)


def test_a_damaged_heic_header_does_not_end_the_process():
    with pytest.raises(InputError, match="damaged"):
        read(HEIC.read_bytes().replace(b"Exif", b"E\xffif", 1))


def dicom(pixels, colours="RGB", bits=8, jpeg=None):
    file = Dataset()
    file.SOPClassUID = uid.VLPhotographicImageStorage
    file.set_pixel_data(pixels, colours, bits)
    if jpeg:
        file.file_meta.TransferSyntaxUID, file.PixelData = uid.JPEGBaseline8Bit, encapsulate([jpeg])
        file.PhotometricInterpretation = "YBR_FULL_422"
    file.save_as(out := io.BytesIO(), enforce_file_format=True)
    return out.getvalue()


RGB = BGR[..., ::-1].copy()
YBR = np.asarray(Image.fromarray(RGB).convert("YCbCr"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (dicom(RGB), BGR),
        (dicom(YBR, "YBR_FULL"), BGR),
        (dicom(RGB.astype(np.uint16) * 16, bits=12), BGR),
        (dicom(255 - BGR[..., 0], "MONOCHROME1"), BGR[..., :1]),
        (dicom(RGB, jpeg=PLAIN), decode_jpeg(PLAIN).pixels),
    ],
    ids=["rgb", "ybr", "12 bits", "inverted grey", "jpeg"],
)
def test_dicom_photographs(content, expected):
    assert off(read(content, "IM0001"), expected) < 1.5
    assert is_image(Path("IM0001")) and read_picture(Path("IM0001"), (20, 15)).size_wh == (160, 120)
    with pytest.raises(InputError, match="cut off"):
        read(content[:-900], "a.dcm")


def test_a_dicom_film_is_no_picture():
    with pytest.raises(InputError, match="holds 2 frames"):
        read(dicom(np.stack([RGB, RGB])), "a.dcm")


@pytest.mark.parametrize(
    ("module", "content"), [("pi_heif", HEIC.read_bytes()), ("pydicom", dicom(RGB))], ids=["heic", "dicom"]
)
def test_a_missing_library_names_its_extra(monkeypatch, module, content):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=r"(?s)a.jpg is (HEIC|DICOM).*\[pictures\]"):
        read(content)


def test_a_pngs_exif_may_follow_its_pixels():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(RGB).save(out := io.BytesIO(), "PNG", exif=exif)
    png = out.getvalue()
    start, end = png.index(b"eXIf") - 4, png.index(b"IDAT") - 4
    assert np.array_equal(read(png[:start] + png[end:-12] + png[start:end] + png[-12:]), np.rot90(BGR, -1))


def test_a_huge_png_is_reduced_and_keeps_its_detail_at_hand():
    Image.new("L", (4800, 3600), 90).save("a.png", compress_level=1)
    picture = read_picture(Path("a.png"), (500, 400))
    assert (picture.pixels.shape, picture.size_wh) == ((450, 600, 3), (4800, 3600))
    assert picture.finer((1000, 800)).shape == (900, 1200, 3)


def test_unknown_sampling_factors_are_a_clear_error():
    with pytest.raises(ValueError, match="sampl"):
        decode_jpeg(PLAIN.replace(b"\x03\x01\x22\0", b"\x03\x01\x42\0"))
