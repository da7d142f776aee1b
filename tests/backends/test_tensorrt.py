import gc
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from edgecervix import CheckError, EdgeCervixError, Segmenter
from edgecervix.backends import tensorrt
from edgecervix.backends.registry import BACKENDS
from edgecervix.core.choices import BackendName, Precision
from edgecervix.engines.search import BuildRequest, build

TENSORRT = BACKENDS[BackendName.TENSORRT]


def compiled(model, progress=print):
    return TENSORRT.compile(model.graph, Precision.FP32, 1, progress)


def loaded(model):
    return TENSORRT.load(compiled(model), Precision.FP32, 1)


@pytest.fixture
def no_gpu():
    pytest.importorskip("tensorrt_rtx")
    if TENSORRT.runtime().device:
        pytest.skip("is about machines without a GPU")


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_nvidias_builder_makes_an_engine_of_the_starter(cli, no_gpu, precision):
    ran = cli("build-engine", "--backend", "tensorrt", "--precision", precision)
    folder = Path(f"trt_engines/starter-tensorrt-{precision}")
    manifest = json.loads((folder / "engine.json").read_text())
    assert ran.status == 0 and "has not run" in ran.out
    assert (manifest["has_run"], manifest["latency_ms"], manifest["precision"]) == (False, None, precision)
    assert next(folder.glob("*.bin")).stat().st_size > 500_000
    assert precision == "fp32" or "ONNX Runtime" in manifest["gate"]["comparison"]["ran_on"]
    refused = cli("stream", "--demo", "--display", "none", "--engine", folder)
    assert refused.status == 2 and "GPU" in refused.err


def test_the_real_parsers_errors_are_passed_on(starter, no_gpu):
    graph = onnx.load_from_string(starter.graph)
    graph.graph.node[3].op_type = "NoSuchOperator"
    with pytest.raises(EdgeCervixError, match=r"(?s)parser refused.*NoSuchOperator"):
        TENSORRT.compile(graph.SerializeToString(), Precision.FP32, 1, print)


def test_an_inherited_tensorrt_build_never_imports_onnx_runtime(no_gpu):
    code = (
        "import sys; sys.modules['onnxruntime'] = None; from edgecervix.cli.main import main;"
        "main(['build-engine', '--backend', 'tensorrt', '--precision', 'int8'])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_it_is_the_first_choice_wherever_it_runs(starter, fake_gpu):
    outcome = build(starter, BuildRequest(precision=Precision.INT8))
    assert [bool(candidate.engine) for candidate in outcome.candidates] == [True] * 3
    assert outcome.best.manifest.backend == "tensorrt"


def test_buffers_are_allocated_once_and_freed_in_order(starter, fake_gpu):
    runner = loaded(starter)
    for _ in range(3):
        assert np.isfinite(runner.infer()[0]).all()
    assert list(runner.stage_ms) == ["upload", "compute", "download"] and fake_gpu.allocations == 3
    runner.close()
    assert fake_gpu.destroyed == ["IExecutionContext", "ICudaEngine", "Runtime", "memory", "memory", "memory"]
    assert not fake_gpu.stack and not any(ref() is not None for ref in fake_gpu.pinned)
    with pytest.raises(EdgeCervixError, match="closed"):
        runner.infer()


def test_a_runner_that_is_never_closed_is_still_freed(starter, fake_gpu):
    loaded(starter).infer()
    gc.collect()
    assert fake_gpu.allocations == 3 and not fake_gpu.memory


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("build", "Could not find any implementation"),
        ("deserialize", "Serialization assertion"),
        ("create_execution_context", "out of memory"),
        ("set_tensor_address", "address"),
        ("execute_async_v3", "failed to run"),
        ("synchronize", "illegal memory access"),
        ("Device", "no GPU"),
    ],
)
def test_every_status_is_checked(starter, fake_gpu, call, message):
    fake_gpu.failing.add(call)
    runner = None
    with pytest.raises(EdgeCervixError, match=message):
        (runner := loaded(starter)).infer()
    fake_gpu.failing.clear()
    if runner:
        runner.close()
    assert not fake_gpu.stack and not fake_gpu.memory


@pytest.mark.parametrize("fault", ["missing context", "unset address", "wrong size", "use after free", "early read"])
def test_the_double_is_strict(starter, fake_gpu, fault):
    runner, cuda = loaded(starter), sys.modules["pycuda.driver"]
    held = runner._held
    with pytest.raises(AssertionError):
        if fault == "missing context":
            cuda.mem_alloc(4)
        with held.current():
            if fault == "unset address":
                held.engine.create_execution_context().execute_async_v3(held.stream.handle)
            elif fault == "wrong size":
                held.execution.set_tensor_address("logits", int(cuda.mem_alloc(4)))
            elif fault == "use after free":
                (block := cuda.mem_alloc(4)).free()
                cuda.memcpy_dtoh_async(held.host["presence"], block, held.stream)
            else:
                cuda.memcpy_dtoh_async(held.host["presence"], held.device["presence"], held.stream)
                assert np.isfinite(held.host["presence"]).all()
    with held.current():
        gc.collect()
    runner.close()
    fake_gpu.violations.clear()


def test_the_builder_keeps_timings_limits_memory_and_shows_progress(starter, fake_gpu, tmp_path):
    steps = []
    compiled(starter), compiled(starter, steps.append)
    assert [config._cache._stored for config in fake_gpu.configs] == [b"", b"t"]
    assert fake_gpu.configs[0]._workspace <= 1 << 30 and "Timing tactics" in steps[0]
    next(tmp_path.glob("gpu-cache/tensorrt/*")).write_bytes(b"damaged")
    assert compiled(starter)


def test_a_gpu_that_computes_wrongly_fails_the_build_and_the_load(starter, fake_gpu):
    request = BuildRequest(BackendName.TENSORRT, Precision.FP16)
    build(starter, request).require_best().save(Path("engine"))
    fake_gpu.distort = lambda logits: np.roll(logits, 2, -1)
    with pytest.raises(CheckError, match="self-test failed"):
        build(starter, request).require_best()
    with pytest.raises(CheckError, match="self-test failed"):
        Segmenter.load("engine")


def test_an_engine_serves_like_devices_only(starter, fake_gpu):
    build(starter, BuildRequest(BackendName.TENSORRT, Precision.FP32)).require_best().save(Path("engine"))
    fake_gpu.name = "Fake T4"
    with pytest.raises(EdgeCervixError, match=r"(?s)built for Fake Orin.*Fake T4.*edgecervix build-engine"):
        Segmenter.load("engine")


def test_an_old_jetson_is_sent_to_the_cpu(cli, fake_gpu):
    sys.modules["tensorrt"].__version__ = "8.6.2"
    ran = cli("build-engine", "--backend", "tensorrt")
    assert ran.status == 2 and "--backend onnxruntime" in ran.err


@pytest.mark.parametrize(
    "command",
    [["doctor"], ["build-engine", "--precision", "fp32"], ["stream", "--demo", "--display", "none", "--frames", "1"]],
)
def test_an_idle_gpu_gets_a_notice(cli, no_gpu, monkeypatch, command):
    monkeypatch.setattr(tensorrt, "has_nvidia_gpu", lambda: True)
    ran = cli(*command)
    assert ran.status == 0 and "has an NVIDIA GPU, but TensorRT cannot use it" in ran.err
