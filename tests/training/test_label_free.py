import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.optim.optimizer import register_optimizer_step_post_hook

from edgecervix.data.phantom import phantom
from edgecervix.formats.model import Model
from edgecervix.imaging.overlap import dice
from edgecervix.networks.wnet import Clusterer
from edgecervix.training.label_free import loop as cluster_loop
from edgecervix.training.label_free.clustering import networks
from edgecervix.training.label_free.clusters import Review, centre_distance, review
from edgecervix.training.label_free.guide import GUIDE, Guide
from edgecervix.training.label_free.loop import ClusterTask
from edgecervix.training.label_free.plan import Clustering, Plan, WholeStep
from edgecervix.training.trainer import run_task

PICTURES = [phantom(seed, (16, 16))[0] for seed in range(4)]
DISC = (centre_distance(16, 16) < 0.7).astype(np.float32)


def tiny_task(method, **settings):
    decoder = None if method is Clustering.FEATURE_CLUSTERING else nn.Conv2d(2, 3, 1)
    return ClusterTask(Clusterer(nn.Conv2d(3, 2, 3, padding=1)), decoder, PICTURES, Plan(method, batch=2, **settings))


@pytest.mark.parametrize(
    ("method", "millions"),
    [
        (Clustering.NCUT_WNET, 12.3),
        (Clustering.CT_WNET, 12.3),
        (Clustering.FEATURE_CLUSTERING, 3.55),
        (Clustering.EW_WNET, 3.27),
    ],
)
def test_the_papers_parameter_counts(method, millions):
    count = sum(p.numel() for part in networks(method) if part for p in part.parameters())
    assert count == pytest.approx(millions * 1e6, rel=0.01)


@pytest.mark.parametrize("method", list(Clustering))
@pytest.mark.parametrize("training", [True, False])
def test_the_clusters_divide_each_picture_and_do_not_sort_whole_pictures(method, training):
    torch.manual_seed(0)
    flat = [160 + 0.1 * picture.astype(np.float32) for picture in PICTURES]
    batch = torch.tensor(np.array([picture * light for picture, light in zip(flat, (0.2, 0.3, 1.2, 1.3), strict=True)]))
    encoder = networks(method)[0]
    for module in encoder.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0  # so that one batch sets the statistics that the exported graph would hold
    with torch.no_grad():
        encoder(batch.permute(0, 3, 1, 2))
        shares = (encoder.train(training)(batch.permute(0, 3, 1, 2))[0] > 0).float().mean((1, 2, 3))
    assert ((shares > 0.25) & (shares < 0.75)).all()


ALONE, WHOLE = {"encoder": 7e-5}, {"encoder": 7e-5, "decoder": 1e-3}


@pytest.mark.parametrize(
    ("method", "settings", "epochs", "expected"),
    [
        (Clustering.EW_WNET, {}, 16, ([ALONE] * 14 + [WHOLE] * 2) * 2),
        (
            Clustering.EW_WNET,
            {"encoder_epochs": 1, "whole_step": WholeStep.BATCH},
            3,
            [ALONE, ALONE, WHOLE, ALONE, ALONE],
        ),
        (
            Clustering.EW_WNET,
            {"encoder_epochs": 1, "whole_encoder_rate": 1e-3},
            2,
            [ALONE] * 2 + [{"encoder": 1e-3, "decoder": 1e-3}] * 2,
        ),
        (Clustering.CT_WNET, {}, 1, [ALONE, WHOLE] * 2),
        (Clustering.NCUT_WNET, {}, 1, [ALONE, WHOLE] * 2),
        (Clustering.FEATURE_CLUSTERING, {}, 1, [{"encoder": 0.1}] * 2),
    ],
)
def test_the_order_of_updates_and_the_weights_that_each_moves(method, settings, epochs, expected, tmp_path):
    task, updates = tiny_task(method, **settings), []
    watched = {"encoder": task.encoder.body} | ({"decoder": task.decoder} if task.decoder else {})
    last = {name: layer.weight.detach().clone() for name, layer in watched.items()}

    def record(optimiser, *_):
        rates = {id(p): group["lr"] for group in optimiser.param_groups for p in group["params"]}
        moved = [name for name, layer in watched.items() if not layer.weight.equal(last[name])]
        updates.append({name: rates[id(watched[name].weight)] for name in moved})
        last.update({name: layer.weight.detach().clone() for name, layer in watched.items()})

    with register_optimizer_step_post_hook(record):
        run_task(task, epochs, tmp_path)
    assert updates == expected


