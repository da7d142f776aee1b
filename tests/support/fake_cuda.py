"""Strict doubles of `tensorrt` and `pycuda.driver`, which compute through ONNX Runtime.

They have only the names that the backend uses, and test_tensorrt_names.py holds each against NVIDIA's bindings.
Queued work runs only on `synchronize`, and memory that it has yet to fill holds NaN.
"""

import enum
import sys
import threading
import weakref
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np
import onnx

from edgecervix.backends.onnxruntime import session
from edgecervix.engines.rewrite.fp16 import with_explicit_rounding

_PLAN = b"plan:"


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
            gpu.require(not any(stream.work for stream in streams.values()), "free with work in flight")
            del gpu.memory[self._address]
            gpu.destroyed.append("memory")

    class Stream:
        def __init__(self):
            gpu.require_context("Stream")
            self.handle, self.work = id(self), []
            streams[self.handle] = self

        def synchronize(self):
            gpu.require_context("synchronize")
            work, self.work = self.work, []
            if work and "synchronize" in gpu.failing:
                raise Error("an illegal memory access was encountered")
            for job in work:
                job()

    class Event:
        def __init__(self):
            gpu.require_context("Event")
            self._reached = False

        def record(self, stream):
            self._reached = False
            stream.work.append(lambda: setattr(self, "_reached", True))

        def time_till(self, end):
            gpu.require(self._reached and end._reached, "event read before synchronising")
            return 0.01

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
            stream.work.append(lambda: np.copyto(gpu.block(int(device)), raw))
        else:
            raw[:] = 255
            stream.work.append(lambda: np.copyto(raw, gpu.block(int(device))))

    gpu.streams = streams
    return {
        "Error": Error,
        "init": lambda: None,
        "Context": Context,
        "Device": Device,
        "Stream": Stream,
        "Event": Event,
        "mem_alloc": Allocation,
        "pagelocked_zeros": pagelocked_zeros,
        "memcpy_htod_async": lambda device, host, stream: copy(host, device, stream, up=True),
        "memcpy_dtoh_async": lambda host, device, stream: copy(host, device, stream, up=False),
    }


