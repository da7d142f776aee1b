"""The protocol that each runtime sits behind."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Protocol

from edgecervix.core.choices import BackendName, Precision, Variant
from edgecervix.core.errors import EdgeCervixError, InputError
from edgecervix.core.hardware import cpu_name, sums_int8_exactly
from edgecervix.core.progress import Progress
from edgecervix.core.types import Array, Image


class DeviceLostError(EdgeCervixError):
    """This process can never infer again, as after a sticky CUDA error. Only a new process can."""


class Runner(Protocol):
    """A loaded engine. One thread at a time may use it, and that may be any thread."""

    image: Image  # the input buffer, at the network's size: fill it, then call `infer`

    def infer(self) -> tuple[Array, float]:
        """The (h, w) logit map, valid until the next call, and the presence score. May raise DeviceLostError."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Runtime:
    """What an engine is tied to."""

    name: str
    version: str
    device: str | None  # None: it can build here, but has nothing to run on

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


class Backend(Protocol):
    name: BackendName
    on_cpu: bool
    priority: int  # of the engines that pass, one of the highest priority is chosen, and among those the fastest

    def fingerprint(self) -> str:
        """Changes when what is installed changes which engines can be built. Cheap: imports nothing."""

    def probe(self) -> Runtime:
        """Like `runtime`, for a backend that nobody asked for: a broken one must not end the process."""

    def idle_notice(self) -> str | None:
        """Why the machine's accelerator goes unused, where it has one."""

    def runtime(self) -> Runtime:
        """Raises InputError, with the way to install it, where it is missing or too old."""

    def variant(self, precision: Precision) -> Variant:
        """The graph to build for a precision. Raises InputError where the device would not compute in it."""

    def compile(self, graph: bytes, precision: Precision, threads: int, progress: Progress) -> bytes:
        """Raises EdgeCervixError for a graph that the runtime refuses, or would compute wrongly."""

    def load(self, engine: bytes, precision: Precision, threads: int) -> Runner: ...


class CpuBackend(Backend, Protocol):
    """What the backends that need no accelerator share."""

    on_cpu: bool = True
    priority: int = 0
    module: str

    def fingerprint(self) -> str:
        return str(find_spec(self.module) is not None)

    def probe(self) -> Runtime:
        return self.runtime()

    def idle_notice(self) -> str | None:
        return None


def cpu_variant(backend: BackendName, precision: Precision, computes_fp16: bool) -> Variant:
    if precision is Precision.FP16 and not computes_fp16:
        raise InputError(f"{backend} does not compute in FP16 on {cpu_name()}. Use --precision int8 or fp32.")
    if precision is Precision.INT8:
        return Variant.INT8_CPU if sums_int8_exactly() else Variant.INT8_CPU_7BIT
    return Variant(precision.value)
