"""Losses for masks, for boxes and for presence. Each returns one value an image."""

import torch
from torch import Tensor
from torch.nn import functional

_ABSENT_WEIGHT = 0.3
_PRESENCE_WEIGHT = 0.3


def soft_dice_loss(probability: Tensor, target: Tensor) -> Tensor:
    probability, target = probability.flatten(1), target.flatten(1)
    return 1 - (2 * (probability * target).sum(1) + 1) / (probability.sum(1) + target.sum(1) + 1)


def mask_loss(logits: Tensor, mask: Tensor, cut_weight: float = 1.0) -> Tensor:
    """Cross-entropy plus Dice. An empty mask has no Dice to speak of, so it gets cross-entropy alone."""
    entropy = functional.binary_cross_entropy_with_logits(
        logits, mask, reduction="none", pos_weight=logits.new_tensor(cut_weight)
    ).mean((1, 2))
    return torch.where(
        mask.amax((1, 2)) > 0, entropy + soft_dice_loss(logits.sigmoid(), mask), _ABSENT_WEIGHT * entropy
    )


def projection_loss(logits: Tensor, box: Tensor) -> Tensor:
    """For a filled box: the region spans just its rows and columns, covers its middle, and stays inside it."""
    probability = logits.sigmoid()
    spans = sum(soft_dice_loss(probability.amax(axis), box.amax(axis)) for axis in (1, 2))
    rows, columns = (box.amax(axis) for axis in (2, 1))
    down, across = ((line.cumsum(1) - 0.5) / line.sum(1, keepdim=True).clamp(min=1) * 2 - 1 for line in (rows, columns))
    middle = (down[:, :, None] ** 2 + across[:, None, :] ** 2 < 0.75**2) * box
    known = middle + (1 - box)
    entropy = functional.binary_cross_entropy_with_logits(logits, middle, known, reduction="none").mean((1, 2))
    return 0.5 * spans + entropy


def training_loss(
    logits: Tensor, presence: Tensor, label: Tensor, is_box: Tensor, present: Tensor, cut_weight: float = 1.0
) -> Tensor:
    logits = functional.interpolate(logits.float(), label.shape[1:], mode="bilinear")[:, 0]
    region = mask_loss(logits[~is_box], label[~is_box], cut_weight).sum()
    if is_box.any():
        region = region + projection_loss(logits[is_box], label[is_box]).sum()
    seen = functional.binary_cross_entropy_with_logits(presence.float(), present.float())
    return region / len(label) + _PRESENCE_WEIGHT * seen
