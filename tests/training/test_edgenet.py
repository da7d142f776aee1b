import torch

from edgecervix.networks.edgenet import EdgeNet, in_eight_bits


def test_the_first_layer_is_whole_in_eight_bits():
    weight = EdgeNet().stem[0].weight
    steps = weight / weight.abs().amax((1, 2, 3), keepdim=True) * 127
    assert (steps - steps.round()).abs().max() < 1e-3


def test_a_rounded_edge_filter_stays_blind_to_brightness():
    weight = torch.randn((32, 3, 3, 3), generator=torch.Generator().manual_seed(0))
    weight -= weight.mean((2, 3), keepdim=True)
    rounded = in_eight_bits(weight)
    assert rounded.sum((2, 3)).abs().max() < 1e-5
    assert (rounded - weight).abs().max() <= weight.abs().max() / 127
