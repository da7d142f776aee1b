"""EdgeNet: a trimmed MobileNetV4 encoder, a light decoder and a presence head."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from edgecervix.networks.layers import Depthwise

ENCODER = "mobilenetv4_conv_small.e2400_r224_in1k"
_DEEP_BLOCKS = 4  # of six; the last two cost a tenth of the time
_WIDTH = 32
# The pretrained encoder has a few channels twenty times stronger than the rest, which would use up INT8's range.
_ACTIVATION_LIMIT = 8.0
_NORM_LIMIT = 3.0


def _activation() -> nn.Module:
    return nn.Hardtanh(0.0, _ACTIVATION_LIMIT, inplace=True)


def _block(inputs: int, outputs: int, kernel: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), _activation())


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear")


class EdgeNet(nn.Module):
    """Takes BGR from 0 to 255, (N, 3, H, W). Returns logits at a quarter of that size, and a presence logit."""

    def __init__(self, pretrained: bool = False, weights_file: str | None = None) -> None:
        super().__init__()
        overlay = {"file": weights_file} if weights_file else None
        encoder = timm.create_model(ENCODER, pretrained=pretrained, pretrained_cfg_overlay=overlay)
        _absorb_normalisation(encoder)
        for module in list(encoder.modules()):
            if isinstance(module, nn.Conv2d) and module.groups > 1:
                module.__class__ = Depthwise
            elif isinstance(module, nn.BatchNorm2d):
                for parameter in module.parameters():
                    parameter.data.clamp_(-_NORM_LIMIT, _NORM_LIMIT)
                if isinstance(module.act, nn.ReLU):
                    module.act = _activation()
        # The first layer's filters suit any picture, and training them would take a fifth of each step.
        self.stem = nn.Sequential(encoder.conv_stem, encoder.bn1).requires_grad_(False)
        self.stages = nn.ModuleList(
            [nn.Sequential(*encoder.blocks[:2]), encoder.blocks[2], encoder.blocks[3][:_DEEP_BLOCKS]]
        )
        self.laterals = nn.ModuleList(_block(channels, _WIDTH) for channels in (64, 96, 128))
        self.merges = nn.ModuleList(_block(_WIDTH, _WIDTH, 3) for _ in range(2))
        self.head = nn.Conv2d(_WIDTH, 4, 3, padding=1)
        self.presence_features = _block(128, 128)
        self.presence = nn.Conv2d(128, 1, 1)

    def encoder_parameters(self) -> list[nn.Parameter]:
        return [*self.stem.parameters(), *self.stages.parameters()]

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.stages[0](self.stem(image))
        middle = self.stages[1](fine)
        coarse = self.stages[2](middle)
        merged = self.merges[1](_doubled(self.laterals[2](coarse)) + self.laterals[1](middle))
        merged = self.merges[0](_doubled(merged) + self.laterals[0](fine))
        presence = self.presence(self.presence_features(coarse).mean((2, 3), keepdim=True))
        return functional.pixel_shuffle(self.head(merged), 2), presence.flatten()


def in_eight_bits(weight: Tensor) -> Tensor:
    """Filters that INT8 holds exactly. Each kernel keeps its sum, or an edge filter would answer to brightness."""
    step = weight.abs().amax((1, 2, 3), keepdim=True) / 127
    running = (weight / step).flatten(2).cumsum(2).round()
    return functional.pad(running, (1, 0)).diff().view(weight.shape) * step


@torch.no_grad()
def _absorb_normalisation(encoder: nn.Module) -> None:
    """Move the encoder's RGB order, mean and spread into its first layer, so that a frame needs no arithmetic."""
    mean, spread = (torch.tensor(encoder.pretrained_cfg[key]).view(1, 3, 1, 1) for key in ("mean", "std"))
    weight = in_eight_bits(encoder.conv_stem.weight / spread)
    # The factor of 255 goes into the batch norm's statistics: weights that small would train badly.
    encoder.bn1.running_mean.add_((weight * mean).sum((1, 2, 3))).mul_(255)
    encoder.bn1.running_var.add_(encoder.bn1.eps).mul_(255**2)
    encoder.conv_stem.weight.copy_(weight.flip(1))
