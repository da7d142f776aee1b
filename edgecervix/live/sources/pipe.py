"""A camera whose own program writes to a pipe, as rpicam-vid and GStreamer do."""

import io

from edgecervix.core.errors import InputError
from edgecervix.imaging.frames import Frames
from edgecervix.live.sources.streams import stream_frames
from edgecervix.live.sources.timing import Backlog, Pace

STANDARD_INPUT = "-"


class PipeCamera:
    can_reconnect = False  # closing a pipe ends its writer

    def __init__(self, name: str) -> None:
        self._file = 0 if name == STANDARD_INPUT else name
        self.name = "on standard input" if name == STANDARD_INPUT else name
        # A named pipe can get another writer. Those that a shell makes cannot.
        self.ends = name in (STANDARD_INPUT, "/dev/stdin") or name.startswith(("/dev/fd/", "/proc/self/fd/"))

    def frames(self, pace: Pace, backlog: Backlog) -> Frames:
        try:
            with io.FileIO(self._file, closefd=self._file != 0) as pipe:
                if pipe.isatty():
                    raise InputError("Standard input is a terminal. Pipe a camera into it: rpicam-vid ... -o - | ...")
                yield from stream_frames(pipe.read, backlog, self.name)
        except OSError as error:
            raise InputError(f"Camera {self.name} cannot be read: {error.strerror}. Check the pipe.") from error
