"""The Python interface."""

import logging
import os
import threading
from pathlib import Path

import numpy as np

from edgecervix.backends.base import Runner
from edgecervix.core.errors import EdgeCervixError, InputError
from edgecervix.core.progress import Progress
from edgecervix.core.types import Image, Size
from edgecervix.engines.loading import load
from edgecervix.formats.engine import EngineManifest
from edgecervix.imaging.images import MAX_PIXELS, Picture, decode_jpeg, size_of
from edgecervix.imaging.result import Result
from edgecervix.imaging.sampling import doubled
from edgecervix.inference.outliner import Outliner
from edgecervix.inference.tracking import Tracker

_log = logging.getLogger("edgecervix")


class Segmenter:
    """Outlines the cervix. It may be called from any thread; calls take turns."""

    def __init__(self, runner: Runner, manifest: EngineManifest) -> None:
        self.manifest = manifest
        self.outliner = Outliner(runner, manifest.model.behaviour)
        self._tracker = Tracker()
        self._lock = threading.Lock()
        self._closed = False

    @classmethod
    def load(cls, engine: str | os.PathLike[str] | None = None, *, progress: Progress = _log.info) -> "Segmenter":
        """Load an engine's folder. For a model's, or the starter, the fastest engine is built once and cached."""
        return cls(*load(None if engine is None else Path(engine), progress))

    def __call__(self, frame: Image | Picture) -> Result:
        """A still: a BGR uint8 array of any size, or what `decode` or `read` returned."""
        pixels, size_wh = _unpacked(frame)
        with self._lock:
            self._check_open()
            return self.outliner(pixels, size_wh)

    def track(self, frame: Image | Picture) -> Result:
        """The next frame of a video, steadied."""
        pixels, size_wh = _unpacked(frame)
        with self._lock:
            self._check_open()
            logits, presence = self.outliner.maps(pixels)
            return self._tracker(self.outliner.runner.image, logits, presence, size_wh)

    def reset(self) -> None:
        """Make `track` forget the frames so far."""
        with self._lock:
            self._tracker.reset()

    def decode(self, jpeg: bytes) -> Picture:
        """Decode a camera's JPEG at no more than the size that the network can use. Results are at its full size."""
        try:
            return decode_jpeg(jpeg, doubled(self.outliner.size_wh))
        except ValueError as error:
            raise InputError(f"The JPEG is damaged or too large ({error}). Drop this frame.") from error

    def read(self, path: str | os.PathLike[str]) -> Picture:
        """Like `decode`, for a file of any supported format, turned upright."""
        return self.outliner.read(Path(path))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self.outliner.runner.close()

    def __enter__(self) -> "Segmenter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Segmenter: {self.manifest}>"

    def _check_open(self) -> None:
        if self._closed:
            raise EdgeCervixError("This Segmenter is closed. Use it inside its `with` block, or load another.")


def _unpacked(frame: Image | Picture) -> tuple[Image, Size]:
    if isinstance(frame, Picture):
        return frame.pixels, frame.size_wh
    if not isinstance(frame, np.ndarray):
        hint = " cv2.imread returns None for a file that it cannot read." if frame is None else ""
        raise InputError(f"A frame must be a numpy array, not {type(frame).__name__}.{hint}")
    if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3 or not frame.size:
        raise InputError(
            f"A frame must be uint8 of shape (height, width, 3), in BGR order,"
            f" not {frame.dtype} {frame.shape}. Convert it."
        )
    if frame.size > 3 * MAX_PIXELS:
        raise InputError(f"The frame is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down.")
    return frame, size_of(frame)
