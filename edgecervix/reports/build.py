"""What `build-engine` tried, as table rows and as a page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version

from edgecervix.core.hardware import cpu_name
from edgecervix.engines.gate.images import Finding
from edgecervix.engines.search import Candidate, Outcome
from edgecervix.formats.gate import Gate, Limits
from edgecervix.reports.pages import Axis, embedded, render
from edgecervix.reports.pictures import thumbnail

CANDIDATE_COLUMNS = ("backend", "precision", "size", "latency", "agreement", "Dice drop", "lifted", "verdict")
_WORST, _MOST_PICTURES = 6, 24


@dataclass(frozen=True)
class _Worst:
    """The pictures that fail a candidate, or else those on which it does worst."""

    title: str
    rows: list[Sequence[object]]
    pictures: list[tuple[str, str]]


def candidate_row(candidate: Candidate, outcome: Outcome, before_unit: str = " ") -> Sequence[object]:
    engine, verdict = candidate.engine, candidate.verdict
    comparison = verdict.gate.comparison if verdict else None
    agreement, drop = (comparison.mean_agreement, comparison.mean_dice_drop) if comparison else (None, None)
    latency_ms = engine and engine.manifest.latency_ms
    return (
        candidate.backend,
        candidate.precision,
        engine and f"{len(engine.data) / 1e6:.1f}{before_unit}MB",
        latency_ms and f"{latency_ms:.3f}{before_unit}ms",
        _figure(agreement),
        _figure(drop, "+"),
        verdict and len(verdict.lifted),
        candidate.outcome + (", chosen" if engine and engine is outcome.best else ""),
    )


def gate_summary(gate: Gate) -> str:
    if (seen := gate.comparison) is None:
        return "Gate: FP32 is the reference, and was not compared on images."
    how = "measured here" if gate.source == "measured" else "inherited from training"
    synthetic = f", {seen.synthetic_images} of them phantoms" if seen.synthetic_images else ""
    images = f"{seen.images} images ({len(seen.dice_drops)} with masks{synthetic})"
    cases = "" if seen.found_cases is None else f", all distinct, with a cervix in {seen.found_cases} cases"
    lights = f", and again in {count} other lights" if (count := len(seen.agreement_by_light)) else ""
    return f"Gate: {how}, on {images}{cases}{lights}. What ran: {seen.ran_on}."


def reason_for_choice(outcome: Outcome) -> str:
    passed = [candidate for candidate in outcome.candidates if candidate.engine]
    times = sorted(
        (c.engine.manifest.latency_ms or 0, c.name) for c in passed if c.engine and c.engine is not outcome.best
    )
    own_ms = (outcome.best.manifest.latency_ms or 0) if outcome.best else 0
    if not times:
        return f"It is the only candidate that {'passed' if len(outcome.candidates) > 1 else 'was tried'}."
    if not own_ms:
        return "Nothing could be timed here, so it is the lowest precision that passed."
    rival = f"{own_ms:.3f} ms, against {times[0][0]:.3f} ms for {times[0][1]}"
    if own_ms > times[0][0]:
        return f"It is the fastest on the accelerator, which is preferred since it leaves the CPU free: {rival}."
    return f"It is the fastest of the {len(passed)} that passed: {rival}."


def build_report(
    outcome: Outcome, limits: Limits, datasets: Sequence[str], warnings: Sequence[str], *, with_images: bool
) -> str:
    judged = [(c, c.verdict) for c in outcome.candidates if c.verdict]
    compared = {c.name: verdict.gate.comparison for c, verdict in judged if verdict.gate.comparison}
    fp32_dice = next((seen.fp32_dice for seen in compared.values() if seen.fp32_dice is not None), None)
    points = []
    for candidate, _ in judged:
        if candidate.engine and (latency_ms := candidate.engine.manifest.latency_ms):
            seen = compared.get(candidate.name)
            agreement, drop = (seen.mean_agreement or 0.0, seen.mean_dice_drop or 0.0) if seen else (1.0, 0.0)
            points.append((candidate.name, latency_ms, agreement if fp32_dice is None else fp32_dice - drop))
    losses = {name: [1 - value for value in seen.agreements] for name, seen in compared.items() if seen.agreements}
    model = outcome.model.info
    return render(
        "build.html",
        model=model,
        best=outcome.best,
        verdict=reason_for_choice(outcome) if outcome.best else outcome.refusal or "No engine was written.",
        warnings=warnings,
        facts=[
            ("Date", f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}"),
            ("Model", f"{model.method}, input {model.size_wh[0]}×{model.size_wh[1]}, graph {model.sha256[:12]}"),
            ("Terms", model.terms or None),
            ("Dataset", "; ".join(datasets) or "none was given, so any gate is inherited from training"),
            ("Accuracy", outcome.own_accuracy),
            ("Machine", f"{cpu_name()}, edgecervix {version('edgecervix')}"),
        ],
        columns=CANDIDATE_COLUMNS,
        rows=[candidate_row(candidate, outcome, "\xa0") for candidate in outcome.candidates],
        limits=limits,
        gate_rows=list(_gate_rows(outcome, limits)),
        points=points,
        latency_axis=Axis.around("network latency, ms", [0, *(1.3 * point[1] for point in points)]),
        dice_axis=Axis.around(
            "agreement with FP32" if fp32_dice is None else "Dice", [p[2] + d for p in points for d in (-0.005, 0.005)]
        ),
        losses=losses,
        loss_axis=Axis.around("1 – agreement", [0, *(value for values in losses.values() for value in values)]),
        details=[(c.name, gate_summary(verdict.gate), verdict.lifted, c.engine) for c, verdict in judged],
        worst=list(_worst(outcome, limits, with_images)),
    )


def _gate_rows(outcome: Outcome, limits: Limits) -> Iterator[Sequence[object]]:
    floors = (limits.min_mean_agreement, limits.min_agreement, limits.min_agreement_in_other_light)
    yield (
        "limit",
        *(f"≥\xa0{v}" for v in floors),
        f"≤\xa0{limits.max_mean_dice_drop}",
        f"≤\xa0{limits.max_dice_drop}",
        0,
    )
    for candidate in outcome.candidates:
        if candidate.verdict and (seen := candidate.verdict.gate.comparison):
            worst = min(seen.agreements, default=None), min(seen.agreement_by_light.values(), default=None)
            drops = seen.mean_dice_drop, max(seen.dice_drops, default=None)
            figures = [*map(_figure, (seen.mean_agreement, *worst)), *(_figure(drop, "+") for drop in drops)]
            yield candidate.name, *figures, seen.found_differs + seen.not_finite


def _worst(outcome: Outcome, limits: Limits, with_images: bool) -> Iterator[_Worst]:
    """Of the chosen engine, and then of each that the gate refused."""
    chosen = [c for c in outcome.candidates if c.engine and c.engine is outcome.best]
    for candidate in [*chosen, *(c for c in outcome.candidates if c.refused_by_gate)]:
        if not (candidate.verdict and (findings := candidate.verdict.findings)):
            continue
        lights = candidate.verdict.gate.comparison.agreement_by_light if candidate.verdict.gate.comparison else {}
        counted = {None, *(light for light, value in lights.items() if value < limits.min_agreement_in_other_light)}
        findings = [finding for finding in findings if finding.light in counted or finding.result is None]
        failing = [finding for finding in findings if finding.faults(limits)]
        # A file's name may identify a patient, so a build that passed names none unless pictures are asked for.
        if not (shown := failing or findings[: _WORST * with_images]):
            continue
        title = f"{len(failing)} of its pictures fail" if failing else f"its {len(shown)} worst pictures"
        yield _Worst(
            f"{candidate.name} ({'chosen' if candidate.engine else 'failed'}): {title}",
            [
                (_called(f), _figure(f.agreement), _figure(f.dice_drop, "+"), ", ".join(f.faults(limits)) or None)
                for f in shown
            ],
            [
                (
                    f"{_called(f)}: agreement {f.agreement:.3f}",
                    embedded(thumbnail(f.sample, 320, f.result, f.reference)),
                )
                for f in shown[: _MOST_PICTURES * with_images]
            ],
        )


def _called(finding: Finding) -> str:
    name = "/".join(filter(None, (finding.sample.dataset, finding.sample.name)))
    return f"{name}, with {finding.light}" if finding.light else name


def _figure(value: float | None, sign: str = "") -> str | None:
    return None if value is None else f"{round(value, 4) + 0:{sign}.4f}"  # the sum turns -0.0 into 0.0
