"""What every backend must do. `pytest -m gpu` runs it on a real GPU."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edgecervix import CheckError, EdgeCervixError, InputError, Segmenter
from edgecervix.backends.onnxruntime import OnnxRunner
from edgecervix.backends.registry import BACKENDS
from edgecervix.core.choices import BackendName, Precision
from edgecervix.data.phantom import phantom
from edgecervix.engines.search import BuildRequest, build
from edgecervix.imaging.overlap import dice
from edgecervix.inference.outliner import Outliner

PICTURES = [phantom(seed, (320, 240))[0] for seed in range(3)]


@pytest.fixture(params=["onnxruntime", "openvino", "tensorrt-double", pytest.param("tensorrt", marks=pytest.mark.gpu)])
def backend(request):
    if request.param == "tensorrt-double":
        request.getfixturevalue("fake_gpu")
    return BACKENDS[BackendName(request.param.removesuffix("-double"))]


def engine_of(model, backend, precision, samples=()):
    try:
        backend.variant(precision)
    except InputError as error:
        pytest.skip(str(error))
    return build(model, BuildRequest(backend.name, precision, samples)).require_best()


@pytest.mark.parametrize("precision", [Precision.FP32, Precision.FP16, Precision.INT8])
def test_a_stored_engine_gives_the_models_outlines(starter, backend, precision, samples):
    engine = engine_of(starter, backend, precision, samples)
    assert engine.manifest.has_run and engine.manifest.gate.source == "measured"
    assert str(backend.runtime()) in engine.manifest.gate.comparison.ran_on
    assert engine.manifest.self_test_error < engine.manifest.self_test_tolerance / 2
    engine.save(Path("engine"))
    reference = Outliner(OnnxRunner(starter.graph))
    with Segmenter.load("engine") as segmenter:
        assert (segmenter.manifest.backend, segmenter.manifest.precision) == (backend.name, precision)
        for picture in PICTURES:
            assert dice(segmenter(picture).mask, reference(picture).mask) > (0.9999 if precision == "fp32" else 0.99)


def test_fp32_means_fp32(starter, backend):
    with closing(backend.load(engine_of(starter, backend, Precision.FP32).data, Precision.FP32, 1)) as runner:
        logits = Outliner(runner).maps(PICTURES[0])[0]
        assert np.abs(logits - Outliner(OnnxRunner(starter.graph)).maps(PICTURES[0])[0]).max() < 2e-3


def test_it_works_and_closes_from_any_thread(starter, backend):
    engine_of(starter, backend, Precision.FP32).save(Path("engine"))
    segmenter = Segmenter.load("engine")
    expected = [segmenter(picture).outline for picture in PICTURES]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(segmenter, PICTURES * 5))
        pool.submit(segmenter.close).result()
    assert all(np.array_equal(result.outline, expected[n % 3]) for n, result in enumerate(results))
    segmenter.close()
    with pytest.raises(EdgeCervixError, match="closed"):
        segmenter(PICTURES[0])


def test_bytes_that_are_no_engine_are_a_clear_error(backend):
    with pytest.raises(EdgeCervixError) as raised:
        backend.load(b"not an engine" * 50, Precision.FP32, 1)
    assert not isinstance(raised.value, CheckError)
