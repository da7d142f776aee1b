"""Runs a TensorRT engine through pycuda."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from types import ModuleType
from typing import Any

import numpy as np

from edgecervix.backends.tensorrt import library
from edgecervix.core.errors import EdgeCervixError
from edgecervix.core.types import Array
from edgecervix.formats.model import INPUT, LOGITS, PRESENCE

_STAGES = ("upload", "compute", "download")


class _Resources:
    """Everything that lives in the CUDA context, so that it can be freed in order from any thread."""

    def __init__(self, cuda: ModuleType) -> None:
        self.cuda = cuda
        self.context = library.primary_context(cuda)
        self.runtime: Any = None
        self.engine: Any = None
        self.execution: Any = None
        self.stream: Any = None
        self.events: list[Any] = []
        self.host: dict[str, Array] = {}
        self.device: dict[str, Any] = {}

    @contextmanager
    def current(self) -> Iterator[None]:
        """A context belongs to a thread, so it is pushed around each use."""
        try:
            self.context.push()
            try:
                yield
            finally:
                self.cuda.Context.pop()
        except self.cuda.Error as error:
            raise EdgeCervixError(f"CUDA failed: {error}. Check the GPU with nvidia-smi, then start again.") from error

    def free(self) -> None:
        with self.current():
            try:
                if self.stream is not None:
                    self.stream.synchronize()
            finally:
                # TensorRT's objects go when their last reference does, and each must go before its maker.
                self.execution = None
                self.engine = None
                self.runtime = None
                while self.device:
                    self.device.popitem()[1].free()
                self.host.clear()
                self.events.clear()
                self.stream = None


class TensorRTRunner:
    def __init__(self, engine: bytes) -> None:
        self._trt = library.tensorrt()
        self._held = held = _Resources(library.driver())
        self._free = weakref.finalize(self, held.free)
        self.stage_ms: dict[str, float] = {}
        try:
            with held.current():
                self._load(engine)
        except BaseException:
            self.close()
            raise
        self.image = held.host[INPUT][0]

    def infer(self) -> tuple[Array, float]:
        held, cuda = self._held, self._held.cuda
        self._check(self._free.alive, "is closed")
        with held.current():
            held.events[0].record(held.stream)
            cuda.memcpy_htod_async(held.device[INPUT], held.host[INPUT], held.stream)
            held.events[1].record(held.stream)
            self._check(held.execution.execute_async_v3(held.stream.handle), "failed to run the engine")
            held.events[2].record(held.stream)
            for name in (LOGITS, PRESENCE):
                cuda.memcpy_dtoh_async(held.host[name], held.device[name], held.stream)
            held.events[3].record(held.stream)
            held.stream.synchronize()
            self.stage_ms = {s: a.time_till(b) for s, (a, b) in zip(_STAGES, pairwise(held.events), strict=True)}
        # A copy, so that no caller keeps pinned memory alive past `close`.
        return held.host[LOGITS][0, 0].copy(), held.host[PRESENCE].item()

    def close(self) -> None:
        if INPUT in self._held.host:
            self.image = np.zeros_like(self._held.host[INPUT][0])
        self._free()

    def _load(self, engine: bytes) -> None:
        trt, held, cuda = self._trt, self._held, self._held.cuda
        held.runtime = trt.Runtime(library.logger(trt))
        held.engine = held.runtime.deserialize_cuda_engine(engine)
        self._check(held.engine is not None, "cannot load the engine")
        held.execution = held.engine.create_execution_context()
        self._check(held.execution is not None, "cannot make an execution context; the GPU may be out of memory")
        held.stream = cuda.Stream()
        held.events = [cuda.Event() for _ in range(len(_STAGES) + 1)]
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
