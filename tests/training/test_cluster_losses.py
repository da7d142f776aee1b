import math
from itertools import product

import pytest
import torch

from edgecervix.training.label_free import losses

# The second cluster's probabilities are 3/4, 1/4 in the top row, and 9/10, 1/2 below.
RESPONSES = torch.stack([torch.zeros(2, 2), torch.tensor([[3, 1 / 3], [9, 1]]).log()])[None]
ENTROPY = -(2 * math.log(3 / 4) + math.log(9 / 10) + math.log(1 / 2)) / 4


def test_cross_entropy_against_its_own_labels():
    assert losses.own_label_entropy(RESPONSES).item() == pytest.approx(ENTROPY)


def test_the_ct_loss_adds_the_variation_of_the_probabilities():
    # Only the top left pixel has both neighbours: 0.15 down and 0.5 across, in each cluster.
    assert losses.ct_loss(RESPONSES, 1).item() == pytest.approx(ENTROPY + 0.65)


def test_feature_clustering_adds_five_times_the_variation_of_the_responses():
    # ln 3 down and 2 ln 3 across in one channel, and nothing in the other.
    assert losses.feature_clustering_loss(RESPONSES).item() == pytest.approx(ENTROPY + 5 * 1.5 * math.log(3))


def test_reconstruction_is_on_a_scale_of_one():
    assert losses.reconstruction_loss(torch.tensor([0.5, 1.0]), torch.tensor([0.0, 255])).item() == 0.125


def test_the_soft_ncut_of_two_pixels():
    # Each pixel is its own cluster. It holds itself by 1, and the other by exp(-10² / 10² - 1 / 4²).
    image, link = torch.tensor([0.0, 10]).view(1, 1, 1, 2), math.exp(-1 - 1 / 16)
    assert losses.soft_ncut(torch.eye(2).view(1, 2, 1, 2), image).item() == pytest.approx(2 - 2 / (1 + link))


def test_the_pooled_soft_ncut_against_a_sum_over_every_pair():
    torch.manual_seed(0)
    responses, image = 3 * torch.randn(1, 2, 12, 14), 60 * torch.rand(1, 3, 12, 14)
    p, colours = (x[0].view(-1, 6, 2, 7, 2).mean((2, 4)).numpy() for x in (responses.softmax(1), image))
    within, overall = [0, 0], [0, 0]
    for (y, x), (v, u), k in product(*[list(product(range(6), range(7)))] * 2, range(2)):
        if (distance := math.hypot(y - v, x - u)) < 5:
            weight = math.exp(-((colours[:, y, x] - colours[:, v, u]) ** 2).mean() / 100 - distance**2 / 16)
            within[k] += weight * p[k, y, x] * p[k, v, u]
            overall[k] += weight * p[k, y, x]
    expected = 2 - within[0] / overall[0] - within[1] / overall[1]
    assert losses.pooled_ncut_loss(responses, image).item() == pytest.approx(expected, rel=1e-4)
