"""`doctor`: what this machine offers, and the evidence that an engine works on it."""

import platform
from collections.abc import Iterator
from datetime import datetime, timezone
from importlib.metadata import distributions, version
from importlib.util import find_spec
from pathlib import Path

from edgecervix.api import Segmenter
from edgecervix.backends.registry import BACKENDS
from edgecervix.backends.tensorrt.library import gpu_name
from edgecervix.core.cache import cache_folder
from edgecervix.core.errors import EdgeCervixError, InputError, install_command
from edgecervix.core.hardware import cpu_kind, cpu_name, has_nvidia_gpu, usable_cores
from edgecervix.core.identity import device_id, software_version
from edgecervix.evaluation.profiling import hardware, measure, rounds_of, timing
from edgecervix.formats import engine as engine_files
from edgecervix.formats.device import DeviceRecord, EngineRecord, ModelRecord, SelfTest
from edgecervix.formats.engine import Engine, EngineManifest, read_engine_manifest
from edgecervix.formats.latency import Timing
from edgecervix.formats.model import Model
from edgecervix.inference.self_test import self_test
from edgecervix.live.sources.listing import list_cameras

_LIBRARIES = ("numpy", "opencv-python-headless", "onnx", "onnxruntime", "openvino", "av", "pycuda")
_FRAME_WH, _FRAMES = (1920, 1080), 100


def survey() -> Iterator[tuple[str, str]]:
    yield "edgecervix", f"{software_version()} on Python {platform.python_version()}"
    yield "CPU", f"{cpu_name()}, cores: {usable_cores()}"
    yield "CPU features", cpu_kind()
    try:
        yield "GPU", gpu_name()
    except InputError as error:
        yield "GPU", str(error) if has_nvidia_gpu() else "no NVIDIA GPU"
    for name, backend in BACKENDS.items():
        try:
            runtime = backend.probe()
            yield name, f"{runtime}" + ("" if runtime.device else ": builds, but cannot run without a GPU and pycuda")
        except InputError as error:
            yield name, str(error)
    yield "video files, RTSP", f"PyAV {version('av')}" if find_spec("av") else "need PyAV. Install it: pip install av"
    missing = [name for name in ("torch", "lightning", "timm", "onnxsim", "onnxscript") if not find_spec(name)]
    yield (
        "training",
        f"lacks {', '.join(missing)}. Install it: {install_command('train')}"
        if missing
        else f"PyTorch {version('torch')}",
    )
    starter = Model.open().info
    yield "starter model", "{}, {}×{}, {}".format(starter.method, *starter.size_wh, starter.sha256[:12])
    yield "engine cache", str(cache_folder())
    for camera in list_cameras() or ["none found (cameras are listed only on Linux)"]:
        yield "camera", camera


def examine(segmenter: Segmenter, folder: Path | None) -> DeviceRecord:
    """Self-tests and times the engine that was loaded from `folder`: an engine's, a model's, or None."""
    manifest = segmenter.manifest
    probes = (Engine.open(folder) if folder and holds_engine(folder) else Model.open(folder)).probes
    error = self_test(segmenter.outliner.runner, probes, manifest.precision, manifest.self_test_tolerance)
    rounds, _ = measure(rounds_of(segmenter.outliner, _FRAME_WH, _FRAMES), None)
    return _record(manifest, SelfTest(passed=True, error=error), timing(rounds, manifest, _FRAME_WH))


def record_of_failure(folder: Path, error: EdgeCervixError) -> DeviceRecord:
    return _record(read_engine_manifest(folder), SelfTest(passed=False, failure=str(error)), None)


def findings(record: DeviceRecord) -> Iterator[tuple[str, str]]:
    yield "device id", record.device_id
    yield "model", f"{record.model.name}, {record.model.sha256[:12]}"
    yield "terms", record.model.terms or "none stated"
    yield "gate", f"{record.gate.source}, {'passed' if record.gate.passed else 'failed'}"
    yield (
        "self-test",
        f"passed, with an error of {record.self_test.error:.4f}" if record.self_test.passed else "not passed",
    )
    if record.latency:
        yield (
            "frame to outline",
            "p50 {p50:.2f} ms, p99 {p99:.2f} ms at 1080p".format(**record.latency.latency_ms["total"]),
        )


def holds_engine(folder: Path) -> bool:
    return (folder / engine_files.MANIFEST).is_file()


def _record(manifest: EngineManifest, result: SelfTest, latency: Timing | None) -> DeviceRecord:
    versions = {"edgecervix": software_version(), "python": platform.python_version(), "system": platform.platform()}
    versions |= {name: found.version for name in _LIBRARIES for found in list(distributions(name=name))[:1]}
    return DeviceRecord(
        device_id=device_id(),
        checked_at=datetime.now(timezone.utc).replace(microsecond=0),
        hardware=hardware(),
        versions=versions,
        model=ModelRecord.model_validate(manifest.model, from_attributes=True),
        engine=EngineRecord.model_validate(manifest, from_attributes=True),
        gate=manifest.gate,
        self_test=result,
        latency=latency,
    )
