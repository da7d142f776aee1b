from dataclasses import replace

import pytest
import torch

from edgecervix.data.boxes import boxes_only, relaxed
from edgecervix.data.dataset import Dataset
from edgecervix.data.splits import training_split
from edgecervix.imaging.overlap import box_of
from edgecervix.networks.rcnn import LEVELS, RCNN, SHAPES, Detector
from edgecervix.networks.static_rcnn import StaticRCNN
from edgecervix.training.cross_dataset import fit_mask_head, schedule_for
from edgecervix.training.data.batches import Pool
from edgecervix.training.loop import Schedule, optimiser
from edgecervix.training.method import PAPER, QUICK
from edgecervix.training.methods.rcnn import Stages
from edgecervix.training.registry import training_request
from edgecervix.training.train import train
from tools.studies.rcnn_export import rcnn_of

LABEL = torch.zeros(2, 64, 64)
LABEL[:, 10:50, 14:58] = 1


def network(transfer, size_wh=(64, 64)):
    torch.manual_seed(0)
    return RCNN(Detector("resnet18", SHAPES[QUICK], size_wh, False, None), SHAPES[QUICK], transfer=transfer)


def losses(net, is_box):
    return net.losses(255 * torch.rand(2, 3, 64, 64), LABEL, torch.tensor(is_box))


@pytest.mark.parametrize("transfer", [False, True])
def test_a_box_trains_the_box_head_and_gives_no_mask_loss(transfer):
    found = losses(net := network(transfer), [True, True])
    sum(found.values()).backward()
    assert "mask" not in found and all(p.grad is None for p in net.mask_head.parameters())
    assert net.detector.heads.box_predictor.bbox_pred.weight.grad.any()
    assert losses(net, [True, False])["mask"] > 0


def test_the_mask_predictor_reads_the_box_weights_and_sends_them_no_gradient():
    losses(net := network(True), [False, False])["mask"].backward()
    assert all(p.grad is None for p in net.detector.heads.parameters())
    assert all(p.grad.any() for p in net.mask_head.parameters())
    before = net.masks(regions := torch.rand(1, 64, 14, 14))
    net.detector.heads.box_predictor.bbox_pred.weight.data += 0.1
    assert not torch.allclose(net.masks(regions), before)


def test_the_second_stage_leaves_the_first_as_it_was(samples, tmp_path):
    net = network(True)
    before = {key: value.clone() for key, value in net.state_dict().items()}
    fit_mask_head(net, [Pool(samples, 1)], [], Schedule(6, 64, 2, freeze_statistics=True), tmp_path)
    moved = {key for key, value in net.state_dict().items() if not value.equal(before[key])}
    assert moved == {key for key in before if key.startswith("mask_head.")}


def test_stage_wise_training_learns_its_detector_from_boxes_alone(samples, weights_of, tmp_path):
    options = {"steps": 2, "size": 64, "batch": 2, "stages": Stages.STAGE_WISE}
    request = training_request("maskx-rcnn", QUICK, tmp_path, encoder_weights=weights_of("resnet18"), **options)
    first, second = (
        rcnn_of(train(replace(request, out=tmp_path / str(n)), [*samples[:n], *map(boxes_only, samples[n:6])]))
        for n in (6, 2)
    )
    assert all(map(torch.equal, first.detector.parameters(), second.detector.parameters()))
    assert not all(map(torch.equal, first.mask_head.parameters(), second.mask_head.parameters()))


def test_static_pooling_is_torchvisions_on_every_level():
    net = network(False, (710, 532)).eval()
    levels = {name: torch.randn(1, 4, 544 // stride, 736 // stride) for name, stride in LEVELS.items()}
    boxes = torch.tensor([[0, 0, 90.5, 70], [200.3, 100, 500, 400.7], [20, 10, 710, 532]])
    pooled = StaticRCNN(net, (710, 532))._pooled(list(levels.values()), boxes, 14)
    assert torch.allclose(pooled, net.mask_pool(levels, [boxes], [(532, 710)]), atol=1e-4)


def test_a_mask_is_pasted_into_its_box():
    mask = torch.full((1, 1, 28, 28), 9.0)
    mask[..., 14:] = -9
    pasted = StaticRCNN(network(False), (64, 64))._pasted(mask, torch.tensor([[8.0, 20, 48, 60]]))
    assert box_of(pasted[0, 0].numpy() > 0) == (4, 10, 14, 30)


def test_the_papers_recipe(samples, tmp_path):
    plan = schedule_for(training_request("mask-rcnn", PAPER, tmp_path), None, samples)
    assert (plan.size_wh, plan.steps, plan.varied_share) == ((710, 532), 180_000, 0)
    assert (plan.batch, plan.batch * SHAPES[PAPER].rois) == (2, 512)
    rates = [plan.learning_rate * plan.rate_share(step) for step in (0, 79_999, 80_000, 119_999, 120_000)]
    assert rates == pytest.approx([1e-3, 1e-3, 1e-4, 1e-4, 1e-5])
    (group,) = optimiser(network(False), plan).param_groups
    assert (group["momentum"], group["weight_decay"]) == (0.9, 1e-4)


def test_under_the_papers_recipe_a_set_without_patient_ids_is_not_split(samples):
    nameless = Dataset("nameless", [replace(sample, case=None) for sample in samples])
    training, held_out, (note,) = training_split([nameless], [], 0.2, 0, by_image=False)
    assert (len(training), held_out) == (len(samples), []) and "not split" in note


def test_boxes_from_masks_and_relaxed_within_the_picture(samples):
    boxed = replace(boxes_only(samples[0]), box_from=lambda _: (5, 50, 100, 200))
    assert boxes_only(samples[0]).box() == box_of(samples[0].mask()) and boxed.mask() is None
    assert relaxed(boxed, "10", 0).box() == (0, 40, 110, 210)
    assert {relaxed(boxed, "random", seed).box()[2] - 100 for seed in range(300)} == set(range(36))
    assert relaxed(samples[0], "10", 0) is samples[0]
