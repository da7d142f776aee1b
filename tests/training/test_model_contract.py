"""What every method's model must do, after the briefest training."""

import numpy as np
import onnx
import pytest

from edgecervix import Segmenter
from edgecervix.backends.onnxruntime import OnnxRunner
from edgecervix.backends.registry import BACKENDS
from edgecervix.backends.tensorrt.lint import lint
from edgecervix.core.choices import BackendName, Precision, Variant
from edgecervix.data.phantom import phantom
from edgecervix.engines.rewrite.calibration import Calibration, calibrate
from edgecervix.engines.rewrite.variants import run_as_written, write_variant
from edgecervix.engines.search import BuildRequest, build
from edgecervix.formats.graphs import contract_faults
from edgecervix.formats.model import Model
from edgecervix.inference.outliner import Outliner
from edgecervix.networks.edgenet import ENCODER
from edgecervix.training.method import PAPER, QUICK
from edgecervix.training.registry import METHODS, training_request
from edgecervix.training.train import train

PICTURES = [phantom(seed, (160, 120))[0] for seed in range(4)]


@pytest.fixture(scope="module", params=list(METHODS))
def model(request, samples, weights_of, tmp_path_factory):
    method = request.param
    if "rcnn" in method or method == "edgenet":
        start = weights_of(ENCODER if method == "edgenet" else "resnet18")
        recipe, options = QUICK, {"steps": 40, "size": 64, "encoder_weights": start}
    elif method == "unet":
        recipe, options = QUICK, {"steps": 20, "size": 40}
    else:
        recipe, options = PAPER, {"epochs": 4, "size": 16}
    out = tmp_path_factory.mktemp("runs") / "model"
    train(training_request(method, recipe, out, batch=2, gated=False, **options), samples[:24])
    return Model.open(out)


@pytest.fixture(scope="module")
def variants(model):
    graph = onnx.load_from_string(model.graph)
    ranges = calibrate(graph, lambda: PICTURES, Calibration())
    return {variant: write_variant(graph, variant, ranges) for variant in Variant}


def test_the_graph_keeps_the_contract_and_the_manifest_tells_its_limits(model):
    assert contract_faults(onnx.load_from_string(model.graph)) == []
    assert model.info.tells_other_scenes == (model.info.method in ("edgenet", "mask-rcnn", "maskx-rcnn"))
    assert f"{model.info.method}, {model.info.recipe} recipe" in str(model.info)


def test_it_holds_no_names_of_files_cases_or_folders(model):
    files = {path.name: path.read_bytes() for path in model.path.iterdir()}
    assert set(files) == {"MODEL_CARD.md", "model.json", "model.onnx", "probes.npz", "weights.safetensors"}
    assert not any(word in data for data in files.values() for word in (b"phantom", b"pytest", b"site-packages"))


@pytest.mark.parametrize("backend", [BackendName.OPENVINO, BackendName.ONNXRUNTIME])
def test_an_engine_computes_what_its_graph_does(model, backend, tmp_path):
    build(model, BuildRequest(backend, Precision.FP32)).require_best().save(tmp_path / "engine")
    with Segmenter.load(tmp_path / "engine") as segmenter:
        logits, presence = segmenter.outliner.maps(PICTURES[0])
        expected, expected_presence = Outliner(OnnxRunner(model.graph)).maps(PICTURES[0])
        assert expected.std() > 0 and np.abs(logits - expected).max() < 0.02 * expected.std()
        assert presence == pytest.approx(expected_presence, abs=1e-3)


def test_every_variant_runs_and_stays_finite(variants):
    for graph in variants.values():
        assert np.isfinite(Outliner(run_as_written(graph)).maps(PICTURES[0])[0]).all()


@pytest.mark.parametrize("variant", [Variant.FP16, Variant.INT8_TENSORRT])
def test_nvidias_builder_accepts_it(variants, variant):
    pytest.importorskip("tensorrt_rtx")
    assert lint(variants[variant]) == []
    engine = BACKENDS[BackendName.TENSORRT].compile(variants[variant].SerializeToString(), variant.precision, 1, print)
    assert len(engine) > 100_000
