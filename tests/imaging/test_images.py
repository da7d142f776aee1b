import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from edgecervix.core.errors import InputError
from edgecervix.data.phantom import phantom
from edgecervix.imaging.images import decode_jpeg, encode_jpeg, read_header, read_image, read_picture
from edgecervix.imaging.png import encode_mask

BGR = phantom(1, (160, 120))[0]
RGB = Image.fromarray(BGR[..., ::-1])
GREY = np.asarray(RGB.convert("L"))


def off(a, b):
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.JPG", "RGB"),
        ("a.jpg", "CMYK"),
        ("a.png", "RGBA"),
        ("a.webp", "RGB"),
        ("a.tif", "RGB"),
        ("a.tif", "CMYK"),
        ("a.BMP", "RGB"),
        ("子宮頸 ü.png", "RGB"),
    ],
)
def test_forms_of_a_colour_picture(name, mode):
    RGB.convert(mode).save(name, quality=95) if "tif" not in name else RGB.convert(mode).save(name)
    assert off(read_image(Path(name)), BGR) < 4


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("pixels", [GREY, GREY.astype(np.uint16) * 257, BGR.astype(np.uint16) * 257])
def test_grey_and_sixteen_bits(name, pixels):
    cv2.imwrite(name, pixels)
    assert off(read_image(Path(name)), BGR if pixels.ndim == 3 else GREY[..., None]) < 1


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_matches_pillows(name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    RGB.save(name, exif=exif)
    with Image.open(io.BytesIO(Path(name).read_bytes())) as stored:
        expected = np.asarray(ImageOps.exif_transpose(stored).convert("RGB"))[..., ::-1]
    assert off(read_image(Path(name)), expected) < 1
    assert read_header(Path(name)).size_wh == expected.shape[1::-1]


def test_a_reduced_decode_keeps_the_full_size():
    Path("a.jpg").write_bytes(encode_jpeg(cv2.resize(BGR, (1920, 1080))))
    picture = read_picture(Path("a.jpg"), (256, 256))
    assert (picture.pixels.shape, picture.size_wh) == ((270, 480, 3), (1920, 1080))


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif", "a.bmp"])
@pytest.mark.parametrize("share", [0, 0.01, 0.6])
def test_a_cut_off_file_is_no_picture(name, share):
    RGB.save(name)
    data = Path(name).read_bytes()
    Path(name).write_bytes(data[: int(share * len(data))])
    with pytest.raises(InputError, match=name):
        read_image(Path(name))


def test_a_jpeg_with_a_hole_is_damaged_but_one_with_padding_is_not():
    jpeg = encode_jpeg(BGR)
    with pytest.raises(ValueError, match="Corrupt"):
        decode_jpeg(jpeg[:1500] + jpeg[2500:])
    assert off(decode_jpeg(jpeg[:-2] + bytes(6) + jpeg[-2:]).pixels, BGR) < 5


@pytest.mark.parametrize("side", [11_500, 20_000])
def test_too_many_pixels(side):
    Image.new("1", (side, side)).save("a.png")
    with pytest.raises(InputError, match="120 megapixels"):
        read_image(Path("a.png"))


def test_masks_are_written_as_0_and_255_for_any_reader():
    Path("m.png").write_bytes(encode_mask(GREY > 128))
    assert np.array_equal(np.asarray(Image.open("m.png")), (GREY > 128) * 255)
    assert np.array_equal(cv2.imread("m.png", cv2.IMREAD_UNCHANGED), (GREY > 128) * 255)


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "BMP", "TIFF"]), st.integers(0, 400), st.binary(min_size=1, max_size=6))
def test_any_damage_ends_in_a_picture_or_a_clear_error(kind, at, junk):
    RGB.save(out := io.BytesIO(), kind)
    data = out.getvalue()
    Path("a.img").write_bytes(data[:at] + junk + data[at + len(junk) :])
    try:
        assert read_image(Path("a.img")).shape[2] == 3
    except InputError as error:
        assert "a.img" in str(error)