def test_the_surest_epoch_that_has_not_collapsed_is_kept_across_a_resume(monkeypatch, tmp_path):
    reviews = iter([(0.7, False, True), (0.8, False, False), (0.99, True, True), (0.75, False, True)])
    monkeypatch.setattr(cluster_loop, "review", lambda _: Review(*next(reviews)))
    run_task(first := tiny_task(Clustering.EW_WNET), 2, tmp_path)
    run_task(resumed := tiny_task(Clustering.EW_WNET), 4, tmp_path)
    assert (resumed.kept_epoch, resumed.collapsed_epochs, resumed.kept.sign) == (2, 1, -1)
    assert resumed.kept.body.weight.equal(first.encoder.body.weight)
    assert not resumed.kept.body.weight.equal(resumed.encoder.body.weight)


@pytest.mark.parametrize(
    ("maps", "collapsed"), [([DISC] * 4, False), ([0 * DISC] * 4, True), ([0 * DISC, 0 * DISC + 1] * 2, True)]
)
def test_a_collapse_is_noticed_however_confident(maps, collapsed):
    found = review(zip(PICTURES, maps, strict=True))
    assert (found.collapsed, found.confidence) == (collapsed, 1)


def test_the_cervix_is_the_central_cluster_or_else_the_tissue_coloured_one():
    assert review([(PICTURES[0], DISC)]).second_is_cervix and not review([(PICTURES[0], 1 - DISC)]).second_is_cervix
    image, left = np.full((16, 16, 3), 120, np.uint8), np.zeros((16, 16))
    image[:, :8], left[:, :8] = (120, 110, 200), 1
    assert review([(image, left)]).second_is_cervix and not review([(image, 1 - left)]).second_is_cervix


def test_a_collapse_is_never_exported(cli, phantoms, monkeypatch):
    monkeypatch.setattr(cluster_loop, "review", lambda _: Review(1.0, True, True))
    ran = cli("train", "ew-wnet", phantoms, "--recipe", "paper", "--epochs", 1, "--size", 32, "--out", "run")
    assert ran.status == 3 and "collapsed" in ran.err and not Path("run/model.json").exists()


def test_the_guide_finds_regions_that_its_central_disc_misses():
    rng = np.random.default_rng(0)
    truth = np.array([np.roll(centre_distance(16, 16) < 0.62, rng.integers(-3, 4, 2), (0, 1)) for _ in range(40)])
    features = torch.tensor(truth.reshape(40, -1, 1) * rng.normal(size=24) + rng.normal(size=(40, 256, 24))).float()
    guide = Guide(features, truth.mean())
    assert np.mean([dice(centre_distance(16, 16) < 0.62, mask) for mask in truth]) < 0.75
    assert np.mean([dice(guide.logits(one) > 0, mask) for one, mask in zip(features, truth, strict=True)]) > 0.93


@pytest.mark.parametrize("recipe", ["paper", "guided"])
def test_the_same_weights_with_the_labels_deleted_or_damaged(cli, phantoms, weights_of, recipe):
    length = ["--epochs", 5] if recipe == "paper" else ["--steps", 4, "--guide-weights", weights_of(GUIDE)]
    for name in ("labelled", "bare"):
        Path(name, "images").mkdir(parents=True)
        for image in sorted(phantoms.glob("images/*"))[:20]:
            shutil.copy(image, Path(name, "images"))
    shutil.copytree(phantoms / "masks", "labelled/masks")
    Path("labelled/boxes.json").write_text("opening this would be an error")
    for name in ("labelled", "bare"):
        ran = cli(
            "train", "ew-wnet", name, "--recipe", recipe, "--size", 32, "--batch", 2, *length, "--out", f"{name}-run"
        )
        assert ran.status == 0 and f"{recipe} recipe" in ran.out, ran.err
    assert Model.open(Path("labelled-run")).weights() == Model.open(Path("bare-run")).weights()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ew-wnet", "--epochs", 3], "add --recipe paper"),
        (["ct-wnet", "--recipe", "guided"], "no guided recipe"),
        (["mask-rcnn", "--stages", "stage-wise"], "--stages means nothing"),
        (["mask-rcnn", "--relax-boxes", "wide"], "number of pixels"),
        (["ew-wnet", "--guide-weights", "absent.safetensors"], "absent.safetensors"),
        (["maskx-rcnn", "--encoder-weights", "absent.safetensors"], "absent.safetensors"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(cli, phantoms, arguments, message):
    ran = cli("train", arguments[0], phantoms, *arguments[1:], "--out", "run")
    assert ran.status == 2 and message in ran.err
