"""One connection to a USB camera, a network camera or a video file. Each yields frames, or None for a damaged one."""

import os
import re
import sys
from collections.abc import Generator
from http.client import HTTPException
from pathlib import Path
from time import perf_counter
from typing import Any

import cv2

from edgecervix.backends.base import Progress
from edgecervix.core.errors import InputError
from edgecervix.live import mjpeg
from edgecervix.live.config import StreamConfig
from edgecervix.live.frames import Frame

Frames = Generator[Frame | None, None, None]
_SCHEMES = ("http", "https", "rtsp", "rtsps")
_READ_TIMEOUT_S = 1.3
_FIRST_OPEN_TIMEOUT_S = 6.0
_MANUAL_EXPOSURE = 1  # V4L2's V4L2_EXPOSURE_MANUAL


def public_name(camera: str) -> str:
    """Without the user, the password and the query, where cameras also take passwords."""
    scheme, found, rest = camera.partition("://")
    rest = rest.rpartition("@")[2] if found else camera.rpartition("@")[2]
    rest = re.sub(r"(?i)\b(user|password|passwd|pwd|token|auth)=.*", "…", rest.partition("?")[0])
    return f"{scheme}://{rest}" if found else rest


class UsbCamera:
    def __init__(self, config: StreamConfig, say: Progress) -> None:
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


class NetworkCamera:
    def __init__(self, config: StreamConfig) -> None:
        scheme, _, rest = (config.camera or "").partition("://")
        self._url, self._rotation = f"{scheme.lower()}://{rest}", config.rotation
        self._open_timeout_s = _FIRST_OPEN_TIMEOUT_S
        if scheme.lower() not in _SCHEMES:
            raise InputError(f"Camera {public_name(self._url)} is not an http, https or rtsp address. Correct it.")
        if given := [key for key in ("size", "rate", "exposure", "white_balance") if getattr(config, key) is not None]:
            raise InputError(
                f"A network camera's {given[0]} cannot be set from here. Set it on the camera, and remove the key."
            )

    def frames(self) -> Frames:
        started, first = perf_counter(), True
        try:
            for frame in self._rtsp() if self._url.startswith("rtsp") else self._mjpeg():
                if first:
                    # Now that this camera's pace is known, a dead connection can be given up sooner.
                    self._open_timeout_s = min(
                        _FIRST_OPEN_TIMEOUT_S, max(_READ_TIMEOUT_S, 2 * (perf_counter() - started))
                    )
                    first = False
                yield frame
            cause = "it sends no MJPEG or RTSP video" if first else "it closed the connection"
        except (OSError, HTTPException, ValueError) as error:
            # Only these parts of an error are free of the address, and so of the password.
            reason = getattr(error, "reason", error)
            cause = (
                reason if isinstance(reason, str) else getattr(reason, "strerror", None) or "it gave no usable answer"
            )
        if perf_counter() - started > self._open_timeout_s and first:
            self._open_timeout_s = min(_FIRST_OPEN_TIMEOUT_S, 1.1 * self._open_timeout_s)
        raise InputError(
            f"Camera {public_name(self._url)} cannot be read: {cause}. Check its address, password and cable."
        )

    def _mjpeg(self) -> Frames:
        with mjpeg.connect(self._url, self._open_timeout_s, _READ_TIMEOUT_S) as response:
            if not response.headers.get_content_type().startswith("text/html"):
                yield from (Frame(jpeg, self._rotation) if jpeg else None for jpeg in mjpeg.pictures(response.read1))

    def _rtsp(self) -> Frames:
        import av

        # Probing would only delay the picture.
        options = {"rtsp_transport": "tcp", "probesize": "32", "analyzeduration": "1", "fpsprobesize": "0"}
        timeouts = self._open_timeout_s, _READ_TIMEOUT_S
        try:
            with av.open(self._url, container_options=options, timeout=timeouts) as container:
                yield from _demux(container, self._rotation, public_name(self._url))
        except av.FFmpegError as error:
            raise OSError(0, "it sent nothing in time" if isinstance(error, av.ExitError) else error.strerror) from None


def video_frames(path: Path, rotation: int = 0) -> Frames:
    import av

    if not path.is_file():
        raise InputError(f"{path} is not a file. Name a video.")
    try:
        with av.open(str(path.absolute()), container_options={"protocol_whitelist": "file"}) as container:
            packets = yield from _demux(container, rotation, str(path), whole_file=True)
            if packets < (promised := container.streams.video[0].frames) - 1:
                raise InputError(f"{path} is cut off: it holds {packets} of its {promised} frames. Copy it again.")
    except av.FFmpegError as error:
        raise InputError(
            f"{path} is not a whole video: {error.strerror}. Copy it again, or convert it to MP4."
        ) from error


def _demux(container: Any, rotation: int, name: str, *, whole_file: bool = False) -> Generator[Frame | None, None, int]:
    import av

    if not container.streams.video or container.streams.video[0].codec_context is None:
        raise InputError(f"{name} holds no video. Name another.")
    stream = container.streams.video[0]
    stream.codec_context.thread_type = "AUTO" if whole_file else "SLICE"  # AUTO would delay a camera's frames
    smeared, packets, seconds = False, 0, 0.0
    for packet in container.demux(stream):
        arrived, packets = perf_counter(), packets + (packet.size > 0)
        if stream.codec_context.name == "mjpeg" and not whole_file:
            if packet.size:
                yield Frame(bytes(packet), rotation)
            continue
        try:
            decoded = packet.decode()
        except av.InvalidDataError:
            smeared = True
            yield None
            continue
        for frame in decoded:
            # Damage spreads to the frames that are predicted from a damaged one, up to the next key frame.
            smeared = frame.is_corrupt or (smeared and not frame.key_frame)
            turn = (rotation - 90 * round(frame.rotation / 90)) % 360
            # A bare H.264 file has no timestamps.
            seconds = frame.time if frame.time is not None else (seconds + 1 / float(stream.average_rate or 25))
            yield None if smeared else Frame(frame, turn, seconds, arrived)
    return packets
