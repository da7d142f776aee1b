import json
from pathlib import Path

import numpy as np
import pytest
import segmentation_models_pytorch as smp
import torch
from torch import nn

from edgecervix.backends.onnxruntime import OnnxRunner
from edgecervix.data.phantom import phantom
from edgecervix.engines.importing import Preprocessing, import_onnx
from edgecervix.imaging.images import read_image
from edgecervix.imaging.outlines import probabilities
from edgecervix.imaging.sampling import shrink
from edgecervix.inference.outliner import Outliner

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
OPTIONS = ["--size", "64", "--channels", "rgb", "--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225"]


def prepared(bgr):
    rgb = shrink(bgr, (64, 64))[..., ::-1] / 255
    return torch.tensor((rgb - MEAN) / STD, dtype=torch.float32).permute(2, 0, 1)[None]


@pytest.fixture(scope="module")
def unet(samples, tmp_path_factory):
    torch.manual_seed(0)
    network = smp.Unet("resnet18", encoder_weights=None, encoder_depth=3, decoder_channels=(32, 16, 16))
    images = torch.cat([prepared(read_image(sample.image)) for sample in samples])
    masks = torch.tensor(np.stack([shrink(sample.mask().astype(np.float32), (64, 64)) for sample in samples]))
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 120)
    for _ in range(120):
        batch = torch.randint(len(images), (6,))
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(network(images[batch])[:, 0], masks[batch]).backward()
        optimizer.step(), schedule.step()
    torch.onnx.export(network.eval(), (images[:1],), path := tmp_path_factory.mktemp("unet") / "their.onnx")
    return path


def test_a_plain_unet_goes_through_build_engine_and_stream(cli, unet, phantoms):
    built = cli("build-engine", unet, "--data", phantoms, "--precision", "int8", "--out", "e", *OPTIONS)
    assert built.status == 0 and "may outline things that are no cervix" in built.out
    manifest = json.loads(Path("e/engine.json").read_text())
    assert manifest["gate"]["source"] == "measured" and manifest["gate"]["comparison"]["fp32_dice"] > 0.93
    streamed = cli("stream", "--demo", "--display", "none", "--frames", 3, "--engine", "e")
    assert streamed.status == 0 and "model their" in streamed.out


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_nvidias_builder_accepts_it(cli, unet, phantoms, precision):
    pytest.importorskip("tensorrt_rtx")
    assert (
        cli(
            "build-engine", unet, "--data", phantoms, "--backend", "tensorrt", "--precision", precision, *OPTIONS
        ).status
        == 0
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (OPTIONS[:2], "Give --channels, --mean, --std"),
        (["--size", "96", *OPTIONS[2:]], "Correct --size"),
        ([*OPTIONS[:-1], "58,57,57"], "Divide"),
        ([*OPTIONS, "--precision", "int8"], "--data"),
    ],
)
def test_nothing_is_guessed(cli, unet, options, message):
    ran = cli("build-engine", unet, *options)
    assert ran.status == 2 and message in ran.err


@pytest.mark.parametrize(
    ("classes", "last"), [(1, nn.Identity()), (1, nn.Sigmoid()), (2, nn.Identity()), (2, nn.Softmax(1))]
)
def test_the_wrapped_graph_computes_what_the_network_does(classes, last):
    torch.manual_seed(1)
    body, picture = nn.Conv2d(3, classes, 3, padding=1).eval(), phantom(0)[0]
    torch.onnx.export(nn.Sequential(body, last).eval(), (prepared(picture),), "net.onnx")
    logits = body(prepared(picture))[0].detach()
    expected = logits.softmax(0)[1] if classes == 2 else logits[0].sigmoid()
    model = import_onnx(Path("net.onnx"), Preprocessing((64, 64), True, MEAN, STD, 1 if classes == 2 else None))
    got, presence = Outliner(OnnxRunner(model.graph)).maps(picture)
    assert np.abs(probabilities(got) - expected.numpy()).max() < 2e-3
    assert presence == pytest.approx(float(expected.max()), abs=2e-3)
