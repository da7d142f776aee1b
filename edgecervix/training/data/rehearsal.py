"""Examples that keep a fine-tuned network from forgetting, made without the images that it first learnt from.

Its batch norms hold the statistics of those images. Other pictures are altered by gradient descent until they give the
same statistics (model inversion), and the network's own answers on them are their labels (self-distillation).
"""

import copy
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edgecervix.core.types import Image, Size
from edgecervix.data.phantom import phantom
from edgecervix.training.data.augment import random_look
from edgecervix.training.data.batches import Examples, Pool, Prepared
from edgecervix.training.data.views import random_view
from edgecervix.training.torch_runner import as_input

_BATCH, _STEPS, _GREY_LEVELS_A_STEP = 32, 30, 4.0
_PHANTOM_SHARE = 0.4


def rehearsal(network: nn.Module, site: Sequence[Pool], size_wh: Size, count: int, seed: int) -> list[Prepared]:
    network = copy.deepcopy(network).eval().requires_grad_(False).to(memory_format=torch.channels_last)
    prepared: list[Prepared] = []
    for batch in torch.from_numpy(np.array(list(_starts(site, size_wh, count, seed)))).split(_BATCH):
        images = _inverted(network, batch)
        logits, presence = network(as_input(images))
        labels = functional.interpolate(logits, size_wh[::-1], mode="bilinear")[:, 0].sigmoid()
        prepared += map(Prepared, images.numpy(), (255 * labels).round().byte().numpy(), (presence > 0).tolist())
    return prepared


def _starts(site: Sequence[Pool], size_wh: Size, count: int, seed: int) -> Iterator[Image]:
    rng, views = np.random.default_rng(seed), Examples(site, size_wh, seed + 1, range(count), wide_share=0.1)
    for number in range(count):
        if rng.random() < _PHANTOM_SHARE:
            image, mask = phantom(number, (256, 192))
            yield random_look(rng, *random_view(rng, image, mask * np.uint8(255), size_wh, keep_axes=False))
        else:
            yield np.asarray(views[number]["image"])


def _inverted(network: nn.Module, images: Tensor) -> Tensor:
    misfits: list[Tensor] = []

    def compare(norm: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
        mean = inputs[0].mean((0, 2, 3))
        spread = ((inputs[0] - mean[:, None, None]).square().mean((0, 2, 3)) + norm.eps).sqrt()
        off = (mean - norm.running_mean).square() + (spread - (norm.running_var + norm.eps).sqrt()).square()
        misfits.append((off / (norm.running_var + 1e-3)).mean())

    hooks = [norm.register_forward_pre_hook(compare) for norm in network.modules() if isinstance(norm, nn.BatchNorm2d)]
    pixels = images.float().requires_grad_()
    optimiser = torch.optim.Adam([pixels], _GREY_LEVELS_A_STEP)
    for _ in range(_STEPS):
        misfits.clear()
        network(as_input(pixels))
        optimiser.zero_grad()
        torch.stack(misfits).sum().backward()
        optimiser.step()
        pixels.data.clamp_(0, 255)
    for hook in hooks:
        hook.remove()
    return pixels.detach().round().byte()
