"""The gate judges an engine on arrays. A reduced JPEG and a video's planes must give the network the same picture."""

import av
import cv2
import numpy as np
import pytest
import simplejpeg

from edgecervix.data.phantom import phantom
from edgecervix.imaging.frames import Frame
from edgecervix.imaging.overlap import dice
from edgecervix.imaging.sampling import shrink

IMAGE = phantom(3, (960, 544))[0]
# FFmpeg's number for each, and its shares of red and blue in luma.
SPACES = {"BT.601": (6, 0.299, 0.114), "BT.709": (1, 0.2126, 0.0722), "BT.2020": (9, 0.2627, 0.0593)}
FORMATS = "yuv420p", "yuv422p", "yuv444p", "yuv411p", "yuv420p10le", "yuv422p12le", "nv12", "yuyv422"


def yuv_frame(signal_bgr, form, space, full_range):
    """From values of 0 to 1, by the standards' own equations. FFmpeg only lays them out."""
    number, red, blue = SPACES[space]
    luma = signal_bgr @ np.float32([blue, 1 - red - blue, red])
    chroma = (signal_bgr[..., 0] - luma) / (2 - 2 * blue), (signal_bgr[..., 2] - luma) / (2 - 2 * red)
    black, luma_span, chroma_span = (0, 255, 255) if full_range else (16, 219, 224)
    frame = av.VideoFrame(*luma.shape[::-1], "yuv444p16le")
    for plane, values in zip(
        frame.planes, [black + luma_span * luma, *(128 + chroma_span * c for c in chroma)], strict=True
    ):
        np.frombuffer(plane, np.uint16).reshape(plane.height, -1)[:, : plane.width] = np.rint(256 * values)
    frame = frame.reformat(format=form)
    frame.colorspace, frame.color_range = number, 1 + full_range
    return frame


def assert_same(segmenter, frame):
    size_wh = segmenter.outliner.size_wh
    reduced, wanted = frame.reduced(size_wh), shrink(IMAGE, size_wh).astype(float)
    for pixels in reduced.pixels, frame.picture().pixels:
        error = shrink(pixels, size_wh) - wanted
        assert np.abs(error.mean(axis=(0, 1))).max() < 3 and np.abs(error).mean() < 3
    assert dice(segmenter(reduced).mask, segmenter(IMAGE).mask) > 0.985


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(
    ("form", "space"), [*((form, "BT.709") for form in FORMATS), *(("yuv420p", s) for s in SPACES)]
)
def test_a_videos_planes(segmenter, form, space, full_range):
    assert_same(segmenter, Frame(yuv_frame(IMAGE / np.float32(255), form, space, full_range)))


@pytest.mark.parametrize("form", ["yuvj420p", "yuvj422p", "rgb24", "gbrp"])
def test_formats_that_name_their_own_range(segmenter, form):
    assert_same(segmenter, Frame(av.VideoFrame.from_ndarray(IMAGE, "bgr24").reformat(format=form)))


@pytest.mark.parametrize("sampling", ["420", "422", "444"])
def test_a_reduced_jpeg(segmenter, sampling):
    assert_same(segmenter, Frame(simplejpeg.encode_jpeg(IMAGE, 90, "BGR", sampling)))


def test_a_wrong_matrix_would_be_seen(segmenter):
    mislabelled = yuv_frame(IMAGE / np.float32(255), "yuv420p", "BT.709", False)
    mislabelled.colorspace = SPACES["BT.601"][0]
    with pytest.raises(AssertionError):
        assert_same(segmenter, Frame(mislabelled))


@pytest.mark.parametrize("transfer", ["PQ", "HLG", "SDR"])
def test_hdr_and_wide_gamut_come_back_to_the_colours_that_they_were_made_from(segmenter, transfer):
    """Made as BT.2408 maps ordinary video into HDR, with white at 203 nits."""
    to_2020 = np.float32([[0.8956, 0.0880, 0.0164], [0.0114, 0.9195, 0.0691], [0.0433, 0.3293, 0.6274]])
    light = (IMAGE / np.float32(255)) ** 2.4 @ to_2020.T
    if transfer == "PQ":
        root = (light * 203 / 10_000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * root) / (1 + 2392 / 128 * root)) ** (2523 / 32)
    elif transfer == "HLG":
        light = light * 0.203 + 1e-9
        scene = light * (light @ np.float32([0.0593, 0.678, 0.2627]))[..., None] ** (-1 / 6)
        upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-6)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)
    else:
        signal = light ** (1 / 2.4)
    frame = yuv_frame(signal, "yuv420p10le", "BT.2020", False)
    frame.color_trc, frame.color_primaries = {"PQ": 16, "HLG": 18, "SDR": 14}[transfer], 9
    assert_same(segmenter, Frame(frame))


@pytest.mark.parametrize("rotation", [0, 90])
@pytest.mark.parametrize("kind", ["jpeg", "planes"])
def test_a_second_look_is_finer_and_upright(kind, rotation):
    content = simplejpeg.encode_jpeg(IMAGE, 90, "BGR") if kind == "jpeg" else av.VideoFrame.from_ndarray(IMAGE, "bgr24")
    frame = Frame(content if kind == "jpeg" else content.reformat(format="yuv420p"), rotation)
    upright = np.ascontiguousarray(np.rot90(IMAGE, -rotation // 90))
    for wanted_wh in (200, 260), (500, 500), (5000, 5000):
        finer = frame.reduced((64, 64)).finer(wanted_wh)
        size_wh = finer.shape[1::-1]
        assert (size_wh >= np.minimum(wanted_wh, upright.shape[1::-1])).all()
        assert cv2.absdiff(finer, cv2.resize(upright, size_wh, interpolation=cv2.INTER_AREA)).mean() < 3


@pytest.mark.parametrize("form", ["yuv422p", "yuv411p"])
def test_a_video_that_hides_its_interlacing_gives_one_fields_colours(form):
    woven = IMAGE.copy()
    woven[1::2] = IMAGE[1::2, :, ::-1]
    reduced = Frame(yuv_frame(woven / np.float32(255), form, "BT.601", False)).reduced((128, 128)).pixels
    assert cv2.absdiff(reduced, shrink(IMAGE, (128, 128))).mean() < 3
