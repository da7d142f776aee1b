"""Mask R-CNN and MaskX R-CNN from torchvision's parts, as they are trained. `static_rcnn` is what is exported."""

from dataclasses import dataclass
from pathlib import Path

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import RoIHeads, fastrcnn_loss
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign, masks_to_boxes, roi_align

from edgecervix.core.types import Size
from edgecervix.networks.layers import padded
from edgecervix.networks.mask_heads import CERVIX, MASK_SIDE, POOLED_SIDE, MaskHead, TransferMaskHead

LEVELS = {"3": 8, "4": 16, "5": 32}  # the pyramid of the paper's Figure 3, and its strides
BOX_SIDE, SAMPLES = 7, 2
_ANCHOR_SHARES = ((1 / 8, 1 / 5.6), (1 / 4, 1 / 2.8), (1 / 2, 1 / 1.4))  # of the shorter edge, on each level


@dataclass(frozen=True)
class Shape:
    """How wide the network is, and how many regions it looks at in one image."""

    channels: int
    hidden: int
    proposals: int
    rois: int
    positive_share: float
    mask_rois: int


# By recipe.
SHAPES = {
    "paper": Shape(channels=256, hidden=1024, proposals=2000, rois=256, positive_share=0.25, mask_rois=64),
    "quick": Shape(channels=64, hidden=256, proposals=64, rois=32, positive_share=0.5, mask_rois=3),
}


class _FloatRPNHead(RPNHead):
    def forward(self, features: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """Boxes are decoded in the type of these outputs, and bfloat16 would round them to whole pixels."""
        scores, deltas = super().forward(features)
        return [level.float() for level in scores], [level.float() for level in deltas]


def backbone_name(backbone: str) -> str:
    return f"{backbone}.a1_in1k"


class Detector(nn.Module):
    """Faster R-CNN. It takes BGR from 0 to 255, (N, 3, H, W)."""

    def __init__(self, backbone: str, shape: Shape, size_wh: Size, pretrained: bool, weights_file: Path | None) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            backbone_name(backbone),
            pretrained=pretrained,
            pretrained_cfg_overlay={"file": str(weights_file)} if weights_file else None,
            features_only=True,
            out_indices=(2, 3, 4),
        )
        self.backbone.conv1.weight.data = self.backbone.conv1.weight.data.flip(1)
        for name in ("mean", "std"):
            self.register_buffer(name, 255 * torch.tensor(self.backbone.pretrained_cfg[name][::-1]).view(1, 3, 1, 1))
        norms = (module for module in self.backbone.modules() if isinstance(module, nn.BatchNorm2d))
        for frozen in (self.backbone.conv1, self.backbone.layer1, *norms):
            frozen.requires_grad_(False)
        self.pyramid = FeaturePyramidNetwork(self.backbone.feature_info.channels(), shape.channels)
        sizes = tuple(tuple(round(share * min(size_wh)) for share in level) for level in _ANCHOR_SHARES)
        anchors = AnchorGenerator(sizes, ((0.5, 1.0, 2.0),) * len(sizes))
        self.rpn = RegionProposalNetwork(
            anchors,
            _FloatRPNHead(shape.channels, anchors.num_anchors_per_location()[0]),
            fg_iou_thresh=0.7,
            bg_iou_thresh=0.3,
            batch_size_per_image=shape.rois,
            positive_fraction=0.5,
            pre_nms_top_n=dict.fromkeys(("training", "testing"), shape.proposals),
            post_nms_top_n=dict.fromkeys(("training", "testing"), shape.proposals),
            nms_thresh=0.7,
        )
        self.heads = RoIHeads(
            MultiScaleRoIAlign(list(LEVELS), BOX_SIDE, SAMPLES),
            TwoMLPHead(shape.channels * BOX_SIDE**2, shape.hidden),
            FastRCNNPredictor(shape.hidden, 2),
            fg_iou_thresh=0.5,
            bg_iou_thresh=0.5,
            batch_size_per_image=shape.rois,
            positive_fraction=shape.positive_share,
            bbox_reg_weights=None,
            score_thresh=0.0,
            nms_thresh=0.5,
            detections_per_img=1,
        )

    def features(self, image: Tensor) -> tuple[ImageList, dict[str, Tensor]]:
        pixels = padded((image - self.mean) / self.std, max(LEVELS.values()))
        levels = self.pyramid(dict(zip(LEVELS, self.backbone(pixels), strict=True)))
        return ImageList(pixels, [image.shape[2:]] * len(image)), {name: x.float() for name, x in levels.items()}


class RCNN(nn.Module):
    def __init__(self, detector: Detector, shape: Shape, *, transfer: bool) -> None:
        super().__init__()
        self.detector, self._mask_rois = detector, shape.mask_rois
        self.mask_pool = MultiScaleRoIAlign(list(LEVELS), POOLED_SIDE, SAMPLES)
        self.mask_head = (TransferMaskHead if transfer else MaskHead)(shape.channels, shape.hidden)

    def encoder_parameters(self) -> list[nn.Parameter]:
        return list(self.detector.backbone.parameters())

    def masks(self, regions: Tensor) -> Tensor:
        return self.mask_head(regions, self.detector.heads.box_predictor).float()

    def losses(self, image: Tensor, label: Tensor, is_box: Tensor) -> dict[str, Tensor]:
        """`label` runs from 0 to 1, with a box drawn filled. A frozen detector has no loss of its own."""
        images, features = self.detector.features(image)
        targets, heads = [_target(one) for one in label], self.detector.heads
        proposals, losses = self.detector.rpn(images, features, targets)
        rois, _, classes, deltas = heads.select_training_samples(proposals, targets)
        if heads.box_predictor.cls_score.weight.requires_grad:
            outputs = heads.box_predictor(heads.box_head(heads.box_roi_pool(features, rois, images.image_sizes)))
            losses["class"], losses["box"] = fastrcnn_loss(*(output.float() for output in outputs), classes, deltas)
        else:
            losses = {}
        # From the end, where the true box is: torchvision appends it to the proposals.
        chosen = [
            boxes[(kinds == CERVIX) & ~only_box][-self._mask_rois :]
            for boxes, kinds, only_box in zip(rois, classes, is_box, strict=True)
        ]
        if any(map(len, chosen)):
            logits = self.masks(self.mask_pool(features, chosen, images.image_sizes))
            truth = roi_align(label[:, None], chosen, MASK_SIDE, sampling_ratio=SAMPLES, aligned=True)
            losses["mask"] = functional.binary_cross_entropy_with_logits(logits, truth.float())
        return losses


def _target(label: Tensor) -> dict[str, Tensor]:
    inside = label[None] > 0.5
    boxes = masks_to_boxes(inside) + label.new_tensor([0, 0, 1, 1]) if inside.any() else label.new_zeros(0, 4)
    return {"boxes": boxes, "labels": torch.full((len(boxes),), CERVIX, device=label.device)}
