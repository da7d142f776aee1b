"""Reading a video file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edgecervix.core.errors import InputError
from edgecervix.imaging.cut_off import Tally
from edgecervix.imaging.decoding import decode, video_stream
from edgecervix.imaging.frames import Frames
from edgecervix.imaging.pyav import import_av

_JOINABLE = "mpegts", "mpeg"  # such files are put end to end, and their clock then starts again


def video_frames(path: Path) -> Frames:
    """Every frame, with `seconds` from the first. A file that is cut off raises InputError at its end.

    A damaged frame is None or, in Motion JPEG, raises ValueError when its picture is asked for.
    """
    av = import_av()
    if not path.is_file():
        if re.search(r"\w\w:[/\\]|:.*@|\?.*=", str(path)):  # not printed, since it may hold a password
            raise InputError("A video must be a file, not an address. Give a camera's address to stream --camera.")
        raise InputError(f"{path} is not a file. Name a video.")
    try:
        with av.open(str(path.absolute()), container_options={"protocol_whitelist": "file"}) as container:
            yield from _whole(path, container)
    except av.FFmpegError as error:
        raise InputError(
            f"{path} is not a whole video: {error.strerror}. Copy it again, or convert it to MP4."
        ) from error


def _whole(path: Path, container: Any) -> Frames:
    stream = video_stream(container, str(path))
    tally, ends_damaged = Tally(path, container, stream), False
    for frame in _timed(decode(stream, _packets(container, stream, tally), str(path), live=False), container, stream):
        ends_damaged = frame is None
        yield frame
    if shortfall := tally.shortfall(ends_damaged=ends_damaged):
        raise InputError(
            f"{path} is cut off: {shortfall}. Copy it again, or keep what is there: ffmpeg -i FILE rest.mp4"
        )


def _packets(container: Any, stream: Any, tally: Tally) -> Iterator[Any]:
    for packet in container.demux():  # of the sound too, which may outlast the picture
        tally.add(packet)
        if packet.stream.index == stream.index:
            yield packet


def _timed(frames: Frames, container: Any, stream: Any) -> Frames:
    interval_s = 1 / float(stream.codec_context.framerate or stream.average_rate or 25)
    origin_s, last_s = None, -interval_s
    for frame in frames:
        if frame:
            stamp_s = frame.seconds
            if container.format.name == "avi" and stream.codec_context.has_b_frames:
                # It stores only the order of decoding, and the times that FFmpeg makes of that go back and forth.
                stamp_s = None if frame.content.dts is None else float(frame.content.dts * stream.time_base)
            if stamp_s is None:  # as in a bare H.264 file
                last_s += interval_s
            else:
                if origin_s is None or (stamp_s - origin_s < last_s and container.format.name in _JOINABLE):
                    origin_s = stamp_s - (last_s + interval_s)
                last_s = stamp_s - origin_s
            frame.seconds = last_s
        yield frame
