"""Builds each candidate engine, checks it, times it, and chooses."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from onnx import ModelProto

from edgecervix.backends.base import Backend, Runner, Runtime
from edgecervix.backends.onnxruntime import try_in_child
from edgecervix.backends.registry import BACKENDS
from edgecervix.core.choices import BackendName, Precision
from edgecervix.core.errors import CheckError, EdgeCervixError, InputError, bullets
from edgecervix.core.files import sha256
from edgecervix.core.hardware import usable_cores
from edgecervix.core.progress import Progress, silent
from edgecervix.data.dataset import Sample
from edgecervix.engines.gate.evidence import Evidence, Verdict
from edgecervix.engines.gate.images import GateImages
from edgecervix.engines.gate.settings import GateSettings
from edgecervix.evaluation.latency import median_ms
from edgecervix.formats.engine import Engine, EngineManifest
from edgecervix.formats.graphs import graph_hash
from edgecervix.formats.model import STARTER, Model
from edgecervix.inference.self_test import self_test

_PRECISIONS = (Precision.INT8, Precision.FP16, Precision.FP32)
# Waking a second thread costs more than it saves on a network faster than this, and leaves a core spinning.
_WORTH_THREADS_MS = 2.0
_MOST_THREADS = 4


@dataclass(frozen=True)
class BuildRequest:
    backend: BackendName = BackendName.AUTO
    precision: Precision = Precision.AUTO
    samples: Sequence[Sample] = ()
    settings: GateSettings = field(default_factory=GateSettings)
    import_options: Sequence[str] = ()  # for a plain ONNX file, so that the engine can say how to rebuild it


@dataclass
class Candidate:
    backend: BackendName
    precision: Precision
    verdict: Verdict | None = None
    engine: Engine | None = None  # only where every check passed
    error: EdgeCervixError | None = None

    @property
    def outcome(self) -> str:
        if self.engine:
            return "passed" if self.engine.manifest.has_run else "built, not run"
        return f"{'skipped' if isinstance(self.error, InputError) else 'failed'}: {self.error}"


@dataclass(frozen=True)
class Outcome:
    model: Model
    candidates: list[Candidate]
    images: GateImages | None

    @property
    def best(self) -> Engine | None:
        """The backend of the highest priority; then the fastest; then the lowest precision."""
        engines = [candidate.engine for candidate in self.candidates if candidate.engine]
        return min(
            engines,
            key=lambda e: (-BACKENDS[e.manifest.backend].priority, e.manifest.latency_ms or 0),
            default=None,
        )

    def require_best(self) -> Engine:
        if best := self.best:
            return best
        errors = [candidate.error for candidate in self.candidates if candidate.error]
        if checks := [c for c in self.candidates if isinstance(c.error, CheckError)]:
            raise CheckError(
                f"No engine of {self.model.info.name} passed its checks, so nothing was written:\n"
                + bullets([f"{c.backend} {c.precision}: {c.error}" for c in checks])
                + "\nTry a higher --precision, or --data with more images, so that it can be repaired."
            )
        raise next((error for error in errors if not isinstance(error, InputError)), errors[0])


def build(model: Model, request: BuildRequest, progress: Progress = silent) -> Outcome:
    runtimes = _runtimes(request.backend)
    if request.samples:
        try_in_child()
    evidence = Evidence(model, request.samples, request.settings, progress)
    candidates = []
    for name, runtime in runtimes.items():
        for precision in _PRECISIONS if request.precision is Precision.AUTO else (request.precision,):
            progress(f"Building {name} {precision}")
            candidates.append(candidate := Candidate(name, precision))
            try:
                _Attempt(model, BACKENDS[name], runtime, precision, progress).make(candidate, evidence, request)
            except EdgeCervixError as error:
                candidate.error = error
    return Outcome(model, candidates, evidence.images)


def _runtimes(wanted: BackendName) -> dict[BackendName, Runtime]:
    if wanted is not BackendName.AUTO:
        return {wanted: BACKENDS[wanted].runtime()}
    runtimes, reasons = {}, []
    for name, backend in BACKENDS.items():
        try:
            if (runtime := backend.probe()).device:
                runtimes[name] = runtime
        except InputError as error:
            reasons.append(str(error))
    if not runtimes:
        raise InputError(f"No runtime can run here:\n{bullets(reasons)}")
    return runtimes


@dataclass
class _Attempt:
    model: Model
    backend: Backend
    runtime: Runtime
    precision: Precision
    progress: Progress
    _compiled: tuple[str, bytes] = ("", b"")

    def make(self, candidate: Candidate, evidence: Evidence, request: BuildRequest) -> None:
        variant, runs = self.backend.variant(self.precision), self.runtime.device is not None
        judge = (
            partial(evidence.verdict, run=self._run, ran_on=f"this engine, on {self.runtime}")
            if runs
            else evidence.verdict
        )
        verdict = candidate.verdict = judge(variant)
        if not verdict.gate.passed:
            raise CheckError(f"the {verdict.gate.source} gate failed: {'; '.join(verdict.gate.failures)}")
        data, threads, error, latency_ms = self._compile(verdict.graph), 1, None, None
        if runs:
            error, latency_ms = self._check_and_time(data, 1)
            if (
                self.backend.on_cpu
                and latency_ms > _WORTH_THREADS_MS
                and (many := min(usable_cores(), _MOST_THREADS)) > 1
            ):
                wide = self.backend.compile(verdict.graph.SerializeToString(), self.precision, many, self.progress)
                if (timed := self._check_and_time(wide, many))[1] < 0.8 * latency_ms:
                    data, threads, (error, latency_ms) = wide, many, timed
        manifest = EngineManifest(
            backend=self.backend.name,
            precision=self.precision,
            gate=verdict.gate,
            lifted_layers=verdict.lifted,
            has_run=runs,
            self_test_error=error,
            latency_ms=latency_ms,
            threads=threads,
            runtime=str(self.runtime),
            device=self.runtime.device,
            sha256=sha256(data),
            probes_sha256=sha256(self.model.probes),
            graph_hash=graph_hash(verdict.graph),
            model=self.model.info,
            model_arguments=[*_as_argument(self.model.path), *request.import_options],
        )
        candidate.engine = Engine(manifest, data, self.model.probes)

    def _compile(self, graph: ModelProto) -> bytes:
        """Remembers the last one, so that the engine that is stored is the very one that the gate measured."""
        if self._compiled[0] != (key := graph_hash(graph)):
            self._compiled = key, self.backend.compile(graph.SerializeToString(), self.precision, 1, self.progress)
        return self._compiled[1]

    def _run(self, graph: ModelProto) -> Runner:
        return self.backend.load(self._compile(graph), self.precision, 1)

    def _check_and_time(self, data: bytes, threads: int) -> tuple[float, float]:
        with closing(self.backend.load(data, self.precision, threads)) as runner:
            return self_test(runner, self.model.probes, self.precision), median_ms(runner.infer)


def _as_argument(path: Path) -> list[str]:
    return [] if path.resolve() == STARTER.resolve() else [str(path)]
