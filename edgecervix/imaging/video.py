"""Decoding video, from a file or a camera's stream."""

from collections.abc import Generator
from pathlib import Path
from time import perf_counter
from typing import Any

from edgecervix.core.errors import InputError
from edgecervix.imaging.frames import Frame, Frames


def video_frames(path: Path, rotation: int = 0) -> Frames:
    import av

    if not path.is_file():
        raise InputError(f"{path} is not a file. Name a video.")
    try:
        with av.open(str(path.absolute()), container_options={"protocol_whitelist": "file"}) as container:
            packets = yield from demux(container, rotation, str(path), whole_file=True)
            if packets < (promised := container.streams.video[0].frames) - 1:
                raise InputError(f"{path} is cut off: it holds {packets} of its {promised} frames. Copy it again.")
    except av.FFmpegError as error:
        raise InputError(
            f"{path} is not a whole video: {error.strerror}. Copy it again, or convert it to MP4."
        ) from error


def demux(container: Any, rotation: int, name: str, *, whole_file: bool = False) -> Generator[Frame | None, None, int]:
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
