"""Small video files, written as cameras and editors write them."""

from fractions import Fraction
from pathlib import Path

import av
import pytest


def write_video(name, images, codec="libx264", pix_fmt="yuv420p", prepare=lambda stream: None, **container_options):
    """At 10 frames a second. An image may be a PyAV frame."""
    with av.open(str(name), "w", container_options=container_options) as container:
        stream = container.add_stream(codec, rate=10, options={"preset": "ultrafast"} if codec == "libx264" else {})
        frames = [
            each if isinstance(each, av.VideoFrame) else av.VideoFrame.from_ndarray(each, "bgr24") for each in images
        ]
        context = stream.codec_context
        context.width, context.height, context.pix_fmt = frames[0].width, frames[0].height, pix_fmt
        prepare(stream)
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base = number, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return Path(name)


def read_video(name):
    """Each frame's time and BGR pixels, by FFmpeg alone."""
    with av.open(str(name)) as container:
        return [(frame.time, frame.to_ndarray(format="bgr24")) for frame in container.decode(video=0)]


def case(data, name):
    """One of the inputs that are kept beside the real images."""
    if not (path := data.parent / "cases" / name).exists():
        pytest.skip(f"needs cases/{name} beside EDGECERVIX_DATA")
    return path
