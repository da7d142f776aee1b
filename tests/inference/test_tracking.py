import numpy as np
import pytest

from edgecervix.data.readers.layouts import open_dataset
from edgecervix.data.synthetic.clips import phantom_clip
from edgecervix.data.synthetic.scenes import scene
from edgecervix.imaging.images import Picture
from edgecervix.imaging.overlap import dice
from edgecervix.inference.outliner import Outliner
from edgecervix.inference.tracking import Tracker
from tools.starter.tracking import jitter_ratio, motion_loss, real_clips

SIZE = (480, 360)


def test_on_real_stills_it_halves_jitter_and_keeps_up_with_motion(segmenter, data):
    samples = open_dataset(data / "iarc/train").samples[:5]
    assert jitter_ratio(segmenter, real_clips(samples, motion=0)) < 0.5
    assert motion_loss(segmenter, real_clips(samples, motion=3)) < 0.005


def test_on_phantoms_it_halves_jitter_and_keeps_up_with_motion(segmenter):
    assert jitter_ratio(segmenter, [phantom_clip(1, SIZE, motion=0, noise=4)]) < 0.5
    assert motion_loss(segmenter, [phantom_clip(1, SIZE, motion=3, noise=4)]) < 0.005


@pytest.mark.parametrize("after", [scene(0, SIZE), np.zeros((360, 480, 3), np.uint8), phantom_clip(5, SIZE).frame(0)])
def test_it_lets_go_at_a_cut(segmenter, after):
    clip = phantom_clip(0, SIZE)
    assert all(segmenter.track(clip.frame(number)).found for number in range(10))
    assert dice(segmenter.track(after).mask, segmenter(after).mask) > 0.98


class Scripted:
    def __init__(self):
        self.image, self.presence = np.zeros((128, 128, 3), np.uint8), 0.0

    def infer(self):
        return np.ones((32, 32), np.float32), self.presence


def test_a_wavering_presence_does_not_flicker_but_a_lasting_loss_is_followed():
    runner, image = Scripted(), Picture(phantom_clip(0, (128, 128)).frame(0), SIZE)
    tracker = Tracker(Outliner(runner))

    def found(presence):
        runner.presence = presence
        return tracker(image).found

    assert all(map(found, [0.6, 0.4] * 10 + [0.99] * 9 + [0.0, 0.99]))
    assert not [found(0.0) for _ in range(5)][-1]
    assert not any(map(found, [0.3, 0.55] * 10))
