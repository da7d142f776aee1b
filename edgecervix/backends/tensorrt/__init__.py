"""TensorRT 10.3 to 11, and TensorRT for RTX."""

from importlib.util import find_spec

from edgecervix.backends.base import Runtime
from edgecervix.backends.tensorrt import library
from edgecervix.backends.tensorrt.builder import build
from edgecervix.backends.tensorrt.runner import TensorRTRunner
from edgecervix.core.choices import BackendName, Precision, Variant
from edgecervix.core.errors import InputError
from edgecervix.core.hardware import has_nvidia_gpu
from edgecervix.core.progress import Progress


class TensorRT:
    name = BackendName.TENSORRT
    on_cpu = False
    priority = 1  # it leaves the CPU free

    def fingerprint(self) -> str:
        return str([has_nvidia_gpu(), *(find_spec(name) is not None for name in (*library.MODULES, "pycuda"))])

    def probe(self) -> Runtime:
        return self.runtime()

    def idle_notice(self) -> str | None:
        if has_nvidia_gpu():
            try:
                library.driver_for(library.tensorrt())
            except InputError as error:
                return f"This machine has an NVIDIA GPU, but TensorRT cannot use it. {error}"
        return None

    def runtime(self) -> Runtime:
        trt = library.tensorrt()
        try:
            library.driver_for(trt)
            device = library.gpu_name()
        except InputError:
            if not library.is_rtx(trt):  # only TensorRT for RTX builds without a GPU
                raise
            device = None
        return Runtime("TensorRT for RTX" if library.is_rtx(trt) else "TensorRT", trt.__version__, device)

    def variant(self, precision: Precision) -> Variant:
        return Variant.INT8_TENSORRT if precision is Precision.INT8 else Variant(precision.value)

    def compile(self, graph: bytes, precision: Precision, threads: int, progress: Progress) -> bytes:
        import onnx

        from edgecervix.backends.tensorrt.lint import check_for_tensorrt

        check_for_tensorrt(onnx.load_from_string(graph))
        with library.deferred_interrupt() as interrupted:
            return build(graph, self.runtime(), progress, interrupted)

    def load(self, engine: bytes, precision: Precision, threads: int) -> TensorRTRunner:
        with library.deferred_interrupt():
            return TensorRTRunner(engine)
