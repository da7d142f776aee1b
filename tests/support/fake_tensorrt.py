"""A strict double of `tensorrt` and `tensorrt_rtx`, which computes through ONNX Runtime.

It has only the names that the backend uses, and test_tensorrt_names.py holds each against NVIDIA's bindings.
"""

import enum
import weakref
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import onnx

from edgecervix.backends.onnxruntime import session
from edgecervix.engines.rewrite.fp16 import with_explicit_rounding

_PLAN = b"plan:"


def _call_back(method, *arguments):
    """As the bindings do, it drops whatever a callback raises, Ctrl-C too."""
    with suppress(BaseException):
        return method(*arguments)
    return True


def members(gpu, rtx):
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
        __slots__ = ("_cache", "_cleared", "_workspace", "progress_monitor", *["num_compute_capabilities"] * rtx)

        def set_memory_pool_limit(self, pool, size):
            self._workspace = size

        def clear_flag(self, flag):
            self._cleared = flag

        def create_timing_cache(self, stored):
            gpu.require(not rtx, "a timing cache, which TensorRT for RTX has deprecated")
            return ITimingCache(stored) if set(stored) <= set(b"t") else None

        def set_timing_cache(self, cache, ignore_mismatch):
            self._cache = cache
            return True

    def require_cuda():
        if "start" in gpu.failing:
            raise TypeError("pybind11::init(): factory function returned nullptr")

    class Builder:
        def __init__(self, logger):
            require_cuda()
            self._logger = logger

        def create_network(self, flags):
            gpu.require(flags == 1 << 1, "a network that is not strongly typed")
            return SimpleNamespace()

        def create_builder_config(self):
            gpu.configs.append(IBuilderConfig())
            return gpu.configs[-1]

        def build_serialized_network(self, network, config):
            monitor = config.progress_monitor
            _call_back(monitor.phase_start, "Timing tactics", None, 1)
            going = _call_back(monitor.step_complete, "Timing tactics", 0)
            _call_back(monitor.phase_finish, "Timing tactics")
            gpu.builds_finished += going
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
        """Must die inside the context, and before what it uses."""

        _uses = None

        def _own(self, *uses):
            gpu.require_context(type(self).__name__)
            self._uses = [weakref.ref(each) for each in uses if each]

        def __del__(self):
            if self._uses is None:
                return
            gpu.destroyed.append(type(self).__name__)
            if not gpu.stack or any(each() is None for each in self._uses):
                gpu.violations.append(f"{type(self).__name__} destroyed outside the context, or after what it uses")

    class IRuntimeCache(Owned):
        def __init__(self):
            self._own()
            self._kernels = b""

        def deserialize(self, blob):
            gpu.require_context("deserialize")
            self._kernels = blob if blob == b"kernels" else b""
            return bool(self._kernels)

        def serialize(self):
            return memoryview(self._kernels)

    class IRuntimeConfig(Owned):
        def __init__(self, engine):
            self._own(engine)

        def create_runtime_cache(self):
            return IRuntimeCache()

        def set_runtime_cache(self, cache):
            self._cache = weakref.ref(cache)
            self._uses.append(self._cache)
            return True

    class IExecutionContext(Owned):
        def __init__(self, engine, config):
            self._own(engine, config)
            self._has_run = False
            if rtx and not (config and config._cache()._kernels):
                gpu.compilations += 1
                if config:
                    config._cache()._kernels = b"kernels"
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
            stream = gpu.streams[stream_handle]
            gpu.require(self._has_run or stream._captured is None, "capture before a first run")
            if gpu.failing & {"execute_async_v3", *["execute in capture"] * (stream._captured is not None)}:
                return False
            self._has_run = True
            run, tensors, addresses = self._session.run, self._tensors, dict(self._addresses)

            def compute():
                views = {n: gpu.block(a).view(tensors[n][1]).reshape(tensors[n][0]) for n, a in addresses.items()}
                logits, presence = run(["logits", "presence"], {"image": views["image"]})
                views["logits"][:], views["presence"][:] = gpu.distort(logits), presence

            stream._enqueue(compute)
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
            return self._context(None)

        def _context(self, config):
            return None if "create_execution_context" in gpu.failing else IExecutionContext(self, config)

    class Runtime(Owned):
        def __init__(self, logger):
            require_cuda()
            self._own()
            self._logger = logger

        def deserialize_cuda_engine(self, plan):
            if "deserialize" in gpu.failing or not plan.startswith(_PLAN):
                return self._logger.log(ILogger.Severity.ERROR, "Serialization assertion failed")
            return ICudaEngine(self, plan.removeprefix(_PLAN))

    classes = ILogger, IProgressMonitor, ITimingCache, IBuilderConfig, Builder, OnnxParser
    found = {cls.__name__: cls for cls in (*classes, IExecutionContext, ICudaEngine, Runtime)}
    if rtx:
        IBuilderConfig.set_compute_capability = lambda self, card, index: index < self.num_compute_capabilities
        ICudaEngine.create_runtime_config = lambda self: IRuntimeConfig(self)
        ICudaEngine.create_execution_context = lambda self, config: self._context(config)
        IExecutionContext.is_stream_capturable = lambda self, stream: "is_stream_capturable" not in gpu.failing
        found |= {"IRuntimeCache": IRuntimeCache, "IRuntimeConfig": IRuntimeConfig}
        found["ComputeCapability"] = enum.Enum("ComputeCapability", "CURRENT")
    return found | {
        "DataType": data_type,
        "MemoryPoolType": enum.Enum("MemoryPoolType", "WORKSPACE"),
        "BuilderFlag": enum.Enum("BuilderFlag", "TF32"),
        "NetworkDefinitionCreationFlag": enum.IntEnum("NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": 1}),
    }
