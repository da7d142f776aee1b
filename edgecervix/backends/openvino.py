"""OpenVINO on the CPU."""

import io
import re
import sys
from functools import cache
from types import ModuleType
from typing import Any

from edgecervix.backends.base import CpuBackend, Runtime, cpu_variant
from edgecervix.core.choices import BackendName, Precision, Variant
from edgecervix.core.errors import EdgeCervixError, InputError, needs_extra
from edgecervix.core.hardware import cpu_features, cpu_kind
from edgecervix.core.progress import Progress
from edgecervix.core.types import Array
from edgecervix.formats.model import LOGITS, PRESENCE

_CONVERTER = "openvino.tools.ovc"


def _import() -> ModuleType:
    # Its model converter, which we do not use, starts telemetry on import. The package loads without it.
    hidden = _CONVERTER not in sys.modules
    if hidden:
        sys.modules[_CONVERTER] = None  # type: ignore[assignment]
    try:
        with needs_extra("openvino", "The openvino backend"):
            import openvino
    finally:
        if hidden:
            del sys.modules[_CONVERTER]
    return openvino


@cache
def _core() -> Any:
    return _import().Core()


def _config(precision: Precision, threads: int) -> dict[str, Any]:
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,
        # Left to itself it would use BF16 on some x86 CPUs, and FP16 on Arm.
        "INFERENCE_PRECISION_HINT": "f16" if precision is Precision.FP16 else "f32",
    }


def _cause(error: RuntimeError) -> str:
    """Without the C++ files and lines that it passed through."""
    return " ".join(re.sub(r"(Exception from|Check '.*' failed at) \S+:\d+:", "", str(error)).split()).rstrip(".")


class OpenVinoRunner:
    def __init__(self, compiled: Any) -> None:
        self._request = compiled.create_infer_request()
        self.image = self._request.get_input_tensor().data[0]
        self._logits = self._request.get_tensor(LOGITS).data[0, 0]
        self._presence = self._request.get_tensor(PRESENCE).data

    def infer(self) -> tuple[Array, float]:
        try:
            self._request.infer(share_outputs=True)
        except RuntimeError as error:
            raise EdgeCervixError(f"OpenVINO failed to run the engine: {_cause(error)}.") from error
        return self._logits, self._presence.item()

    def close(self) -> None:
        self._request = None


class OpenVino(CpuBackend):
    name = BackendName.OPENVINO
    module = "openvino"

    def runtime(self) -> Runtime:
        return Runtime("OpenVINO", _import().get_version().split("-")[0], cpu_kind())

    def variant(self, precision: Precision) -> Variant:
        features = set(cpu_features())
        if precision is Precision.INT8 and "asimd" in features and "asimddp" not in features:
            raise InputError(
                "openvino cannot compile INT8 for an Arm CPU older than Armv8.2, such as a Raspberry Pi 4's."
                " Use --backend onnxruntime, or --precision fp32."
            )
        return cpu_variant(self.name, precision, bool({"asimdhp", "avx512_fp16"} & features))

    def compile(self, graph: bytes, precision: Precision, threads: int, progress: Progress) -> bytes:
        try:
            compiled = _core().compile_model(_core().read_model(graph), "CPU", _config(precision, threads))
        except RuntimeError as error:
            raise EdgeCervixError(f"OpenVINO refused the graph: {_cause(error)}. Try --backend onnxruntime.") from error
        compiled.export_model(out := io.BytesIO())
        return out.getvalue()

    def load(self, engine: bytes, precision: Precision, threads: int) -> OpenVinoRunner:
        try:
            return OpenVinoRunner(_core().import_model(io.BytesIO(engine), "CPU", _config(precision, threads)))
        except RuntimeError as error:
            raise EdgeCervixError(f"OpenVINO cannot load the engine: {_cause(error)}.") from error
