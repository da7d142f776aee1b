"""One connection to a USB camera."""

import os
import sys
from typing import Any

import cv2

from edgecervix.core.errors import InputError
from edgecervix.core.progress import Progress
from edgecervix.imaging.frames import Frame, Frames
from edgecervix.live.sources.addresses import public_name
from edgecervix.live.sources.settings import CameraSettings

_MANUAL_EXPOSURE = 1  # V4L2's V4L2_EXPOSURE_MANUAL


class UsbCamera:
    def __init__(self, config: CameraSettings, say: Progress) -> None:
        self._config, self._say = config, say

    def frames(self) -> Frames:
        config, name = self._config, self._config.camera or ""
        getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # type: ignore[union-attr]  # OpenCV has moved it
        os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "3")  # else a stalled camera is waited on for 10 s
        linux = sys.platform == "linux"
        capture = cv2.VideoCapture(int(name) if name.isdecimal() else name, cv2.CAP_V4L2 if linux else cv2.CAP_ANY)
        try:
            if not capture.isOpened():
                raise InputError(
                    f"Camera {public_name(name)} cannot be opened: it is missing, in use, or not yours to read."
                    " List cameras with edgecervix doctor, or try --demo."
                )
            self._configure(capture)
            mjpeg = int(capture.get(cv2.CAP_PROP_FOURCC)) == cv2.VideoWriter.fourcc(*"MJPG")
            if mjpeg and linux:
                capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)  # hand over the camera's own bytes
            width, height, rate = map(
                capture.get, (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS)
            )
            self._say(
                f"Camera {name} agreed to {width:.0f}×{height:.0f} at {rate:g} fps, {'MJPEG' if mjpeg else 'not MJPEG'}"
            )
            while (read := capture.read())[0]:
                yield Frame(read[1] if read[1].ndim == 3 else read[1].tobytes(), config.rotation)
        finally:
            capture.release()

    def _configure(self, capture: Any) -> None:
        config = self._config
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        # A driver answers with the nearest size that it has.
        for key, value in zip(
            (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT), config.size or (1920, 1080), strict=True
        ):
            capture.set(key, value)
        capture.set(cv2.CAP_PROP_FPS, config.rate or 30)
        for setting, automatic, off, key, wanted in (
            ("exposure", cv2.CAP_PROP_AUTO_EXPOSURE, _MANUAL_EXPOSURE, cv2.CAP_PROP_EXPOSURE, config.exposure),
            ("white balance", cv2.CAP_PROP_AUTO_WB, 0, cv2.CAP_PROP_WB_TEMPERATURE, config.white_balance),
        ):
            if wanted is not None and not (capture.set(automatic, off) and capture.set(key, wanted)):
                self._say(
                    f"Camera {config.camera} refused the {setting} {wanted:g}. See v4l2-ctl --list-ctrls for its range."
                )
