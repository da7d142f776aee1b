import struct
import sys
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from edgecervix.core.errors import InputError
from edgecervix.data.synthetic.clips import phantom_clip
from edgecervix.imaging.frames import Frame
from edgecervix.imaging.images import encode_jpeg
from edgecervix.imaging.video import video_frames
from tests.support.videos import write_video

CLIP = phantom_clip(0, (160, 120))
IMAGES = [CLIP.frame(number) for number in range(30)]
MJPEG = {"codec": "mjpeg", "pix_fmt": "yuvj420p"}
CONTAINERS = {
    "a.mp4": {"movflags": "faststart"},
    "fragments.mp4": {"movflags": "empty_moov", "frag_duration": "500000"},
    "a.mov": MJPEG | {"movflags": "faststart"},
    "a.mkv": {},
    "a.webm": {"codec": "libvpx"},
    "a.avi": {"codec": "mpeg4"},
    "jpeg.avi": MJPEG,
    "a.ts": {},
    "a.flv": {},
    "a.wmv": {"codec": "wmv2"},
    "a.mjpeg": MJPEG,
    "a.ogv": {"codec": "libvpx"},
}


def shown(path):
    return [frame.picture().pixels for frame in video_frames(Path(path))]


def near(image, other, levels=5):
    return image.shape == other.shape and cv2.absdiff(image, np.ascontiguousarray(other)).mean() < levels


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ((0, 1, -1, 0), lambda image: np.rot90(image, -1)),
        ((-1, 0, 0, -1), lambda image: np.rot90(image, 2)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda image: image.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda image: np.rot90(image, 2).swapaxes(0, 1)),
        ((2, 0, 0, 1), lambda image: cv2.resize(image, (320, 120))),
    ],
)
@pytest.mark.parametrize("coding", [{}, MJPEG])
def test_the_whole_display_matrix_is_followed(matrix, expected, coding):
    path = write_video("a.mov", IMAGES[:2], **coding)
    data, (a, b, c, d) = bytearray(path.read_bytes()), (value << 16 for value in matrix)
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(data)
    for frame, image in zip(video_frames(path), IMAGES[:2], strict=True):
        wanted, reduced = np.ascontiguousarray(expected(image)), frame.reduced((32, 32))
        assert near(frame.picture().pixels, wanted) and reduced.size_wh == wanted.shape[1::-1]
        assert near(reduced.pixels, cv2.resize(wanted, reduced.pixels.shape[1::-1], interpolation=cv2.INTER_AREA), 7)
        assert near(reduced.finer((200, 200)), wanted)
        assert near(cv2.imdecode(np.frombuffer(frame.jpeg, np.uint8), cv2.IMREAD_COLOR), wanted)


def test_a_slanted_video_is_refused():
    path = write_video("a.mp4", IMAGES[:2], prepare=lambda stream: stream.set_display_rotation(-30))
    with pytest.raises(InputError, match=r"a.mp4 .* 30°"):
        shown(path)


def test_a_recording_whose_turn_is_only_in_each_pictures_exif_plays_upright():
    Path("a.mjpeg").write_bytes(b"".join(Frame(encode_jpeg(image), 90).jpeg for image in IMAGES[:3]))
    assert [near(each, np.rot90(IMAGES[1], -1), 6) for each in shown("a.mjpeg")] == [True] * 3


def anamorphic(stream):
    stream.codec_context.sample_aspect_ratio = Fraction(4, 3)


