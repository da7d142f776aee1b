from time import perf_counter

from edgecervix.imaging.frames import Frame
from edgecervix.live.board import Board, Signal, View
from edgecervix.live.sources.base import SourceState


def test_a_picture_from_before_an_outage_is_not_revived_when_the_camera_then_seems_slow():
    board = Board()
    board.source_state = lambda: SourceState(interval_s=400)
    for live_for_s, signal in ((1000, Signal.LIVE), (1, Signal.NONE)):
        board.post(View(Frame(b""), (4, 3), None, None, False, {}, perf_counter() - 2, live_for_s=live_for_s))
        assert board.current()[0] is signal
