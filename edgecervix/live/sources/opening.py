"""Opens each kind of source."""

from itertools import count
from pathlib import Path

from edgecervix.core.errors import InputError
from edgecervix.core.progress import Progress
from edgecervix.core.types import Size
from edgecervix.imaging.frames import Frame
from edgecervix.imaging.images import encode_jpeg
from edgecervix.imaging.read_ahead import read_ahead
from edgecervix.imaging.video import video_frames
from edgecervix.live.sources.addresses import is_plain_name, parse_address
from edgecervix.live.sources.camera import Camera, Device
from edgecervix.live.sources.network import NetworkCamera
from edgecervix.live.sources.pipe import STANDARD_INPUT, PipeCamera
from edgecervix.live.sources.playback import Playback
from edgecervix.live.sources.settings import CameraSettings
from edgecervix.live.sources.usb import UsbCamera

_USB = "usb"
# The settings that only some kinds of camera can follow, and how to name those kinds.
_ONLY_FOR = {
    **dict.fromkeys(("size", "rate", "exposure", "white_balance", "input"), ({_USB}, "USB cameras and capture cards")),
    "certificate": ({"https"}, "https cameras"),
    "transport": ({"rtsp"}, "rtsp cameras"),
}


def open_camera(settings: CameraSettings, say: Progress, *, wait_at_start: bool) -> Camera:
    """Call it on the main thread, where macOS can ask the user for the camera."""
    kind, device = _device(settings.camera or "", settings, say)
    for key, (kinds, words) in _ONLY_FOR.items():
        if getattr(settings, key) is not None and kind not in kinds:
            raise InputError(
                f"The {key} of camera {device.name} cannot be set from here: that is for {words}."
                " Set it on the camera, and remove the key."
            )
    return Camera(device, settings, say, wait_at_start=wait_at_start)


def _device(name: str, settings: CameraSettings, say: Progress) -> tuple[str, Device]:
    if not is_plain_name(name):
        address = parse_address(name)
        return address.scheme, NetworkCamera(address, settings)
    if name == STANDARD_INPUT or (not name.isdecimal() and Path(name).is_fifo()):
        return "pipe", PipeCamera(name)
    if not name.isdecimal() and Path(name).is_file():
        raise InputError(f"{name} is a file, not a camera. Play it with --video.")
    return _USB, UsbCamera(name, settings, say)


def open_file(path: Path, *, paced: bool, only_for_wh: Size | None = None) -> Playback:
    """With `only_for_wh`, the file is neither shown nor saved, and is read ahead for a network of that size."""
    frames = video_frames(path)
    return Playback("video", read_ahead(frames, only_for_wh) if only_for_wh else frames, paced=paced)


def open_demo(*, paced: bool) -> Playback:
    from edgecervix.data.synthetic.clips import FPS, phantom_clip  # its random numbers take 3 MB

    clip = phantom_clip()
    frames = (Frame(encode_jpeg(clip.frame(number)), seconds=number / FPS) for number in count())
    return Playback("demo", frames, paced=paced)
