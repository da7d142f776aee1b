import numpy as np
import pytest

from edgecervix.data.phantom import phantom
from edgecervix.imaging.overlap import box_of, dice
from edgecervix.training.data.batches import Examples, Pool
from edgecervix.training.data.views import random_view

LABEL = phantom(0, (320, 240))[1] * np.uint8(255)
RED = LABEL[..., None] * np.array([0, 0, 1], np.uint8)


def test_the_label_moves_with_the_picture_through_every_view():
    scores, shares = [], []
    for seed in range(200):
        image, label = random_view(np.random.default_rng(seed), RED, LABEL, (128, 128), keep_axes=False)
        scores.append(dice(image[..., 2].astype(int) - image[..., 0] > 127, label > 127))
        shares.append((label > 127).mean())
    assert min(scores) > 0.98 and 0.01 < min(shares) < 0.08 and max(shares) > 0.9


def test_a_box_stays_a_box():
    box = np.zeros_like(LABEL)
    box[50:200, 80:240] = 255
    for seed in range(50):
        label = random_view(np.random.default_rng(seed), RED, box, (128, 128), keep_axes=True)[1] > 127
        x0, y0, x1, y1 = box_of(label)
        assert label[y0:y1, x0:x1].mean() > 0.99


def test_an_example_depends_on_its_number_alone(samples):
    pools = [Pool(samples, 0.8), Pool([], 0.2)]
    whole, resumed = Examples(pools, (64, 64), 0, range(100)), Examples(pools, (64, 64), 0, range(60, 100))
    assert np.array_equal(whole[65]["image"], resumed[5]["image"])
    assert np.mean([whole[number]["present"] for number in range(100)]) == pytest.approx(0.8, abs=0.1)
