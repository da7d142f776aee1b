"""The label-free networks of Park et al. (2022): the W-Net's two halves, and the feature-clustering CNN."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from edgecervix.networks.layers import with_presence
from edgecervix.networks.unet import UNet

CLUSTERS = 2
_COMPONENTS, _FEATURES = 40, 100


class Clusterer(nn.Module):
    """Takes BGR from 0 to 255, (N, 3, H, W). Returns the cervix cluster's logits, and a presence logit."""

    def __init__(self, body: nn.Module, *, per_picture: bool = True) -> None:
        super().__init__()
        self.body = body
        # Without this, calling every pixel one cluster is the quickest way to agree with one's own labels.
        # Over a batch, one cluster for each whole picture would do as well, unless masks are there to learn from.
        self.normalise = nn.InstanceNorm2d(CLUSTERS) if per_picture else nn.BatchNorm2d(CLUSTERS)
        self.register_buffer("sign", torch.ones(()))  # -1 where the first cluster is the cervix

    def responses(self, image: Tensor) -> Tensor:
        return self.normalise(self.body(image / 255).float())

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        responses = self.responses(image)
        return with_presence((responses[:, 1:] - responses[:, :1]) * self.sign)


def wnet_encoder(depth: int, *, per_picture: bool = True) -> Clusterer:
    return Clusterer(UNet(3, CLUSTERS, depth, separable=True), per_picture=per_picture)


def wnet_decoder(depth: int) -> UNet:
    """From the clusters' probabilities back to the picture, from 0 to 1."""
    return UNet(CLUSTERS, 3, depth, separable=True)


def feature_clusterer() -> Clusterer:
    components = (
        nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True), nn.BatchNorm2d(outputs))
        for inputs, outputs in pairwise([3, *[_FEATURES] * _COMPONENTS])
    )
    return Clusterer(nn.Sequential(*components, nn.Conv2d(_FEATURES, CLUSTERS, 1)))
