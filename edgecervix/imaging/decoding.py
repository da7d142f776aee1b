"""From a video stream's packets to frames that show as a player shows them."""

import math
import struct
from collections.abc import Iterable
from dataclasses import replace
from time import perf_counter
from typing import Any

from edgecervix.core.errors import InputError
from edgecervix.core.types import Size
from edgecervix.imaging.frames import Frame, Frames
from edgecervix.imaging.images import MAX_PIXELS, decode_jpeg
from edgecervix.imaging.planes import Coding
from edgecervix.imaging.pyav import import_av

_MOST_PIXEL_ASPECT = 8  # beyond it, a header is wrong, and players ignore it too


def video_stream(container: Any, name: str) -> Any:
    stream = container.streams.best("video")  # not a cover picture, which may come first
    if stream is None or stream.codec_context is None:
        raise InputError(f"{name} holds no video that can be decoded. Name another, or convert it to H.264.")
    return stream


def decode(stream: Any, packets: Iterable[Any], name: str, *, live: bool) -> Frames:
    """A frame's `seconds` is the stream's own timestamp, if it has any."""
    av = import_av()
    codec = stream.codec_context
    codec.thread_type = "SLICE" if live or codec.name == "mjpeg" else "AUTO"  # AUTO holds several frames back
    codec.options = {"max_pixels": str(MAX_PIXELS)}
    display, smeared = _Display(stream, name), False
    # JPEGs are passed on, to be decoded only as finely as they are needed. This is their pattern.
    jpeg = Frame(b"") if live and codec.name == "mjpeg" else None
    for packet in packets:
        arrived = perf_counter()
        if jpeg:
            if data := bytes(packet):
                seconds = None if packet.pts is None else float(packet.pts * packet.time_base)
                whole = live or data.rstrip(b"\0").endswith(b"\xff\xd9") or _decoded_wh(data)
                yield replace(jpeg, content=data, seconds=seconds, arrived=arrived) if whole else None
            continue
        try:
            decoded = packet.decode()
        except av.InvalidDataError:
            smeared = True
            yield None
            continue
        for each in decoded:
            # Damage spreads to the frames that are predicted from a damaged one, up to the next key frame.
            smeared = each.is_corrupt or (smeared and not each.key_frame)
            frame = display.frame(each, arrived)
            if codec.name == "mjpeg" and _is_ordinary_jpeg(data := bytes(packet), each):
                jpeg = frame = replace(frame, content=data)
            yield None if smeared else frame


def _is_ordinary_jpeg(data: bytes, decoded: Any) -> bool:
    """Capture cards also write Motion JPEG in television's range, or with each field as a picture of its own."""
    return Coding.of(decoded) == Coding(full_range=True) and _decoded_wh(data) == (decoded.width, decoded.height)


def _decoded_wh(jpeg: bytes) -> Size | None:
    try:
        return decode_jpeg(jpeg, (1, 1)).size_wh
    except ValueError:
        return None


class _Display:
    """How a stream says that it is to be shown."""

    def __init__(self, stream: Any, name: str) -> None:
        self._stream, self._name = stream, name
        self._declared_wh = stream.codec_context.width, stream.codec_context.height
        self._rotation, self._mirrored = 0, False

    def frame(self, decoded: Any, arrived: float) -> Frame:
        from av.sidedata.sidedata import SideDataContainer, Type

        # Not `decoded.side_data`, which in some versions of PyAV makes a cycle that keeps the frame's memory.
        matrix = SideDataContainer(decoded).get(Type.DISPLAYMATRIX)  # type: ignore[call-arg]
        if matrix is not None:  # it holds until the next
            self._orient(bytes(matrix))
        # The container's word overrides the codec's, but only for the size that it spoke of.
        declared = (decoded.width, decoded.height) == self._declared_wh and self._stream.sample_aspect_ratio
        aspect = float(declared or self._stream.codec_context.sample_aspect_ratio or 1)
        aspect = aspect if 1 / _MOST_PIXEL_ASPECT <= aspect <= _MOST_PIXEL_ASPECT else 1.0
        return Frame(decoded, self._rotation, decoded.time, arrived, self._mirrored, aspect, decoded.interlaced_frame)

    def _orient(self, matrix: bytes) -> None:
        """The matrix sends a step to the right to (a, b), and a step down to (c, d). Its scale is the pixel aspect."""
        a, b, _, c, d = struct.unpack_from("=5i", matrix)
        self._mirrored = a * d < b * c
        degrees = math.degrees(math.atan2(-b, -a) if self._mirrored else math.atan2(b, a))
        self._rotation = 90 * round(degrees / 90) % 360
        if abs(math.remainder(degrees, 90)) > 1:
            raise InputError(
                f"{self._name} is to be shown turned by {degrees:.0f}°, and only quarter turns are read."
                " Encode it again with ffmpeg, which turns the picture itself."
            )
