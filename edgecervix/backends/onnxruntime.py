"""ONNX Runtime on the CPU. It is also the reference that graphs are calibrated and measured on."""

import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from edgecervix.backends.base import CpuBackend, Runtime, cpu_variant
from edgecervix.core.choices import BackendName, Precision, Variant
from edgecervix.core.errors import EdgeCervixError, InputError
from edgecervix.core.hardware import cpu_features, cpu_kind
from edgecervix.core.progress import Progress
from edgecervix.core.types import Array
from edgecervix.formats.model import INPUT, LOGITS, PRESENCE


def _import() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ImportError as error:
        raise InputError(f"ONNX Runtime cannot be imported ({error}). Install it: pip install onnxruntime") from error
    onnxruntime.disable_telemetry_events()
    return onnxruntime


@cache
def try_in_child() -> None:
    """Some builds abort at import on some Jetsons, which no `except` would catch."""
    if sys.modules.get("onnxruntime"):
        return
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    child = subprocess.run(
        [sys.executable, "-c", "import onnxruntime"], env=environment, capture_output=True, text=True
    )
    if child.returncode:
        cause = (child.stderr.strip().splitlines() or [f"exit status {child.returncode}"])[-1]
        raise InputError(
            f"ONNX Runtime does not start on this machine ({cause})."
            " Install another version: pip install -U onnxruntime"
        )


def session(graph: bytes, *, threads: int = 0, level: str = "ORT_ENABLE_ALL", save_to: Path | None = None) -> Any:
    ort = _import()
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if save_to:
        options.optimized_model_filepath = str(save_to)
    try:
        return ort.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no base class
        raise EdgeCervixError(f"ONNX Runtime refused the graph: {error}") from error


def fold_constants(graph: bytes) -> bytes:
    """Constants folded and batch norms merged, in standard operators only."""
    with tempfile.TemporaryDirectory() as folder:
        session(graph, level="ORT_ENABLE_BASIC", save_to=Path(folder, "folded.onnx"))
        return Path(folder, "folded.onnx").read_bytes()


class OnnxRunner:
    def __init__(self, graph: bytes, threads: int = 1, *, as_written: bool = False) -> None:
        """`as_written` fuses nothing, so that a graph meant for another device computes just what it says."""
        self._session = session(graph, threads=threads, level="ORT_DISABLE_ALL" if as_written else "ORT_ENABLE_ALL")
        self._feed = {INPUT: np.zeros(self._session.get_inputs()[0].shape, np.uint8)}
        self.image = self._feed[INPUT][0]

    def infer(self) -> tuple[Array, float]:
        logits, presence = self._session.run([LOGITS, PRESENCE], self._feed)
        return logits[0, 0], presence.item()

    def close(self) -> None:
        self._session = None


class OnnxRuntime(CpuBackend):
    name = BackendName.ONNXRUNTIME
    module = "onnxruntime"

    def probe(self) -> Runtime:
        try_in_child()
        return self.runtime()

    def runtime(self) -> Runtime:
        return Runtime("ONNX Runtime", _import().__version__, cpu_kind())

    def variant(self, precision: Precision) -> Variant:
        return cpu_variant(self.name, precision, "asimdhp" in cpu_features())

    def compile(self, graph: bytes, precision: Precision, threads: int, progress: Progress) -> bytes:
        return graph

    def load(self, engine: bytes, precision: Precision, threads: int) -> OnnxRunner:
        return OnnxRunner(engine, threads)
