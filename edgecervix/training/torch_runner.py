"""Runs a network in training through the same path from pixels to outline as an engine."""

import numpy as np
import torch
from torch import Tensor, nn

from edgecervix.core.types import Array, Size


class TorchRunner:
    def __init__(self, network: nn.Module, size_wh: Size) -> None:
        self._network = network
        self.image = np.zeros((size_wh[1], size_wh[0], 3), np.uint8)

    @torch.no_grad()
    def infer(self) -> tuple[Array, float]:
        device = next(self._network.parameters()).device
        logits, presence = self._network(as_input(torch.from_numpy(self.image[None]).to(device)))
        return logits[0, 0].float().cpu().numpy(), float(presence.float().sigmoid())

    def close(self) -> None:
        """The network belongs to the caller."""


def as_input(images: Tensor) -> Tensor:
    return images.float().permute(0, 3, 1, 2)  # already channels-last in memory
