"""Builds each candidate engine, checks it, times it, and chooses."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from onnx import ModelProto

from edgecervix.backends.base import Backend, Runner, Runtime
from edgecervix.backends.onnxruntime import OnnxRunner, try_in_child
from edgecervix.backends.registry import BACKENDS
from edgecervix.core.choices import BackendName, Precision, Variant
from edgecervix.core.errors import CheckError, EdgeCervixError, InputError, bullets
from edgecervix.core.files import sha256
from edgecervix.core.hardware import usable_cores
from edgecervix.core.progress import Progress, silent
from edgecervix.data.dataset import Sample
from edgecervix.engines.gate.baseline import OwnAccuracy, own_accuracy
from edgecervix.engines.gate.evidence import Evidence, NoGateError, Verdict
from edgecervix.engines.gate.settings import GateSettings
from edgecervix.evaluation.latency import median_ms
from edgecervix.formats.engine import Engine, EngineManifest
from edgecervix.formats.graphs import graph_hash
from edgecervix.formats.model import IMPORTED, STARTER, Model
from edgecervix.inference.outliner import Outliner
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
    def name(self) -> str:
        return f"{self.backend} {self.precision}"

    @property
    def refused_by_gate(self) -> bool:
        return self.verdict is not None and not self.verdict.gate.passed

    @property
    def outcome(self) -> str:
        if self.engine:
            return "passed" if self.engine.manifest.has_run else "built, not run"
        return f"{'skipped' if isinstance(self.error, InputError) else 'failed'}: {self.error}"


@dataclass(frozen=True)
class Outcome:
    model: Model
    candidates: list[Candidate]
    own_accuracy: OwnAccuracy | None = None
    refusal: str | None = None  # why no candidate was tried
    unavailable: Sequence[BackendName] = ()  # passed over by `auto`, as missing or unable to start

    @property
    def best(self) -> Engine | None:
        """The backend of the highest priority; then the fastest; then the lowest precision."""
        engines = [candidate.engine for candidate in self.candidates if candidate.engine]
        return min(
            engines,
            key=lambda e: (-BACKENDS[e.manifest.backend].priority, e.manifest.latency_ms or 0),
            default=None,
        )

    @property
    def setbacks(self) -> list[Candidate]:
        """Those that an accelerator should have given. The gate's verdict would be the same again, so it is none."""
        return [
            candidate
            for candidate in self.candidates
            if not (BACKENDS[candidate.backend].on_cpu or candidate.engine or candidate.refused_by_gate)
            and not isinstance(candidate.error, InputError)
        ]

    def require_best(self) -> Engine:
        """The best engine. Its manifest says why a better one was out of reach, where one was."""
        if best := self.best:
            noted = best.manifest.model_copy(update={"shortfalls": list(self._shortfalls(best.manifest))})
            return replace(best, manifest=noted)
        if self.refusal:
            raise CheckError(self.refusal)
        errors = [candidate.error for candidate in self.candidates if candidate.error]
        if checks := [c for c in self.candidates if isinstance(c.error, CheckError)]:
            way_out = "\nTry a higher --precision, or --data with more images, so that it can be repaired."
            raise CheckError(
                f"No engine of {self.model.info.name} passed its checks, so nothing was written:\n"
                + bullets([f"{c.name}: {c.error}{_worst_files(c)}" for c in checks])
                + way_out * any(c.refused_by_gate for c in checks)
            )
        raise next((error for error in errors if not isinstance(error, InputError)), errors[0])

    def warnings(self) -> Iterator[str]:
        """What a user should know of the best engine."""
        if not (best := self.best):
            return
        yield from self._shortfalls(best.manifest)
        if self.own_accuracy and self.own_accuracy.far_below_fixed:
            yield f"On these images, {self.model.info.name} itself is far worse than a fixed mask."
        if self.model.info.method == IMPORTED and not self.own_accuracy:
            yield "No true masks or boxes were given in --data, so a wrong --channels, --mean or --std would go unseen."
        if not best.manifest.has_run:
            yield "This engine has not run: there is no usable GPU here. Its self-test runs when a device loads it."

    def _shortfalls(self, chosen: EngineManifest) -> Iterator[str]:
        if ungated := {c.precision.upper(): None for c in self.candidates if isinstance(c.error, NoGateError)}:
            cause = "has lost its stored gate result" if self.model.manifest.gates else "has no gate result"
            yield (
                f"{chosen.model.name} {cause} for {' and '.join(ungated)}, and runs in {chosen.precision.upper()}."
                f" For a faster engine: {shlex.join(['edgecervix', 'build-engine', *chosen.model_arguments])}"
                " --data DATASET"
            )
        for failed in {candidate.backend: candidate for candidate in self.setbacks}.values():
            yield (
                f"{failed.name} failed, so {chosen.backend} {chosen.precision} runs instead:"
                f" {' '.join(str(failed.error).split())}"
            )


