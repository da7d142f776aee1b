"""The second look and `expected_dice`, on a stand-in network that marks whatever is red."""

import cv2
import numpy as np
import pytest

from edgecervix.formats.behaviour import Behaviour, DiceCalibration
from edgecervix.imaging.images import Picture, decode_jpeg, encode_jpeg
from edgecervix.imaging.overlap import dice
from edgecervix.inference.expected_dice import expected_dice
from edgecervix.inference.outliner import Outliner
from edgecervix.inference.tracking import Tracker
from edgecervix.training.behaviour import fit_calibration

SIZE = 1920, 1080


class MarksRed:
    """Like a real network, it is less sure of a region that is small in its input."""

    def __init__(self, contrast=1.0):
        self.image, self.passes, self.contrast = np.zeros((96, 96, 3), np.uint8), 0, contrast

    def infer(self):
        self.passes += 1
        red = cv2.resize(self.image[..., 2].astype(np.float32), (24, 24), interpolation=cv2.INTER_AREA)
        return self.contrast * (red - 127.5) / 16, min(1.0, 8 * float((red > 127.5).mean()))

    def close(self):
        pass


def scene(*discs):
    mask = np.zeros(SIZE[::-1], np.uint8)
    for x, y, radius in discs:
        cv2.circle(mask, (x, y), radius, 255, -1)
    return mask[..., None] * np.array([0, 0, 1], np.uint8), mask > 0


def zooming():
    return Outliner(MarksRed(), Behaviour(zooms=True))


@pytest.mark.parametrize("centre", [(960, 540), (130, 130), (1800, 960), (1900, 500)])
def test_a_small_region_is_outlined_from_a_crop_wherever_it_lies(centre):
    frame, truth = scene((*centre, 110))
    assert not Outliner(MarksRed())(frame).found
    assert dice((outliner := zooming())(frame).mask, truth) > 0.975 and outliner.runner.passes == 2


def test_a_reduced_jpeg_is_decoded_again_for_its_crop():
    frame, truth = scene((700, 400, 90))
    picture, asked = decode_jpeg(encode_jpeg(frame), (96, 96)), []
    watched = Picture(picture.pixels, SIZE, lambda size: asked.append(size) or picture.finer(size))
    assert dice(zooming()(watched).mask, truth) > 0.975
    assert picture.pixels.shape[:2] == (135, 240) and len(asked) == 1 and 500 < asked[0][0] < 960


@pytest.mark.parametrize("discs", [[(960, 540, 450)], []])
def test_an_ordinary_or_an_empty_frame_takes_one_pass(discs):
    (outliner := zooming())(scene(*discs)[0])
    assert outliner.runner.passes == 1


def test_tracking_keeps_its_crop_and_follows_the_region_out_of_it():
    tracker = Tracker(outliner := zooming())
    for step in range(60):
        frame, truth = scene((400 + 6 * step, 500, 120))
        assert dice(tracker(Picture(frame, SIZE)).mask, truth) > 0.93
    assert outliner.runner.passes < 85


def test_tracking_leaves_a_crop_for_a_larger_region_outside_it():
    tracker = Tracker(zooming())
    assert tracker(Picture(scene((200, 200, 110))[0], SIZE)).found
    both, large = scene((200, 200, 110), (1200, 600, 420))[0], scene((1200, 600, 420))[1]
    assert dice([tracker(Picture(both, SIZE)) for _ in range(16)][-1].mask, large) > 0.95


def test_expected_dice_falls_with_the_maps_doubt_and_is_zero_or_none_without_an_outline_or_a_calibration():
    behaviour = Behaviour(dice_calibration=DiceCalibration(weights={"doubt": -1}, bias=0))
    frame, empty = scene((960, 540, 450))[0], scene()[0]
    sure, unsure = (Outliner(MarksRed(contrast), behaviour)(frame).expected_dice for contrast in (1, 0.05))
    assert sure > 0.95 and unsure < 0.7
    assert Outliner(MarksRed(), behaviour)(empty).expected_dice == 0
    assert Outliner(MarksRed())(frame).expected_dice is None


def test_the_calibration_recovers_a_known_law():
    rng = np.random.default_rng(0)
    signs = [{"doubt": doubt, "noise": noise} for doubt, noise in rng.normal(size=(2000, 2))]
    pairs = [(seen, 1 / (1 + np.exp(0.8 * seen["doubt"] - 2)) + rng.normal(0, 0.01)) for seen in signs]
    assert expected_dice(fit_calibration(pairs), {"doubt": 2.5, "noise": 1}) == pytest.approx(0.5, abs=0.01)
