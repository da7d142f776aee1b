"""Finding TensorRT, pycuda and the GPU."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.metadata import distributions
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from edgecervix.core.errors import InputError, install_command

MODULES = ("tensorrt", "tensorrt_rtx")
OLDEST = (10, 3)
_CUDA_13 = 13_000  # as the driver numbers it


def tensorrt() -> ModuleType:
    name = next(filter(find_spec, MODULES), None)
    if name is None:
        raise InputError(
            f"TensorRT is not installed. For an RTX card: {install_command('tensorrt-rtx')}. For another GPU, use the"
            " extra [tensorrt]. On a Jetson, make the virtual environment with --system-site-packages."
        )
    try:
        trt = import_module(name)
    except (ImportError, OSError) as error:
        raise InputError(f"{name} is installed but does not load ({error}). Reinstall it.") from error
    if not is_rtx(trt) and tuple(map(int, trt.__version__.split(".")[:2])) < OLDEST:
        raise InputError(
            f"TensorRT {trt.__version__} is older than 10.3. Upgrade to JetPack 6.1 or newer,"
            " or run on the CPU with --backend onnxruntime."
        )
    return trt


def is_rtx(trt: ModuleType) -> bool:
    return trt.__name__ == "tensorrt_rtx"


def driver() -> ModuleType:
    try:
        cuda = import_module("pycuda.driver")
    except ImportError as error:
        raise InputError(
            f"Running a TensorRT engine needs an NVIDIA GPU and pycuda ({error})."
            " Install the CUDA toolkit, then: pip install pycuda"
        ) from error
    try:
        cuda.init()
        cuda.Device(0)
    except cuda.Error as error:
        raise InputError(f"CUDA finds no GPU ({error}). Check the driver with nvidia-smi.") from error
    return cuda


def driver_for(trt: ModuleType) -> ModuleType:
    """The driver, if it is new enough for this build of TensorRT."""
    cuda = driver()
    if any(distributions(name=f"{trt.__name__}_cu13_libs")) and (newest := cuda.get_driver_version()) < _CUDA_13:
        raise InputError(
            f"This TensorRT is built for CUDA 13, but the driver supports only CUDA {newest // 1000}."
            f"{newest % 1000 // 10}. {_driver_advice(trt)}"
        )
    return cuda


def start(trt: ModuleType, kind: Any) -> Any:
    """A `trt.Builder` or a `trt.Runtime`."""
    try:
        return kind(logger(trt))
    except TypeError as error:  # how the bindings report that CUDA did not initialise
        raise InputError(
            f"TensorRT cannot start CUDA.{logged_errors(trt)}\n"
            f"The usual cause is a TensorRT for CUDA 13 on an older driver. {_driver_advice(trt)}"
        ) from error


def _driver_advice(trt: ModuleType) -> str:
    name = trt.__name__.replace("_", "-")
    cuda_13 = " ".join(name + part for part in ("", "-cu13", "-cu13-libs", "-cu13-bindings"))
    return (
        "Update the driver to r580 or newer, or install TensorRT for CUDA 12:\n"
        f"pip uninstall -y {cuda_13} && pip install {name}-cu12"
    )


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Holds Ctrl-C until the block ends. TensorRT calls back into Python, and swallows whatever is raised there."""
    pressed, before = threading.Event(), signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(before):
        yield pressed
        return
    signal.signal(signal.SIGINT, lambda *_: pressed.set())
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, before)
        if pressed.is_set():
            before(signal.SIGINT, None)


@cache
def primary_context(cuda: ModuleType) -> Any:
    """The context that TensorRT works in. Kept for good: pycuda's release would leave it on the thread's stack."""
    return cuda.Device(0).retain_primary_context()


def gpu_name() -> str:
    device = driver().Device(0)
    return "{} (compute capability {}.{})".format(device.name(), *device.compute_capability())


@cache
def logger(trt: ModuleType) -> Any:
    """TensorRT keeps the first logger that it is given for the life of the process, so there is only one."""

    class Logger(trt.ILogger):  # type: ignore[name-defined]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if severity in (trt.ILogger.Severity.INTERNAL_ERROR, trt.ILogger.Severity.ERROR):
                self.errors = [*self.errors[-9:], message.strip()]

    return Logger()


def logged_errors(trt: ModuleType) -> str:
    """What TensorRT has complained of since the last call."""
    errors, logger(trt).errors = logger(trt).errors, []
    return "".join(f"\n  {error}" for error in errors)
