import gc
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import onnx
import pytest

from edgecervix import CheckError, EdgeCervixError, InputError, Segmenter
from edgecervix.backends import tensorrt
from edgecervix.backends.base import DeviceLostError
from edgecervix.backends.onnxruntime import OnnxRunner
from edgecervix.backends.registry import BACKENDS
from edgecervix.backends.tensorrt import library
from edgecervix.backends.tensorrt.cuda_graph import CudaGraph
from edgecervix.backends.tensorrt.runner import _warn_once
from edgecervix.core.cache import cache_folder
from edgecervix.core.choices import BackendName, Precision
from edgecervix.core.files import write_file
from edgecervix.engines.search import BuildRequest, build

TENSORRT = BACKENDS[BackendName.TENSORRT]


def compiled(model, progress=print):
    return TENSORRT.compile(model.graph, Precision.FP32, 1, progress)


def loaded(model):
    return TENSORRT.load(compiled(model), Precision.FP32, 1)


def assert_computes_the_model(runner, model):
    reference = OnnxRunner(model.graph)
    for level in (40, 200):
        runner.image[:] = reference.image[:] = level
        assert np.allclose(runner.infer()[0], reference.infer()[0], atol=2e-3)


@pytest.fixture(params=["fake_gpu", "fake_rtx"])
def either_gpu(request):
    return request.getfixturevalue(request.param)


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
    assert fake_gpu.allocations == 3
    runner.close()
    assert fake_gpu.destroyed == ["graph", "IExecutionContext", "ICudaEngine", "Runtime", *["memory"] * 3]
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


def test_a_frame_is_one_launch(starter, either_gpu):
    with closing(loaded(starter)) as runner:
        before = either_gpu.launches
        assert_computes_the_model(runner, starter)
        assert either_gpu.launches - before == 2


@pytest.mark.parametrize(
    "call",
    [
        "is_stream_capturable",
        "cuStreamBeginCapture_v2",
        "execute in capture",
        "cuStreamEndCapture",
        "cuGraphInstantiateWithFlags",
    ],
)
def test_a_failed_capture_is_reported_and_done_without(starter, fake_rtx, caplog, call):
    _warn_once.cache_clear()
    fake_rtx.failing.add(call)
    with closing(loaded(starter)) as runner:
        assert "without a CUDA graph" in caplog.text and not fake_rtx.graphs
        assert_computes_the_model(runner, starter)


def test_tensorrt_for_rtx_compiles_its_kernels_once(starter, fake_rtx):
    for _ in range(2):
        loaded(starter).close()
    assert fake_rtx.compilations == 1
    next(cache_folder().glob("tensorrt/*")).write_bytes(b"damaged")
    for _ in range(2):
        loaded(starter).close()
    assert fake_rtx.compilations == 2


def test_a_cache_that_cannot_be_written_stops_nothing(starter, either_gpu):
    cache_folder().write_text("a file, not a folder")
    with closing(loaded(starter)) as runner:
        assert_computes_the_model(runner, starter)


@pytest.mark.parametrize("call", ["synchronize", "cuGraphLaunch"])
def test_a_sticky_error_says_that_the_process_is_lost(starter, fake_gpu, call):
    with closing(loaded(starter)) as runner:
        fake_gpu.failing.add(call)
        with pytest.raises(DeviceLostError, match="CUDA failed"):
            runner.infer()
    assert not fake_gpu.stack and not fake_gpu.memory


def test_a_driver_too_old_for_cuda_13_is_named_with_the_cuda_12_way(cli, fake_gpu, monkeypatch):
    write_file(Path("site/tensorrt_cu13_libs-11.0.dist-info/METADATA"), "Name: tensorrt_cu13_libs")
    monkeypatch.syspath_prepend("site")
    assert TENSORRT.runtime().device
    fake_gpu.driver_version = 12_080
    ran = cli("build-engine", "--backend", "tensorrt")
    assert ran.status == 2 and all(words in ran.err for words in ("CUDA 12.8", "r580", "pip install tensorrt-cu12"))


def test_a_tensorrt_that_cannot_start_cuda_gives_no_traceback(starter, fake_gpu):
    engine = compiled(starter)
    fake_gpu.failing.add("start")
    for start in (lambda: compiled(starter), lambda: TENSORRT.load(engine, Precision.FP32, 1)):
        with pytest.raises(InputError, match=r"(?s)cannot start CUDA.*r580.*tensorrt-cu12"):
            start()


def test_ctrl_c_stops_the_builder(starter, fake_gpu):
    with pytest.raises(KeyboardInterrupt):
        compiled(starter, lambda _: signal.raise_signal(signal.SIGINT))
    assert fake_gpu.builds_finished == 0 and signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_within_a_callback_of_nvidias_builder_is_not_lost(starter, no_gpu, monkeypatch):
    logger = type(library.logger(library.tensorrt()))
    monkeypatch.setattr(logger, "log", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        compiled(starter)


def _use_after_free(cuda, held):
    (block := cuda.mem_alloc(4)).free()
    cuda.memcpy_dtoh_async(held.host["presence"], block, held.stream)


def _capture_first(cuda, held):
    execution = held.engine.create_execution_context()
    for name, block in held.device.items():
        execution.set_tensor_address(name, int(block))
    CudaGraph(held.stream.handle, lambda: execution.execute_async_v3(held.stream.handle))


MISUSES = {
    "an unset tensor address": lambda _, held: held.engine.create_execution_context().execute_async_v3(0),
    "wrong size or type": lambda cuda, held: held.execution.set_tensor_address("logits", int(cuda.mem_alloc(4))),
    "use of freed or unknown device memory": _use_after_free,
    "asynchronous copy of memory that is not pinned": lambda cuda, held: cuda.memcpy_dtoh_async(
        np.zeros(1, np.float32), held.device["presence"], held.stream
    ),
    "synchronize during a capture": lambda _, held: CudaGraph(held.stream.handle, held.stream.synchronize),
    "capture before a first run": _capture_first,
    "mem_alloc with no context on this thread": lambda cuda, _: ThreadPoolExecutor().submit(cuda.mem_alloc, 4).result(),
}


@pytest.mark.parametrize("violation", MISUSES)
def test_the_double_is_strict(starter, fake_gpu, violation):
    fake_gpu.failing.add("cuGraphInstantiateWithFlags")  # so that no graph holds on to the memory
    with closing(loaded(starter)) as runner, runner._held.current():
        with suppress(AssertionError):
            MISUSES[violation](sys.modules["pycuda.driver"], runner._held)
        gc.collect()
    assert fake_gpu.violations == [violation]
    fake_gpu.violations.clear()


def test_the_double_gives_nan_to_a_read_before_synchronising(starter, fake_gpu):
    with closing(loaded(starter)) as runner, (held := runner._held).current():
        sys.modules["pycuda.driver"].memcpy_dtoh_async(held.host["presence"], held.device["presence"], held.stream)
        early = held.host["presence"].item()
        held.stream.synchronize()
        assert np.isnan(early) and 0 <= held.host["presence"].item() <= 1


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
