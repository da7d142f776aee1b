"""Decodes a file on another thread, and hands its frames over in bursts.

A decoder stands still unless it is fed, and each of its frames empties the CPU's caches. Run on a few frames in a row,
the network finds its weights still there, and takes half the time.
"""

import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress

from edgecervix.core.types import Size
from edgecervix.imaging.frames import Frame, Frames

# Frames are kept whole, for a second look at a small cervix. Two bursts are in memory at most.
_BURST_BYTES, _BURST_FRAMES = 6 << 20, 4


def read_ahead(frames: Frames, network_wh: Size) -> Frames:
    """The same frames and the same error, in order, each with its `reduced(network_wh)` ready."""

    def fill(burst: deque[Frame | None], most: int) -> None:
        held = 0
        for frame in frames:
            try:
                held += frame.reduced(network_wh).pixels.nbytes + _stored_bytes(frame) if frame else 0
            except ValueError:
                frame = None
            burst.append(frame)
            if held >= _BURST_BYTES or len(burst) >= most:
                return

    with closing(frames), ThreadPoolExecutor(1, "reader", _wait_for_turns) as reader:

        def order(most: int) -> tuple[deque[Frame | None], Future[None]]:
            burst: deque[Frame | None] = deque()
            return burst, reader.submit(fill, burst, most)

        coming = deque([order(1), order(_BURST_FRAMES)])
        try:
            while True:
                burst, reading = coming.popleft()
                failure, ended = reading.exception(), not burst
                while burst:
                    yield burst.popleft()
                if failure:
                    raise failure
                if ended:
                    return
                coming.append(order(_BURST_FRAMES))
        finally:
            reader.shutdown(cancel_futures=True)


def _stored_bytes(frame: Frame) -> int:
    planes = getattr(frame.content, "planes", [frame.content])
    return sum(memoryview(plane).nbytes for plane in planes)


def _wait_for_turns() -> None:
    """On Linux, this thread and the decoder's, which it starts, keep their share of the CPU but interrupt no burst."""
    with suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