def build(model: Model, request: BuildRequest, progress: Progress = silent) -> Outcome:
    runtimes, unavailable = _runtimes(request.backend)
    accuracy = None
    if request.samples:
        try_in_child()
        progress("Scoring FP32")
        accuracy = own_accuracy(Outliner(OnnxRunner(model.graph), model.info.behaviour), request.samples)
    imported = model.info.method == IMPORTED
    if imported and accuracy and accuracy.far_below_fixed:
        return _refused(model, accuracy, f"is far worse than a fixed mask. {accuracy}")
    evidence = Evidence(model, request.samples, request.settings, progress)
    if imported and evidence.images and not evidence.images.found_images:
        return _refused(model, accuracy, f"finds a cervix on none of {len(evidence.images.views)} images.")
    candidates = []
    for name, runtime in runtimes.items():
        for precision in _PRECISIONS if request.precision is Precision.AUTO else (request.precision,):
            progress(f"Building {name} {precision}")
            candidates.append(candidate := Candidate(name, precision))
            try:
                _Attempt(model, BACKENDS[name], runtime, precision, progress).make(candidate, evidence, request)
            except EdgeCervixError as error:
                candidate.error = error
    return Outcome(model, candidates, accuracy, unavailable=unavailable)


def _refused(model: Model, accuracy: OwnAccuracy | None, cause: str) -> Outcome:
    way_out = "Check --channels, --mean, --std and --cervix-channel against how it was trained."
    return Outcome(model, [], accuracy, f"{model.path} {cause}\nNothing was written. {way_out}")


def _worst_files(candidate: Candidate) -> str:
    findings = candidate.verdict.findings if candidate.verdict and candidate.refused_by_gate else ()
    names = list(dict.fromkeys(finding.sample.name for finding in findings))[:3]
    return f". Worst: {', '.join(names)}" if names else ""


def _runtimes(wanted: BackendName) -> tuple[dict[BackendName, Runtime], list[BackendName]]:
    if wanted is not BackendName.AUTO:
        return {wanted: BACKENDS[wanted].runtime()}, []
    runtimes, reasons = {}, {}
    for name, backend in BACKENDS.items():
        try:
            if (runtime := backend.probe()).device:
                runtimes[name] = runtime
            elif notice := backend.idle_notice():
                reasons[name] = notice
        except InputError as error:
            reasons[name] = str(error)
    if not runtimes:
        raise InputError(f"No runtime can run here:\n{bullets(list(reasons.values()))}")
    return runtimes, list(reasons)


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
        if self.backend.on_cpu and verdict.probe_error is None and variant is not Variant.FP32:
            # An accelerator's build must do without ONNX Runtime, and so must a CPU on which it does not start.
            with suppress(InputError):
                try_in_child()
                verdict = candidate.verdict = verdict.probed(self.model.probes)
        check_and_time = partial(self._check_and_time, tolerance=verdict.tolerance)
        data, threads, error, latency_ms = self._compile(verdict.graph), 1, None, None
        if runs:
            error, latency_ms = check_and_time(data, 1)
            if (
                self.backend.on_cpu
                and latency_ms > _WORTH_THREADS_MS
                and (many := min(usable_cores(), _MOST_THREADS)) > 1
            ):
                wide = self.backend.compile(verdict.graph.SerializeToString(), self.precision, many, self.progress)
                if (timed := check_and_time(wide, many))[1] < 0.8 * latency_ms:
                    data, threads, (error, latency_ms) = wide, many, timed
        manifest = EngineManifest(
            backend=self.backend.name,
            precision=self.precision,
            gate=verdict.gate,
            lifted_layers=verdict.lifted,
            has_run=runs,
            self_test_error=error,
            self_test_tolerance=verdict.tolerance,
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

    def _check_and_time(self, data: bytes, threads: int, tolerance: float) -> tuple[float, float]:
        with closing(self.backend.load(data, self.precision, threads)) as runner:
            return self_test(runner, self.model.probes, self.precision, tolerance), median_ms(runner.infer)


def _as_argument(path: Path) -> list[str]:
    return [] if path.resolve() == STARTER.resolve() else [str(path)]
