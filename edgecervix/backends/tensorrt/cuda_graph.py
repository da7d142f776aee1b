"""A stream's work, captured once and replayed in one launch. pycuda has no graphs, so this calls the driver itself."""

import ctypes
import sys
from collections.abc import Callable
from ctypes import byref, c_char_p, c_ulonglong, c_void_p
from typing import Any

_THREAD_LOCAL = 1  # a capture mode in which other threads' CUDA calls go on undisturbed


class GraphError(Exception):
    """The driver refused a call."""


def _open_driver() -> Any:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


class CudaGraph:
    """Every call needs the stream's context to be current."""

    def __init__(self, stream_handle: int, enqueue: Callable[[], None]) -> None:
        try:
            self._driver = _open_driver()
        except OSError as error:
            raise GraphError(str(error)) from error
        self._stream, self._executable, graph = c_void_p(stream_handle), c_void_p(), c_void_p()
        self._check(self._driver.cuStreamBeginCapture_v2(self._stream, _THREAD_LOCAL))
        try:
            try:
                enqueue()
            finally:  # a stream that is left capturing runs nothing
                ended = self._driver.cuStreamEndCapture(self._stream, byref(graph))
            self._check(ended)
            self._check(self._driver.cuGraphInstantiateWithFlags(byref(self._executable), graph, c_ulonglong(0)))
        finally:
            if graph:
                self._driver.cuGraphDestroy(graph)

    def launch(self) -> None:
        self._check(self._driver.cuGraphLaunch(self._executable, self._stream))

    def free(self) -> None:
        self._driver.cuGraphExecDestroy(self._executable)

    def _check(self, status: int) -> None:
        if status:
            self._driver.cuGetErrorString(status, byref(text := c_char_p()))
            raise GraphError(f"CUDA error {status}: {(text.value or b'unknown').decode()}")
