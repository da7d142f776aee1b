import pytest

from edgecervix.data.phantom import phantom
from edgecervix.imaging.hints import HintSteadier, hints
from edgecervix.imaging.quality import Hint
from tools.starter.hints import SPOILERS

IMAGE, MASK = phantom(1)


@pytest.mark.parametrize("hint", Hint)
def test_each_hint_on_the_phantom(segmenter, hint):
    spoiled = SPOILERS[hint](IMAGE, MASK)
    assert hints(IMAGE, segmenter(IMAGE)) == []
    assert hint in hints(spoiled, segmenter(spoiled))


def test_glare_outside_the_outline_does_not_count(segmenter):
    glaring = IMAGE.copy()
    glaring[~MASK] = 255
    assert Hint.GLARE not in hints(glaring, segmenter(IMAGE))


def test_a_hint_waits_for_agreement_but_never_contradicts_the_outline(segmenter):
    guide, result, clock = HintSteadier(), segmenter(IMAGE), iter(range(99))
    assert [guide.update(picture.copy, result, next(clock)) for picture in (IMAGE, IMAGE // 5, IMAGE)] == [None] * 3
    assert [guide.update((IMAGE // 5).copy, result, next(clock)) for _ in range(3)] == [None, None, Hint.TOO_DARK]
    for _ in range(3):
        shown = guide.update(IMAGE.copy, segmenter(IMAGE * 0), next(clock))
    assert shown is Hint.NO_CERVIX and guide.update(IMAGE.copy, result, 8.01) is None


@pytest.mark.parametrize("first", [Hint.TOO_DARK, Hint.GLARE, Hint.CENTRE])
def test_a_hint_goes_once_it_no_longer_applies_whatever_follows_it(segmenter, first):
    spoiled, blurred = (SPOILERS[hint](IMAGE, MASK) for hint in (first, Hint.OUT_OF_FOCUS))
    guide, frames = HintSteadier(), [spoiled] * 3 + [IMAGE, blurred] * 3
    shown = [guide.update(frame, segmenter(frame), second) for second, frame in enumerate(frames)]
    assert shown[2] is first and shown[5:] == [None] * 4


def test_the_steadier_looks_a_few_times_a_second_and_follows_a_video_that_starts_again(segmenter):
    guide, result, looks = HintSteadier(), segmenter(IMAGE), []
    for now in (5.0, 5.1, 5.2, 5.3, 0.0):
        guide.update(lambda now=now: looks.append(now) or IMAGE, result, now)
    assert looks == [5.0, 5.3, 0.0]
