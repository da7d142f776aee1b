"""One connection to a network camera."""

from http.client import HTTPException
from time import perf_counter

from edgecervix.core.errors import InputError
from edgecervix.imaging.frames import Frame, Frames
from edgecervix.imaging.video import demux
from edgecervix.live.sources import mjpeg
from edgecervix.live.sources.addresses import public_name
from edgecervix.live.sources.settings import CameraSettings

_SCHEMES = ("http", "https", "rtsp", "rtsps")
_READ_TIMEOUT_S = 1.3
_FIRST_OPEN_TIMEOUT_S = 6.0


class NetworkCamera:
    def __init__(self, config: CameraSettings) -> None:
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
                yield from demux(container, self._rotation, public_name(self._url))
        except av.FFmpegError as error:
            raise OSError(0, "it sent nothing in time" if isinstance(error, av.ExitError) else error.strerror) from None
