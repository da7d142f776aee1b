"""Runs a TensorRT engine through pycuda."""

import logging
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from edgecervix.backends.base import DeviceLostError
from edgecervix.backends.tensorrt import library
from edgecervix.backends.tensorrt.cuda_graph import CudaGraph, GraphError
from edgecervix.backends.tensorrt.kernel_cache import KernelCache
from edgecervix.core.errors import EdgeCervixError
from edgecervix.core.types import Array
from edgecervix.formats.model import INPUT, LOGITS, PRESENCE


class _Resources:
    """Everything that lives in the CUDA context, so that it can be freed in order from any thread."""

    def __init__(self, cuda: ModuleType) -> None:
        self.cuda = cuda
        self.context = library.primary_context(cuda)
        self.runtime: Any = None
        self.engine: Any = None
        self.kernels: Any = None  # TensorRT for RTX's runtime cache
        self.config: Any = None
        self.execution: Any = None
        self.stream: Any = None
        self.graph: CudaGraph | None = None
        self.host: dict[str, Array] = {}
        self.device: dict[str, Any] = {}

    @contextmanager
    def current(self, failure: type[EdgeCervixError] = EdgeCervixError) -> Iterator[None]:
        """A context belongs to a thread, so it is pushed around each use."""
        try:
            self.context.push()
            try:
                yield
            finally:
                self.cuda.Context.pop()
        except (self.cuda.Error, GraphError) as error:
            raise failure(f"CUDA failed: {error}. Check the GPU with nvidia-smi, then start again.") from error

    def free(self) -> None:
        """A dead context fails here again, which must not hide the error that killed it."""
        with suppress(EdgeCervixError), self.current():
            try:
                if self.stream is not None:
                    self.stream.synchronize()
            finally:
                if self.graph:
                    self.graph.free()
                # TensorRT's objects go when their last reference does, and each must go before what it uses.
                self.execution = None
                self.config = None
                self.kernels = None
                self.engine = None
                self.runtime = None
                while self.device:
                    self.device.popitem()[1].free()
                self.host.clear()
                self.stream = None


class TensorRTRunner:
    def __init__(self, engine: bytes) -> None:
        self._trt = trt = library.tensorrt()
        self._held = held = _Resources(library.driver_for(trt))
        self._free = weakref.finalize(self, held.free)
        kernel_cache = KernelCache(trt) if library.is_rtx(trt) else None
        try:
            with held.current():
                self._load(engine, kernel_cache)
                self._allocate()
            self.infer()  # TensorRT finishes its setup in the first run, with calls that cannot be captured
            with held.current():
                if kernel_cache:
                    kernel_cache.keep(held.kernels)
                held.graph = self._capture()
        except BaseException:
            self.close()
            raise
        self.image = held.host[INPUT][0]

    def infer(self) -> tuple[Array, float]:
        held = self._held
        self._check(self._free.alive, "is closed")
        # Nothing is allocated here, so a driver's error is of the sticky kind, which no later call recovers from.
        with held.current(DeviceLostError):
            try:
                if held.graph:
                    held.graph.launch()
                else:
                    self._enqueue()
            finally:
                held.stream.synchronize()
        # A copy, so that no caller keeps pinned memory alive past `close`.
        return held.host[LOGITS][0, 0].copy(), held.host[PRESENCE].item()

    def close(self) -> None:
        if INPUT in self._held.host:
            self.image = np.zeros_like(self._held.host[INPUT][0])
        self._free()

    def _enqueue(self) -> None:
        held, cuda = self._held, self._held.cuda
        cuda.memcpy_htod_async(held.device[INPUT], held.host[INPUT], held.stream)
        self._check(held.execution.execute_async_v3(held.stream.handle), "failed to run the engine")
        for name in (LOGITS, PRESENCE):
            cuda.memcpy_dtoh_async(held.host[name], held.device[name], held.stream)

    def _capture(self) -> CudaGraph | None:
        """A network this small spends longer launching its kernels than running them."""
        held = self._held
        try:
            if library.is_rtx(self._trt):
                self._check(held.execution.is_stream_capturable(held.stream.handle), "cannot capture this engine")
            return CudaGraph(held.stream.handle, self._enqueue)
        except (GraphError, EdgeCervixError, held.cuda.Error) as error:
            _warn_once(f"Running without a CUDA graph, so more slowly. Its capture failed: {error}")
            return None

    def _load(self, engine: bytes, kernel_cache: KernelCache | None) -> None:
        trt, held = self._trt, self._held
        held.runtime = library.start(trt, trt.Runtime)
        held.engine = held.runtime.deserialize_cuda_engine(engine)
        self._check(held.engine is not None, "cannot load the engine")
        if kernel_cache:
            held.config = held.engine.create_runtime_config()
            self._check(held.config is not None, "cannot configure the engine")
            held.kernels = held.config.create_runtime_cache()
            if kernel_cache.stored and not held.kernels.deserialize(kernel_cache.stored):
                library.logged_errors(trt)  # damaged, or of another driver: the kernels are compiled afresh
            self._check(held.config.set_runtime_cache(held.kernels), "refused its runtime cache")
            held.execution = held.engine.create_execution_context(held.config)
        else:
            held.execution = held.engine.create_execution_context()
        self._check(held.execution is not None, "cannot make an execution context; the GPU may be out of memory")

    def _allocate(self) -> None:
        trt, held, cuda = self._trt, self._held, self._held.cuda
        held.stream = cuda.Stream()
        expected = {INPUT: trt.DataType.UINT8, LOGITS: trt.DataType.FLOAT, PRESENCE: trt.DataType.FLOAT}
        names = [held.engine.get_tensor_name(number) for number in range(held.engine.num_io_tensors)]
        types = {name: held.engine.get_tensor_dtype(name) for name in names}
        self._check(types == expected, f"engine has the tensors {types}, which are not an edgecervix graph's")
        for name in names:
            shape = tuple(held.engine.get_tensor_shape(name))
            held.host[name] = cuda.pagelocked_zeros(shape, np.uint8 if name == INPUT else np.float32)
            held.device[name] = cuda.mem_alloc(held.host[name].nbytes)
            self._check(held.execution.set_tensor_address(name, int(held.device[name])), f"refused {name}'s address")

    def _check(self, succeeded: bool, what: str) -> None:
        if not succeeded:
            raise EdgeCervixError(f"TensorRT {what}.{library.logged_errors(self._trt)}")


@cache
def _warn_once(text: str) -> None:
    logging.getLogger("edgecervix").warning(text)
