"""The teacher: DINOv2-small with its upper half fine-tuned."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Dinov2Model

from edgecervix.core.types import Image
from edgecervix.imaging.images import size_of
from edgecervix.imaging.outlines import trace
from edgecervix.imaging.result import Result
from edgecervix.imaging.sampling import shrink

NAME = "facebook/dinov2-small"
SIZE = 224
_FROZEN_LAYERS = 5


class Teacher(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = Dinov2Model.from_pretrained(NAME)
        for frozen in (self.backbone.embeddings, self.backbone.encoder.layer[:_FROZEN_LAYERS]):
            frozen.requires_grad_(False)
        self.head = nn.Sequential(
            nn.Conv2d(2 * 384, 128, 1),
            nn.GELU(),
            nn.Conv2d(128, 128, 3, padding=1),
            nn.GELU(),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            nn.Conv2d(128, 32, 3, padding=1),
            nn.GELU(),
            nn.Conv2d(32, 1, 3, padding=1),
        )
        self.presence = nn.Linear(384, 1)
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1))
        self.register_buffer("spread", 255 * torch.tensor([0.229, 0.224, 0.225]).view(1, 3, 1, 1))

    def encoder_parameters(self) -> list[nn.Parameter]:
        return list(self.backbone.parameters())

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        out = self.backbone((image.flip(1) - self.mean) / self.spread, output_hidden_states=True)
        tokens = torch.cat([out.last_hidden_state, functional.layer_norm(out.hidden_states[6], (384,))], 2)
        grid = tokens[:, 1:].unflatten(1, (image.shape[2] // 14, -1)).permute(0, 3, 1, 2)
        return self.head(grid), self.presence(out.pooler_output).flatten()

    @torch.no_grad()
    def outline(self, image: Image) -> Result:
        """Averaged over the picture and its mirror image."""
        batch = torch.from_numpy(shrink(image, (SIZE, SIZE))[None]).permute(0, 3, 1, 2).float()
        with torch.autocast("cpu"):
            logits, presence = self(torch.cat([batch, batch.flip(3)]))
        merged = (logits[0, 0].float() + logits[1, 0].float().flip(1)) / 2
        return trace(merged.numpy(), float(presence.float().sigmoid().mean()), size_of(image))
