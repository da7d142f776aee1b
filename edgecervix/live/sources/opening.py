"""Opens each kind of source."""

from itertools import count
from pathlib import Path

from edgecervix.core.progress import Progress
from edgecervix.core.types import Size
from edgecervix.data.synthetic.clips import FPS, phantom_clip
from edgecervix.imaging.frames import Frame
from edgecervix.imaging.images import encode_jpeg
from edgecervix.imaging.read_ahead import read_ahead
from edgecervix.imaging.video import video_frames
from edgecervix.live.sources.addresses import public_name
from edgecervix.live.sources.camera import Camera
from edgecervix.live.sources.network import NetworkCamera
from edgecervix.live.sources.playback import Playback
from edgecervix.live.sources.settings import CameraSettings
from edgecervix.live.sources.usb import UsbCamera


def open_camera(config: CameraSettings, say: Progress, *, wait_at_start: bool) -> Camera:
    name = config.camera or ""
    device = NetworkCamera(config) if "://" in name else UsbCamera(config, say)
    return Camera(public_name(name), device.frames, say, wait_at_start=wait_at_start)


def open_file(path: Path, *, paced: bool, only_for_wh: Size | None = None) -> Playback:
    """With `only_for_wh`, the file is neither shown nor saved, and is read ahead for a network of that size."""
    frames = video_frames(path)
    return Playback("video", read_ahead(frames, only_for_wh) if only_for_wh else frames, paced=paced)


def open_video(path: Path, rotation: int, *, paced: bool) -> Playback:
    return Playback("video", video_frames(path, rotation), paced=paced)


def skim_video(path: Path, rotation: int, network_wh: Size) -> Playback:
    """For a file that is neither shown nor saved: of each frame, only what the network needs is kept."""
    return Playback("video", read_ahead(video_frames(path, rotation), network_wh), paced=False)


def open_demo(rotation: int = 0, *, paced: bool) -> Playback:
    clip = phantom_clip()
    frames = (Frame(encode_jpeg(clip.frame(number)), rotation, number / FPS) for number in count())
    return Playback("demo", frames, paced=paced)