def _tensorrt(gpu):
    data_type = enum.Enum("DataType", "FLOAT UINT8")

    class ILogger:
        Severity = enum.Enum("Severity", "INTERNAL_ERROR ERROR")

        def log(self, severity, message): ...

    class IProgressMonitor:
        def phase_start(self, phase_name, parent_phase, num_steps): ...
        def step_complete(self, phase_name, step): ...
        def phase_finish(self, phase_name): ...

    class ITimingCache:
        def __init__(self, stored):
            self._stored = stored

        def serialize(self):
            return self._stored + b"t"

    class IBuilderConfig:
        __slots__ = ("_cache", "_cleared", "_workspace", "progress_monitor")

        def set_memory_pool_limit(self, pool, size):
            self._workspace = size

        def clear_flag(self, flag):
            self._cleared = flag

        def create_timing_cache(self, stored):
            return ITimingCache(stored) if set(stored) <= set(b"t") else None

        def set_timing_cache(self, cache, ignore_mismatch):
            self._cache = cache
            return True

    class Builder:
        def __init__(self, logger):
            self._logger = logger

        def create_network(self, flags):
            gpu.require(flags == 1 << 1, "a network that is not strongly typed")
            return SimpleNamespace()

        def create_builder_config(self):
            gpu.configs.append(IBuilderConfig())
            return gpu.configs[-1]

        def build_serialized_network(self, network, config):
            config.progress_monitor.phase_start("Timing tactics", None, 1)
            going = config.progress_monitor.step_complete("Timing tactics", 0)
            config.progress_monitor.phase_finish("Timing tactics")
            if "build" in gpu.failing or not going:
                return self._logger.log(ILogger.Severity.ERROR, "Could not find any implementation")
            return memoryview(_PLAN + network.graph)

    class OnnxParser:
        num_errors = 0

        def __init__(self, network, logger):
            self._network = network

        def parse(self, graph):
            self._network.graph = graph
            return True

        def get_error(self, number): ...

    class Owned:
        """Must die inside the context, and before what made it."""

        def _own(self, maker):
            gpu.require_context(type(self).__name__)
            self._maker = weakref.ref(maker) if maker else lambda: True

        def __del__(self):
            gpu.destroyed.append(type(self).__name__)
            if not gpu.stack or self._maker() is None:
                gpu.violations.append(f"{type(self).__name__} destroyed outside the context, or after its maker")

    class IExecutionContext(Owned):
        def __init__(self, engine):
            self._own(engine)
            self._session, self._tensors, self._addresses = engine._session, engine._tensors, {}

        def set_tensor_address(self, name, address):
            gpu.require(type(address) is int, "an address that is no int")
            shape, dtype = self._tensors[name]
            gpu.require(gpu.block(address).nbytes == np.prod(shape) * np.dtype(dtype).itemsize, "wrong size or type")
            self._addresses[name] = address
            return "set_tensor_address" not in gpu.failing

        def execute_async_v3(self, stream_handle):
            gpu.require_context("execute_async_v3")
            gpu.require(self._addresses.keys() == self._tensors.keys(), "an unset tensor address")
            if "execute_async_v3" in gpu.failing:
                return False
            run, tensors, addresses = self._session.run, self._tensors, dict(self._addresses)

            def compute():
                views = {n: gpu.block(a).view(tensors[n][1]).reshape(tensors[n][0]) for n, a in addresses.items()}
                logits, presence = run(["logits", "presence"], {"image": views["image"]})
                views["logits"][:], views["presence"][:] = gpu.distort(logits), presence

            gpu.streams[stream_handle].work.append(compute)
            return True

    class ICudaEngine(Owned):
        num_io_tensors = 3

        def __init__(self, runtime, graph):
            self._own(runtime)
            rounded = with_explicit_rounding(onnx.load_from_string(graph)).SerializeToString()
            self._session = session(rounded, threads=1, level="ORT_DISABLE_ALL")
            ends = self._session.get_outputs() + self._session.get_inputs()
            self._tensors = {end.name: (end.shape, np.uint8 if "uint8" in end.type else np.float32) for end in ends}

        def get_tensor_name(self, number):
            return list(self._tensors)[number]

        def get_tensor_shape(self, name):
            return self._tensors[name][0]

        def get_tensor_dtype(self, name):
            return data_type.UINT8 if self._tensors[name][1] is np.uint8 else data_type.FLOAT

        def create_execution_context(self):
            return None if "create_execution_context" in gpu.failing else IExecutionContext(self)

    class Runtime(Owned):
        def __init__(self, logger):
            self._own(None)
            self._logger = logger

        def deserialize_cuda_engine(self, plan):
            if "deserialize" in gpu.failing or not plan.startswith(_PLAN):
                return self._logger.log(ILogger.Severity.ERROR, "Serialization assertion failed")
            return ICudaEngine(self, plan.removeprefix(_PLAN))

    classes = ILogger, IProgressMonitor, ITimingCache, IBuilderConfig, Builder, OnnxParser
    return {cls.__name__: cls for cls in (*classes, IExecutionContext, ICudaEngine, Runtime)} | {
        "DataType": data_type,
        "MemoryPoolType": enum.Enum("MemoryPoolType", "WORKSPACE"),
        "BuilderFlag": enum.Enum("BuilderFlag", "TF32"),
        "NetworkDefinitionCreationFlag": enum.IntEnum("NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": 1}),
    }


def install(monkeypatch):
    gpu = Gpu()
    for name, members in (("tensorrt", _tensorrt(gpu)), ("pycuda", {}), ("pycuda.driver", _driver(gpu))):
        module = ModuleType(name)
        vars(module).update(members, __spec__=ModuleSpec(name, None), __version__="10.3.0")
        monkeypatch.setitem(sys.modules, name, module)
    return gpu
