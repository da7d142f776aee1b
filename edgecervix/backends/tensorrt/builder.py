"""From a graph to a serialised engine. Precision comes from the graph alone."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from threading import Event
from types import ModuleType
from typing import Any

from edgecervix.backends.base import Runtime
from edgecervix.backends.tensorrt import library
from edgecervix.backends.tensorrt.kernel_cache import KernelCache
from edgecervix.core.errors import EdgeCervixError
from edgecervix.core.progress import Progress

WORKSPACE_BYTES = 512 << 20  # a 4 GB Jetson shares its memory with the system and the browser
_RTX_CARDS = ("SM75", "SM80", "SM86", "SM89", "SM120", "SM121")  # the default leaves out Turing


def build(graph: bytes, runtime: Runtime, progress: Progress, interrupted: Event) -> bytes:
    trt = library.tensorrt()
    library.logged_errors(trt)
    builder = library.start(trt, trt.Builder)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, library.logger(trt))
    if not parser.parse(graph):
        errors = "".join(f"\n  {parser.get_error(number)}" for number in range(parser.num_errors))
        raise EdgeCervixError(f"{runtime}'s parser refused the graph:{errors}")

    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    config.clear_flag(trt.BuilderFlag.TF32)  # FP32 must mean FP32
    monitor = _monitor(trt, progress, interrupted)  # named, so that it outlives the build
    config.progress_monitor = monitor
    if library.is_rtx(trt):
        cards = ("CURRENT",) if runtime.device else _RTX_CARDS
        config.num_compute_capabilities = len(cards)
        for index, card in enumerate(cards):
            if not config.set_compute_capability(getattr(trt.ComputeCapability, card), index):
                raise EdgeCervixError(f"{runtime} cannot build for {card}.{library.logged_errors(trt)}")
    # TensorRT for RTX times nothing here: it compiles its kernels when an engine is loaded.
    with nullcontext() if library.is_rtx(trt) else _timing_cache(config, KernelCache(trt)):
        plan = builder.build_serialized_network(network, config)
        if plan is None:
            raise EdgeCervixError(f"{runtime}'s builder failed:{library.logged_errors(trt)}")
    return bytes(plan)


@contextmanager
def _timing_cache(config: Any, cache: KernelCache) -> Iterator[None]:
    """Kernel timings from earlier builds on this device. One that TensorRT rejects is started afresh."""
    for stored in (cache.stored, b""):
        timings = config.create_timing_cache(stored)
        if timings is not None and config.set_timing_cache(timings, False):
            yield
            cache.keep(timings)
            return
    yield


def _monitor(trt: ModuleType, progress: Progress, interrupted: Event) -> Any:
    class Monitor(trt.IProgressMonitor):  # type: ignore[name-defined]
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self.steps: dict[str, int] = {}

        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            self.steps[phase_name] = num_steps

        def step_complete(self, phase_name: str, step: int) -> bool:
            progress(f"TensorRT: {phase_name}, step {step + 1} of {self.steps.get(phase_name)}")
            return not interrupted.is_set()  # False stops the builder

        def phase_finish(self, phase_name: str) -> None:
            self.steps.pop(phase_name, None)

    return Monitor()
