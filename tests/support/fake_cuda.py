"""Strict doubles of `pycuda.driver` and of the CUDA driver's graph calls. fake_tensorrt.py runs on them.

Queued work runs only on `synchronize`, and memory that it has yet to fill holds NaN.
"""

import ctypes
import sys
import threading
import weakref
from ctypes import POINTER, c_char_p, c_int, c_ulonglong, c_void_p
from importlib.machinery import ModuleSpec
from itertools import count
from types import ModuleType, SimpleNamespace

import numpy as np

from edgecervix.backends.tensorrt import cuda_graph, library
from tests.support import fake_tensorrt


class Gpu:
    def __init__(self):
        self.name = "Fake Orin"
        self.violations = []
        self.memory = {}  # by address
        self.allocations = 0
        self.pinned = []
        self.destroyed = []
        self.failing = set()  # names of calls that report failure
        self.distort = lambda logits: logits
        self.configs = []
        self.driver_version = 13_000
        self.builds_finished = self.compilations = 0
        self.launches = 0  # copies, runs and graphs handed to a stream
        self.graphs = {}  # their work, by handle
        self.dead = False  # after a sticky error
        self._stacks = threading.local()

    @property
    def stack(self):
        return self._stacks.__dict__.setdefault("stack", [])

    def require(self, holds, what):
        if not holds:
            self.violations.append(what)  # an error raised in __del__ would be lost
            raise AssertionError(what)

    def require_context(self, call):
        self.require(self.stack, f"{call} with no context on this thread")

    def block(self, address):
        self.require(address in self.memory, "use of freed or unknown device memory")
        return self.memory[address]


def _driver(gpu):
    streams = weakref.WeakValueDictionary()

    class Error(Exception):
        pass

    class Context:
        def push(self):
            gpu.stack.append(self)

        @staticmethod
        def pop():
            gpu.require_context("pop")
            gpu.stack.pop()

    class Device:
        def __init__(self, number):
            if "Device" in gpu.failing:
                raise Error("no CUDA-capable device is detected")

        def name(self):
            return gpu.name

        def compute_capability(self):
            return 8, 7

        def retain_primary_context(self):
            return Context()

    class Allocation:
        def __init__(self, size):
            gpu.require_context("mem_alloc")
            gpu.allocations += 1
            self._address = gpu.allocations << 32
            gpu.memory[self._address] = np.full(size, 255, np.uint8)

        def __int__(self):
            return self._address

        def free(self):
            gpu.require_context("free")
            gpu.block(self._address)
            gpu.require(not gpu.graphs, "free of memory that a graph uses")
            gpu.require(not any(stream._work for stream in streams.values()), "free with work in flight")
            del gpu.memory[self._address]
            gpu.destroyed.append("memory")

    class Stream:
        def __init__(self):
            gpu.require_context("Stream")
            self.handle, self._work, self._captured = id(self), [], None
            streams[self.handle] = self

        def _enqueue(self, *jobs):
            gpu.launches += self._captured is None
            (self._work if self._captured is None else self._captured).extend(jobs)

        def synchronize(self):
            gpu.require_context("synchronize")
            gpu.require(self._captured is None, "synchronize during a capture")
            work, self._work = self._work, []
            gpu.dead |= bool(work and "synchronize" in gpu.failing)
            if gpu.dead:
                raise Error("an illegal memory access was encountered")
            for job in work:
                job()

    def pagelocked_zeros(shape, dtype):
        gpu.require_context("pagelocked_zeros")
        gpu.pinned.append(weakref.ref(array := np.zeros(shape, dtype)))
        return array

    def copy(host, device, stream, *, up):
        gpu.require_context("memcpy")
        gpu.require(any(ref() is host for ref in gpu.pinned), "asynchronous copy of memory that is not pinned")
        gpu.require(gpu.block(int(device)).nbytes == host.nbytes, "copy of the wrong size")
        raw = host.reshape(-1).view(np.uint8)
        if up:
            stream._enqueue(lambda: np.copyto(gpu.block(int(device)), raw))
        else:
            raw[:] = 255
            stream._enqueue(lambda: np.copyto(raw, gpu.block(int(device))))

    gpu.streams = streams
    return {
        "Error": Error,
        "init": lambda: None,
        "get_driver_version": lambda: gpu.driver_version,
        "Context": Context,
        "Device": Device,
        "Stream": Stream,
        "mem_alloc": Allocation,
        "pagelocked_zeros": pagelocked_zeros,
        "memcpy_htod_async": lambda device, host, stream: copy(host, device, stream, up=True),
        "memcpy_dtoh_async": lambda host, device, stream: copy(host, device, stream, up=False),
    }


