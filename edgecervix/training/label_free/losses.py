"""The losses of Park et al. (2022). Maps are (N, K, H, W), and `responses` come before the softmax."""

import torch
from torch import Tensor
from torch.nn import functional

# The weights of the original W-Net's graph, for intensities from 0 to 255.
RADIUS, SIGMA_INTENSITY, SIGMA_DISTANCE = 5, 10.0, 4.0
_POOLING = 2
_CONTINUITY_WEIGHT = 5.0


def own_label_entropy(responses: Tensor) -> Tensor:
    return functional.cross_entropy(responses, responses.argmax(1))


def total_variation(maps: Tensor) -> Tensor:
    """The paper's sum over the pixels that have both neighbours, divided by their number and by K."""
    corner = maps[..., :-1, :-1]
    return ((maps[..., 1:, :-1] - corner).abs() + (maps[..., :-1, 1:] - corner).abs()).mean()


def ct_loss(responses: Tensor, variation_weight: float, *, of_responses: bool = False) -> Tensor:
    varying = responses if of_responses else responses.softmax(1)
    return own_label_entropy(responses) + variation_weight * total_variation(varying)


def feature_clustering_loss(responses: Tensor) -> Tensor:
    """Feature similarity, plus spatial continuity of the responses."""
    return ct_loss(responses, _CONTINUITY_WEIGHT, of_responses=True)


def soft_ncut(probabilities: Tensor, image: Tensor) -> Tensor:
    """K, less the share of each cluster's connections that stay within it."""
    side = 2 * RADIUS - 1

    def around(maps: Tensor) -> Tensor:
        return functional.unfold(maps, side, padding=RADIUS - 1).unflatten(1, (maps.shape[1], side * side))

    offsets = torch.arange(1 - RADIUS, RADIUS, device=image.device) ** 2
    distance = (offsets[:, None] + offsets).view(-1, 1)
    near = (-distance / SIGMA_DISTANCE**2).exp() * (distance < RADIUS**2) * around(torch.ones_like(image[:1, :1]))
    difference = (around(image) - image.flatten(2)[:, :, None]).square().mean(1, keepdim=True)
    weights, own = near * (-difference / SIGMA_INTENSITY**2).exp(), probabilities.flatten(2)
    within = (own * (weights * around(probabilities)).sum(2)).sum(2)
    overall = (own * weights.sum(2)).sum(2)
    return (probabilities.shape[1] - (within / overall.clamp(min=1e-8)).sum(1)).mean()


def pooled_ncut_loss(responses: Tensor, image: Tensor) -> Tensor:
    return soft_ncut(functional.avg_pool2d(responses.softmax(1), _POOLING), functional.avg_pool2d(image, _POOLING))


def reconstruction_loss(rebuilt: Tensor, image: Tensor) -> Tensor:
    """`rebuilt` runs from 0 to 1, and `image` from 0 to 255."""
    return functional.mse_loss(rebuilt.float(), image / 255)
