"""`stream --save`: a video with the outlines drawn."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2

from edgecervix.core.errors import EdgeCervixError
from edgecervix.core.files import replacing
from edgecervix.imaging.images import size_of
from edgecervix.live.board import View

_TICK = Fraction(1, 90_000)


@contextmanager
def outlined_video(path: Path, cut_short: Callable[[], bool] = lambda: False) -> Iterator[Callable[[View], None]]:
    """Yields what writes each view to an H.264 MP4. The file appears only once it is whole."""
    import av

    with replacing(path) as partial, av.open(str(partial), "w", format="mp4") as container:
        stream: Any = container.add_stream("libx264", rate=30, options={"preset": "ultrafast", "crf": "20"})
        codec = stream.codec_context
        codec.time_base, codec.thread_type, codec.pix_fmt = _TICK, "SLICE", "yuv420p"
        codec.colorspace, codec.color_range = 6, 1  # OpenCV's BT.601, limited range
        origin, last_tick = 0.0, -1

        def write(view: View) -> None:
            nonlocal origin, last_tick
            if view.result is None:
                raise EdgeCervixError(f"The engine failed, so {path} was not written. Rebuild it, and try again.")
            image = view.result.draw(view.frame.picture().pixels)
            seconds = view.frame.arrived if view.frame.seconds is None else view.frame.seconds
            if last_tick < 0:
                origin, (codec.width, codec.height) = seconds, (side + side % 2 for side in size_of(image))
            if any(odd := [side % 2 for side in size_of(image)]):  # H.264 needs even sides
                image = cv2.copyMakeBorder(image, 0, odd[1], 0, odd[0], cv2.BORDER_REPLICATE)
            planes: Any = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
            frame = av.VideoFrame.from_numpy_buffer(planes, format="yuv420p")
            frame.time_base = _TICK
            frame.pts = last_tick = max(last_tick + 1, round((seconds - origin) / _TICK))
            container.mux(stream.encode(frame))

        yield write
        if cut_short():
            raise EdgeCervixError(f"Stopped before the video's end, so {path} was not written. Run it again.")
        if last_tick < 0:
            raise EdgeCervixError(f"No frame arrived, so {path} was not written. Check the source.")
        container.mux(stream.encode(None))
