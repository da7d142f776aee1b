"""A camera on the network: HTTP, RTSP or a bare TCP port."""

import socket
from collections.abc import Callable
from http.client import HTTPException
from time import perf_counter
from typing import Any
from urllib.error import HTTPError, URLError

from edgecervix.core.errors import InputError
from edgecervix.imaging.decoding import decode, video_stream
from edgecervix.imaging.frames import Frames
from edgecervix.imaging.pyav import import_av
from edgecervix.live.sources import http_client
from edgecervix.live.sources.addresses import Address
from edgecervix.live.sources.base import MISSED_FRAMES
from edgecervix.live.sources.camera import LoginError
from edgecervix.live.sources.settings import CameraSettings
from edgecervix.live.sources.streams import PROMPT, stream_frames
from edgecervix.live.sources.timing import FIRST_FRAME_S, Backlog, Pace

_LEAST_TIMEOUT_S, _CONNECT_TIMEOUT_S = 1.3, 6.0
_UDP_BUFFER_BYTES = 4 << 20  # a key frame comes in one burst


class NetworkCamera:
    can_reconnect, ends = True, False

    def __init__(self, address: Address, settings: CameraSettings) -> None:
        self.name, self._address, self._settings = address.name, address, settings
        self._start_s = FIRST_FRAME_S

    def frames(self, pace: Pace, backlog: Backlog) -> Frames:
        def patience_s() -> float:
            return self._start_s if first else _between_frames_s(pace)

        started, first, rtsp = perf_counter(), True, self._address.scheme.startswith("rtsp")
        try:
            for frame in self._rtsp(pace) if rtsp else self._bytes(backlog, patience_s):
                if first and frame:
                    # Now that this camera's start is known, a dead connection can be given up sooner.
                    self._start_s = min(FIRST_FRAME_S, max(_LEAST_TIMEOUT_S, 2 * (perf_counter() - started)))
                    first = False
                yield frame
            cause = "it sends no video" if first else "it closed the connection"
        except InputError:
            raise
        except HTTPError as error:
            error.close()
            if error.code in (401, 403):
                raise self._refused() from None
            cause = f"it answers with HTTP status {error.code}"
        except (OSError, HTTPException, ValueError) as error:
            cause = _cause(error.reason if isinstance(error, URLError) else error)
        if first and perf_counter() - started > self._start_s:  # from cold, it may take longer than it did
            self._start_s = min(FIRST_FRAME_S, 1.3 * self._start_s)
        also = ", and that this device trusts its certificate" if self._address.scheme == "rtsps" else ""
        raise InputError(f"Camera {self.name} cannot be read: {cause}. Check its address and cable{also}.")

    def _refused(self) -> LoginError:
        return LoginError(
            f"Camera {self.name} cannot be read: it refuses the user or password. Correct them in its address."
        )

    def _bytes(self, backlog: Backlog, patience_s: Callable[[], float]) -> Frames:
        address = self._address

        def connect(host: str, port: int) -> socket.socket:
            made = socket.create_connection((host, port), min(_CONNECT_TIMEOUT_S, self._start_s))
            made.settimeout(self._start_s)
            return made

        resource: Any
        if address.scheme == "tcp":
            connection = connect(address.host.strip("[]"), address.port or 0)
            resource, receive = connection, connection.recv
        else:
            resource = http_client.request(address, self._settings.certificate, connect)
            connection, receive = resource.fp.raw._sock, resource.read1  # urllib has no call to change a timeout

        def read(most: int) -> bytes:
            if connection.fileno() >= 0 and connection.gettimeout() != patience_s():
                connection.settimeout(patience_s())
            return receive(most)

        with resource:
            if address.scheme != "tcp" and resource.headers.get_content_type() == "text/html":
                raise InputError(f"Camera {self.name} answers with a web page. Give the address of its video stream.")
            yield from stream_frames(read, backlog, self.name)

    def _rtsp(self, pace: Pace) -> Frames:
        av = import_av()
        # TCP loses no packets, so UDP is for the cameras that refuse it.
        transport = self._settings.transport
        options = PROMPT | ({"rtsp_transport": transport} if transport else {"rtsp_flags": "prefer_tcp"})
        options |= {"buffer_size": str(_UDP_BUFFER_BYTES), "allowed_media_types": "video"}
        timeouts = self._start_s, _between_frames_s(pace)
        try:
            with av.open(self._address.url(with_login=True), container_options=options, timeout=timeouts) as container:
                stream = video_stream(container, f"Camera {self.name}")
                yield from decode(stream, container.demux(stream), f"Camera {self.name}", live=True)
        except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
            raise self._refused() from None
        except av.FFmpegError as error:
            raise (TimeoutError() if isinstance(error, av.ExitError) else OSError(0, error.strerror)) from None


def _between_frames_s(pace: Pace) -> float:
    return max(_LEAST_TIMEOUT_S, MISSED_FRAMES * pace.interval_s)


def _cause(error: object) -> str:
    """Only the system's own words: an error's text may quote the address or the server, and so the password."""
    if isinstance(error, TimeoutError):
        return "it sent nothing in time"
    return getattr(error, "strerror", None) or "it gave no usable answer"
