"""A USB camera or a capture card, through OpenCV."""

import math
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import cv2

from edgecervix.core.errors import InputError
from edgecervix.core.progress import Progress
from edgecervix.core.types import Size
from edgecervix.imaging.frames import Frame, Frames
from edgecervix.live.sources.listing import numbered
from edgecervix.live.sources.settings import CameraSettings
from edgecervix.live.sources.timing import FIRST_FRAME_S, Backlog, Pace
from edgecervix.live.sources.v4l2 import Node, open_node

_MJPEG = cv2.VideoWriter.fourcc(*"MJPG")
_USUAL_WH, _USUAL_RATE = (1920, 1080), 30
_TELEVISION_WH = {(width, height) for width in (704, 720) for height in (480, 576)}
_FAILS_AT_ONCE_S = 0.5  # a read that fails sooner was not waiting for a frame


@dataclass(frozen=True)
class _Control:
    """A setting that the camera chooses itself unless it is given."""

    key: str  # the config's
    switch: int
    automatic: tuple[int, ...]  # the first that the camera has
    manual: int
    value: int
    native: Callable[[float], int] = round
    configured: Callable[[float], float] = float

    def release(self, capture: Any) -> None:
        for mode in self.automatic:
            if capture.set(self.switch, mode):
                return


_V4L2 = (
    # Most USB cameras have no mode 0, automatic, but mode 3, aperture priority.
    _Control("exposure", cv2.CAP_PROP_AUTO_EXPOSURE, (3, 0), 1, cv2.CAP_PROP_EXPOSURE),
    _Control("white_balance", cv2.CAP_PROP_AUTO_WB, (1,), 0, cv2.CAP_PROP_WB_TEMPERATURE),
)
_DIRECTSHOW = (
    # It counts exposure in powers of two of a second, so a value that is not positive is in its units already.
    _Control(
        "exposure",
        cv2.CAP_PROP_AUTO_EXPOSURE,
        (1,),
        0,
        cv2.CAP_PROP_EXPOSURE,
        lambda tenths_ms: round(math.log2(tenths_ms / 1e4) if tenths_ms > 0 else tenths_ms),
        lambda power: 1e4 * 2**power,
    ),
    _Control("white_balance", cv2.CAP_PROP_AUTO_WB, (1,), 0, cv2.CAP_PROP_WHITE_BALANCE_BLUE_U),
)