def test_joined_files_keep_each_ones_size_and_pixel_aspect_and_their_time_goes_on():
    narrow = [cv2.resize(image, (120, 120)) for image in IMAGES[:10]]
    parts = write_video("1.ts", narrow, prepare=anamorphic), write_video("2.ts", [np.rot90(IMAGES[0]).copy()] * 10)
    Path("a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    frames = list(video_frames(Path("a.ts")))
    assert [frame.picture().size_wh for frame in frames] == [(160, 120)] * 10 + [(120, 160)] * 10
    assert [frame.seconds for frame in frames] == pytest.approx([number / 10 for number in range(20)])


def test_an_interlaced_video_shows_one_field_in_that_fields_colours():
    """A pink square moves between the fields, over green."""
    fields = np.full((2, 96, 128, 3), (60, 160, 40), np.uint8)
    fields[0, 32:64, 16:48] = fields[1, 32:64, 80:112] = (150, 140, 230)
    top, bottom = (cv2.cvtColor(field[::2].copy(), cv2.COLOR_BGR2YUV_I420).ravel() for field in fields)
    luma, rows = 48 * 128, lambda a, b, width: np.stack([a.reshape(-1, width), b.reshape(-1, width)], 1).ravel()
    woven = np.concatenate([rows(top[:luma], bottom[:luma], 128), rows(top[luma:], bottom[luma:], 64)])

    def interlaced(stream):
        stream.codec_context.options = {"x264-params": "interlaced=1:tff=1", "crf": "5"}

    path = write_video("a.mp4", [av.VideoFrame.from_ndarray(woven.reshape(-1, 128), "yuv420p")], prepare=interlaced)
    (frame,) = video_frames(path)
    for pixels in frame.picture().pixels, cv2.resize(frame.reduced((32, 24)).pixels, (128, 96)):
        assert np.abs(pixels[40:56, 24:40].astype(int) - (150, 140, 230)).max() < 8
        assert np.abs(pixels[40:56, 88:104].astype(int) - (60, 160, 40)).max() < 8


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_whole_file_is_read_and_a_cut_off_one_is_refused_in_any_container(name):
    path = write_video(name, IMAGES, **CONTAINERS[name])
    whole = path.read_bytes()
    assert len(images := shown(path)) == 30 and near(images[-1], IMAGES[-1], 12)
    cuts = [whole[: int(share * len(whole)) | 1] for share in (0.55, 0.71, 0.86)]
    for data in *cuts, cuts[0].ljust(len(whole), b"\0"):  # a download may reserve the whole length
        path.write_bytes(data)
        with pytest.raises(InputError, match=f"{name} is (cut off|not a whole video)"):
            list(video_frames(path))


def test_a_recording_that_was_never_closed_plays_up_to_its_last_whole_frame():
    whole = write_video("a.mkv", IMAGES, **MJPEG, live="1", cluster_time_limit="0").read_bytes()
    for length in range(len(whole) // 2, len(whole) - 500, 1499):
        for tail in b"", bytes(5000):  # a power cut may leave blocks that were never filled
            Path("a.mkv").write_bytes(whole[:length] + tail)
            assert sum(map(bool, video_frames(Path("a.mkv")))) == whole[:length].count(b"\xff\xd9")


def test_sound_that_outlasts_the_picture_is_no_cut():
    with av.open("a.mkv", "w") as container:
        video, sound = container.add_stream("mpeg4", rate=10, width=160, height=120), container.add_stream("mp2", 32000)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 2 * 96000), np.int16), "s16", "stereo")
        silence.sample_rate, silence.pts = 32000, 0
        container.mux(video.encode(av.VideoFrame.from_ndarray(IMAGES[0], "bgr24")) + video.encode(None))
        container.mux(sound.encode(silence) + sound.encode(None))
    assert len(shown("a.mkv")) == 1


def test_a_video_trimmed_by_its_edit_list_is_no_cut():
    path = write_video("a.mp4", IMAGES, "mpeg4")
    data = bytearray(path.read_bytes())
    at = data.index(b"elst") + 12
    struct.pack_into(">I", data, at, struct.unpack_from(">I", data, at)[0] // 6)
    path.write_bytes(data)
    assert len(shown(path)) == 5


@pytest.mark.parametrize("name", ["a.h264", "a.avi", "a.ts", "a.mp4"])
def test_reordered_frames_get_their_own_times_even_where_the_file_has_none(name):
    def reordering(stream):
        stream.codec_context.options = {"preset": "ultrafast", "bf": "2"}

    seconds = [frame.seconds for frame in video_frames(write_video(name, IMAGES[:8], prepare=reordering))]
    assert seconds == pytest.approx([number / 10 for number in range(8)], abs=1e-3)


def test_without_pyav_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match="pip install av"):
        shown("a.mp4")
