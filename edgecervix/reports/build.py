"""What `build-engine` tried, as table rows and as a page."""

from collections.abc import Sequence
from contextlib import closing

from edgecervix.engines.rewrite.variants import run_as_written
from edgecervix.engines.search import Candidate, Outcome
from edgecervix.formats.gate import Gate
from edgecervix.reports.pages import Axis, embedded, render
from edgecervix.reports.pictures import thumbnail

CANDIDATE_COLUMNS = ("backend", "precision", "size", "latency", "agreement", "Dice drop", "lifted", "verdict")
_WORST = 6


def candidate_row(candidate: Candidate, outcome: Outcome) -> Sequence[object]:
    engine, verdict = candidate.engine, candidate.verdict
    comparison = verdict.gate.comparison if verdict else None
    agreement, drop = (comparison.mean_agreement, comparison.mean_dice_drop) if comparison else (None, None)
    latency_ms = engine and engine.manifest.latency_ms
    return (
        candidate.backend,
        candidate.precision,
        engine and f"{len(engine.data) / 1e6:.1f} MB",
        latency_ms and f"{latency_ms:.3f} ms",
        None if agreement is None else f"{agreement:.4f}",
        None if drop is None else f"{drop:+.4f}",
        verdict and len(verdict.lifted),
        candidate.outcome + (", chosen" if engine and engine is outcome.best else ""),
    )


def gate_summary(gate: Gate) -> str:
    if (seen := gate.comparison) is None:
        return "Gate: FP32 is the reference, and was not compared on images."
    how = "measured here" if gate.source == "measured" else "inherited from training"
    synthetic = f", {seen.synthetic_images} of them phantoms" if seen.synthetic_images else ""
    return (
        f"Gate: {how}, on {seen.images} images ({len(seen.dice_drops)} with masks{synthetic}). What ran: {seen.ran_on}."
    )


def build_report(outcome: Outcome, *, with_images: bool) -> str:
    judged = [(f"{c.backend} {c.precision}", c, c.verdict) for c in outcome.candidates if c.verdict]
    compared = {name: verdict.gate.comparison for name, _, verdict in judged if verdict.gate.comparison}
    fp32_dice = next((seen.fp32_dice for seen in compared.values() if seen.fp32_dice is not None), None)
    points = []
    for name, candidate, _ in judged:
        if candidate.engine and (latency_ms := candidate.engine.manifest.latency_ms):
            seen = compared.get(name)
            agreement, drop = (seen.mean_agreement or 0.0, seen.mean_dice_drop or 0.0) if seen else (1.0, 0.0)
            points.append((name, latency_ms, agreement if fp32_dice is None else fp32_dice - drop))
    drops = {name: seen.dice_drops or [1 - value for value in seen.agreements] for name, seen in compared.items()}

    pictures = []
    lowered = [(name, verdict) for name, candidate, verdict in judged if candidate.precision != "fp32"]
    if with_images and outcome.images and lowered:
        name, verdict = min(lowered, key=lambda entry: min(compared[entry[0]].agreements, default=1.0))
        with closing(run_as_written(verdict.graph)) as runner:
            pictures = [
                (
                    f"{sample.name}: {name}, agreement {agreement:.3f}",
                    embedded(thumbnail(sample, 320, result, reference)),
                )
                for agreement, sample, reference, result in outcome.images.worst(runner, _WORST)
            ]
    return render(
        "build.html",
        model=outcome.model.info,
        best=outcome.best,
        columns=CANDIDATE_COLUMNS,
        rows=[candidate_row(candidate, outcome) for candidate in outcome.candidates],
        points=points,
        latency_axis=Axis.around("network latency, ms", [0, *(1.3 * point[1] for point in points)]),
        dice_axis=Axis.around(
            "agreement with FP32" if fp32_dice is None else "Dice", [p[2] + d for p in points for d in (-0.005, 0.005)]
        ),
        drops=drops,
        drop_axis=Axis.around(
            "1 - agreement" if fp32_dice is None else "Dice drop", [v for values in drops.values() for v in values]
        ),
        details=[
            (name, gate_summary(verdict.gate), verdict.lifted, candidate.engine) for name, candidate, verdict in judged
        ],
        pictures=pictures,
    )