class UsbCamera:
    can_reconnect, ends = True, False

    def __init__(self, name: str, settings: CameraSettings, say: Progress, platform: str = sys.platform) -> None:
        self.name, self._settings, self._say, self._platform = name, settings, say, platform
        getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # type: ignore[union-attr]  # OpenCV has moved it
        os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "3")  # else a stalled camera is waited on for 10 s
        if platform == "darwin":  # macOS asks for the user's leave only on the main thread, which is this one
            self._open().release()

    def frames(self, pace: Pace, backlog: Backlog) -> Frames:
        path = Path(f"/dev/video{self.name}" if self.name.isdecimal() else self.name)
        with open_node(path if self._platform == "linux" else None) as node:
            self._select_input(node)  # first, since a driver refuses once OpenCV holds its buffers
            standard_wh = node.follow_standard()
            capture = self._open()
            try:
                if not capture.isOpened():
                    raise self._cannot_open()
                self._ask_for_format(capture, self._settings.size or standard_wh or _USUAL_WH)
                for control in _DIRECTSHOW if self._platform == "win32" else _V4L2:
                    self._set(capture, control)
                yield from self._read(capture, node)
            finally:
                capture.release()

    def _open(self) -> Any:
        api = {"linux": cv2.CAP_V4L2, "win32": cv2.CAP_DSHOW}.get(self._platform, cv2.CAP_ANY)
        return cv2.VideoCapture(int(self.name) if self.name.isdecimal() else self.name, api)

    def _cannot_open(self) -> InputError:
        way_out = {
            "darwin": "Allow the terminal in System Settings, under Privacy & Security, Camera, and run this again.",
            "win32": "Allow desktop apps in Settings, under Privacy, Camera, or try another index.",
        }.get(self._platform, "List cameras with edgecervix doctor, or try --demo.")
        return InputError(
            f"Camera {self.name} cannot be opened: it is missing, in use, or not yours to read. {way_out}"
        )

    def _select_input(self, node: Node) -> None:
        wanted, inputs = self._settings.input, node.inputs()
        if wanted is None or not inputs:
            return
        if wanted >= len(inputs):
            raise InputError(f"Camera {self.name} has no input {wanted}. Choose one of: {numbered(inputs)}.")
        if not node.select(wanted):
            raise InputError(f"Camera {self.name} cannot switch to input {wanted}. Close the program that is using it.")

    def _ask_for_format(self, capture: Any, size_wh: Size) -> None:
        """A driver answers with the nearest that it has."""
        encoding, rate = (cv2.CAP_PROP_FOURCC, _MJPEG), (cv2.CAP_PROP_FPS, self._settings.rate or _USUAL_RATE)
        size = (cv2.CAP_PROP_FRAME_WIDTH, size_wh[0]), (cv2.CAP_PROP_FRAME_HEIGHT, size_wh[1])
        # V4L2's sizes depend on the encoding, and its rates on both. DirectShow forgets the encoding at any change.
        steps = [encoding, *size, rate]
        if self._platform == "win32":
            socket = [] if self._settings.input is None else [(cv2.CAP_PROP_CHANNEL, self._settings.input)]
            steps = [*socket, rate, *size, encoding]
        for key, value in steps:
            capture.set(key, value)

    def _set(self, capture: Any, control: _Control) -> None:
        wanted, words = getattr(self._settings, control.key), control.key.replace("_", " ")
        if wanted is None:  # a camera keeps what an earlier run set, until it loses power
            control.release(capture)
            return
        capture.set(control.switch, control.manual)  # a camera with no automatic mode has no switch
        if not capture.set(control.value, control.native(wanted)):
            control.release(capture)
            self._say(f"Camera {self.name} refused the {words} {wanted:g}, and chooses its own. Remove the key.")
        elif (taken := capture.get(control.value)) != control.native(wanted):  # drivers clamp without a word
            self._say(
                f"Camera {self.name} took {control.configured(taken):g} for the {words} {wanted:g},"
                " the nearest that it has. Correct the key."
            )

    def _read(self, capture: Any, node: Node) -> Frames:
        mjpeg = int(capture.get(cv2.CAP_PROP_FOURCC)) == _MJPEG
        if mjpeg and self._platform == "linux":
            capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)  # hand over the camera's own bytes
        width, height, rate = map(capture.get, (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS))
        # A cheap grabber for analogue video passes for a webcam, and gives itself away only by its largest size.
        grabber = (width, height) in _TELEVISION_WH and not self._settings.size
        aspect = self._settings.aspect or node.aspect() or (4 / 3 if grabber else None)
        interlaced = grabber or node.is_interlaced() if self._settings.interlaced is None else self._settings.interlaced
        pixel_aspect = round(aspect * height) / width if aspect else 1.0
        inputs = node.inputs()
        facts = [
            f"Camera {self.name} agreed to {width:.0f}×{height:.0f} at {rate:g} fps",
            "MJPEG" if mjpeg else "not MJPEG",
            *[f"input {node.input()} (of {numbered(inputs)})"] * (len(inputs) > 1),
            *["interlaced"] * interlaced,
            *[f"shown {width * pixel_aspect:.0f} wide"] * (pixel_aspect != 1),
        ]
        self._say(", ".join(facts))
        patient_until = perf_counter() + FIRST_FRAME_S
        while True:
            asked = perf_counter()
            arrived, data = capture.read()
            if arrived:
                patient_until, content = 0, data if data.ndim == 3 else data.tobytes()
                yield Frame(content, pixel_aspect=pixel_aspect, interlaced=interlaced)
            elif not asked + _FAILS_AT_ONCE_S < perf_counter() < patient_until:
                return
