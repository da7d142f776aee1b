"""The Python interface."""

import logging
import os
import threading
from pathlib import Path

import numpy as np

from edgecervix.backends.base import Runner
from edgecervix.core.errors import EdgeCervixError, InputError
from edgecervix.core.progress import Progress
from edgecervix.core.types import Image
from edgecervix.engines.loading import load
from edgecervix.formats.engine import EngineManifest
from edgecervix.imaging.images import MAX_PIXELS, Picture, decode_jpeg, size_of
from edgecervix.imaging.result import Result
from edgecervix.inference.outliner import Outliner
from edgecervix.inference.tracking import Tracker

_log = logging.getLogger("edgecervix")


class Segmenter:
    """Outlines the cervix. Make one with `Segmenter.load()`, and close it or use it in a `with` block.

    It may be called from any thread; calls take turns. `manifest` tells the model, backend, precision and gate.
    """

    def __init__(self, runner: Runner, manifest: EngineManifest) -> None:
        self.manifest = manifest
        self.outliner = Outliner(runner, manifest.model.behaviour)
        self._tracker = Tracker(self.outliner)
        self._lock = threading.Lock()
        self._closed = False

    @classmethod
    def load(cls, engine: str | os.PathLike[str] | None = None, *, progress: Progress | None = None) -> "Segmenter":
        """Load an engine, and run its self-test.

        Args:
            engine: An engine's folder, or a model's; None is the starter. Of a model, the fastest engine is built
                once and cached.
            progress: Called with each thing that a user should know, such as that an engine is being built.
                Without it they go to the `edgecervix` logger.

        Raises:
            InputError: The folder is missing or damaged, or its engine is for another runtime or device.
            CheckError: The engine does not compute what its model does.
        """
        return cls(*load(None if engine is None else Path(engine), progress or _log.info, progress or _log.warning))

    def __call__(self, frame: Image | Picture) -> Result:
        """Outline a still picture. It neither reads nor changes the state of `track`.

        Args:
            frame: A BGR uint8 array of (height, width, 3), or what `decode` or `read` returned.

        Returns:
            The outline in the frame's full-size pixels; `found` is False where there is no cervix.

        Raises:
            InputError: The frame is of another type or shape, or over 120 megapixels.
            EdgeCervixError: The engine failed, or the segmenter is closed.
        """
        picture = _as_picture(frame)
        with self._lock:
            self._check_open()
            return self.outliner(picture)

    def track(self, frame: Image | Picture) -> Result:
        """Outline the next frame of a video, steadied by the frames before it. It starts afresh at a cut.

        The argument, the result and the errors are those of calling the segmenter.
        """
        picture = _as_picture(frame)
        with self._lock:
            self._check_open()
            return self._tracker(picture)

    def reset(self) -> None:
        """Make `track` forget the frames so far."""
        with self._lock:
            self._tracker.reset()

    def decode(self, jpeg: bytes) -> Picture:
        """Decode a camera's JPEG at no more than the size that the network can use.

        Returns:
            A picture to pass in place of a frame. Its results are at the JPEG's full size.

        Raises:
            InputError: The JPEG is damaged, or over 120 megapixels.
        """
        try:
            return decode_jpeg(jpeg, self.outliner.size_wh)
        except ValueError as error:
            raise InputError(f"The JPEG is damaged or too large ({error}). Drop this frame.") from error

    def read(self, path: str | os.PathLike[str]) -> Picture:
        """Like `decode`, for a file of any supported format, turned upright by its EXIF rotation.

        Raises:
            InputError: The file is missing, damaged or no picture.
        """
        return self.outliner.read(Path(path))

    def close(self) -> None:
        """Free the engine. Results stay valid."""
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


def _as_picture(frame: Image | Picture) -> Picture:
    if isinstance(frame, Picture):
        return frame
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
    return Picture(frame, size_of(frame))
