"""Decodes a file on another thread, and hands its frames over in bursts.

A decoder stands still unless it is fed, and each of its frames empties the CPU's caches. Run on many frames in a row,
the network finds its weights still there, and takes half the time.
"""

import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import islice

from edgecervix.core.types import Size
from edgecervix.imaging.frames import Frame, Frames

_BURST_PIXELS = 32 * 128 * 128
_BURSTS_AHEAD = 2


def read_ahead(frames: Frames, network_wh: Size) -> Frames:
    """The same frames and the same error, in order, but each frame reduced for good."""
    reduced = (frame and _reduced(frame, network_wh) for frame in frames)
    length = max(1, _BURST_PIXELS // (network_wh[0] * network_wh[1]))
    with closing(frames), ThreadPoolExecutor(1, "reader", _wait_for_turns) as reader:

        def order(count: int) -> tuple[list[Frame | None], Future[None]]:
            burst: list[Frame | None] = []
            return burst, reader.submit(burst.extend, islice(reduced, count))

        coming = deque([order(1), *(order(length) for _ in range(_BURSTS_AHEAD))])
        try:
            while True:
                burst, reading = coming.popleft()
                failure = reading.exception()
                yield from burst
                if failure:
                    raise failure
                if not burst:
                    return
                coming.append(order(length))
        finally:
            reader.shutdown(cancel_futures=True)


def _reduced(frame: Frame, network_wh: Size) -> Frame | None:
    try:
        return Frame(frame.reduced(network_wh), seconds=frame.seconds)
    except ValueError:
        return None


def _wait_for_turns() -> None:
    """On Linux, this thread and the decoder's, which it starts, keep their share of the CPU but interrupt no burst."""
    with suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