def graph_calls(gpu):
    """C functions, so that an argument which ctypes would truncate or misplace fails here too."""
    handles, calls, text = count(1 << 40), SimpleNamespace(), c_char_p(b"operation failed")

    def exported(*types):
        def add(function):
            def call(*arguments):
                try:
                    gpu.require_context(function.__name__)
                    failing = function.__name__ in gpu.failing
                    return 901 if failing and function.__name__ != "cuStreamEndCapture" else function(*arguments) or 0
                except Exception as error:  # it cannot pass through C
                    gpu.violations.append(repr(error))
                    return 1

            pointer = ctypes.CFUNCTYPE(c_int, *types)(call)
            # Like a CDLL's function, the result knows nothing of its arguments' types.
            setattr(calls, function.__name__, untyped := ctypes.cast(pointer, _Untyped))
            untyped.arguments, untyped.target = len(types), pointer

        return add

    @exported(c_void_p, c_int)
    def cuStreamBeginCapture_v2(stream, mode):
        gpu.require(gpu.streams[stream]._captured is None, "a capture within a capture")
        gpu.require(mode == 1, "a capture that is not thread-local")
        gpu.streams[stream]._captured = []

    @exported(c_void_p, POINTER(c_void_p))
    def cuStreamEndCapture(stream, graph):
        work, gpu.streams[stream]._captured = gpu.streams[stream]._captured, None
        if "cuStreamEndCapture" in gpu.failing:
            return 901
        graph[0] = next(handles)
        gpu.graphs[graph[0]] = SimpleNamespace(work=list(work), executable=False)

    @exported(POINTER(c_void_p), c_void_p, c_ulonglong)
    def cuGraphInstantiateWithFlags(executable, graph, flags):
        executable[0] = next(handles)
        gpu.graphs[executable[0]] = SimpleNamespace(work=gpu.graphs[graph].work, executable=True)

    @exported(c_void_p, c_void_p)
    def cuGraphLaunch(executable, stream):
        gpu.require(gpu.graphs[executable].executable, "launch of a graph that is not instantiated")
        gpu.streams[stream]._enqueue(*gpu.graphs[executable].work)

    @exported(c_void_p)
    def cuGraphDestroy(graph):
        gpu.require(not gpu.graphs.pop(graph).executable, "cuGraphDestroy of an executable graph")

    @exported(c_void_p)
    def cuGraphExecDestroy(executable):
        gpu.require(gpu.graphs.pop(executable).executable, "cuGraphExecDestroy of a plain graph")
        gpu.destroyed.append("graph")

    @exported(c_int, POINTER(c_void_p))
    def cuGetErrorString(status, out):
        out[0] = ctypes.cast(text, c_void_p).value

    return calls


class _Untyped(ctypes._CFuncPtr):
    _flags_, _restype_ = ctypes._FUNCFLAG_CDECL, c_int


def install(monkeypatch, *, rtx=False):
    gpu = Gpu()
    modules = {"tensorrt_rtx" if rtx else "tensorrt": fake_tensorrt.members(gpu, rtx), "pycuda": {}}
    for name, members in (modules | {"pycuda.driver": _driver(gpu)}).items():
        module = ModuleType(name)
        vars(module).update(members, __spec__=ModuleSpec(name, None), __version__="1.7.0" if rtx else "10.3.0")
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(library, "MODULES", tuple(modules)[:1])  # a real one may be installed too
    calls = graph_calls(gpu)
    monkeypatch.setattr(cuda_graph, "_open_driver", lambda: calls)
    return gpu
