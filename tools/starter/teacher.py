"""The teacher: DINOv2-small with its upper half fine-tuned, and the masks that it gives the student."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Dinov2Model

from edgecervix.core.files import write_file
from edgecervix.core.types import Box, Image
from edgecervix.data.dataset import Sample
from edgecervix.data.tables import format_table
from edgecervix.imaging.images import read_image, size_of
from edgecervix.imaging.outlines import trace
from edgecervix.imaging.png import encode_mask
from edgecervix.imaging.result import Result
from edgecervix.imaging.sampling import shrink
from edgecervix.imaging.zoom import crop_around
from edgecervix.training.data.pseudo_labels import fitted_to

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


def _prompted(teacher: Teacher, image: Image, box: Box) -> Result:
    """The teacher's outline of a crop about the box, which shows it a small cervix large, fitted to the box."""
    size_wh = size_of(image)
    x0, y0, x1, y1 = np.rint(np.multiply(crop_around(tuple(np.divide(box, size_wh * 2)), size_wh), size_wh * 2)).astype(
        int
    )
    seen = teacher.outline(image[y0:y1, x0:x1])
    return fitted_to(box, size_wh, Result(seen.outline + np.float32([x0, y0]), seen.confidence, size_wh))


def write_teacher_masks(teacher: Teacher, samples: Iterable[Sample], folder: Path) -> None:
    """A dataset of model-labelled masks. Unlabelled pictures in which the teacher sees no cervix are left out."""
    rows = [("file", "case", "phase", "source")]
    for sample in samples:
        image, box = read_image(sample.image), sample.box()
        result = _prompted(teacher, image, box) if box else teacher.outline(image)
        if result.found:
            write_file(folder / "images" / sample.image.name, sample.image.read_bytes(), durable=False)
            write_file(folder / "masks" / f"{sample.image.stem}.png", encode_mask(result.mask), durable=False)
            rows.append((f"images/{sample.image.name}", sample.case or "", sample.phase or "", "model-labelled"))
    write_file(folder / "metadata.csv", format_table(rows))
