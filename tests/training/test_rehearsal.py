import numpy as np
import torch
from torch import nn

from edgecervix.networks.layers import with_presence
from edgecervix.training.data.batches import Examples, Pool
from edgecervix.training.data.rehearsal import rehearsal


class KnowsGreenPictures(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm2d(3)
        self.norm.running_mean, self.norm.running_var = torch.tensor([90.0, 160, 90]), torch.full((3,), 900.0)

    def forward(self, image):
        return with_presence(self.norm(image)[:, 1:2])


def test_pictures_take_on_the_networks_statistics_and_its_own_answers(samples):
    network = KnowsGreenPictures()
    prepared = rehearsal(network, [Pool(samples, 1)], (32, 32), 16, 0)
    images, labels = np.array([one.image for one in prepared]), np.array([one.label for one in prepared])
    assert np.abs(images.mean((0, 1, 2)) - (90, 160, 90)).max() < 10
    assert np.abs(labels - 255 / (1 + np.exp((160.0 - images[..., 1]) / 30))).max() < 1
    assert network.training and network.norm.weight.requires_grad

    drawn = Examples([Pool([], 1, prepared=prepared)], (32, 32), 0, range(9))
    assert all(np.array_equal(drawn[n]["label"] > 128, drawn[n]["image"][..., 1] > 160) for n in range(9))
