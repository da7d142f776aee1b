"""What `evaluate` found, as table rows, JSON and a page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from edgecervix.core.identity import software_version
from edgecervix.evaluation.baselines import Change
from edgecervix.evaluation.comparison import Row, Table
from edgecervix.evaluation.scores import METRICS, Score, paired_gain, predict, summarise
from edgecervix.evaluation.statistics import Estimate
from edgecervix.inference.outliner import Outliner
from edgecervix.reports.pages import Axis, embedded, render, today
from edgecervix.reports.pictures import draw_mask, thumbnail

SCORE_COLUMNS = ("dataset", "engine", "images", "found", "false outlines", "Dice", "IoU", "box IoU")
CHANGE_COLUMNS = ("dataset", "engine", "measure", "images", "baseline", "now", "paired change", "verdict")
_TITLES = {"dice": "Dice", "iou": "IoU", "box_iou": "box IoU", "rejected": "no cervix, no outline"}
_ERROR_BELOW = 0.9
_MOST_ERRORS = 24


@dataclass(frozen=True)
class Evaluation:
    tables: Sequence[Table]
    raw: bool
    notes: Sequence[str]
    said: Sequence[str]  # in the terminal, while the datasets and engines were opened
    baseline: Path | None
    changes: Sequence[Change]

    @property
    def method(self) -> str:
        shape = "the thresholded map" if self.raw else "the outline"
        return f"Scores are of {shape}, with 95% bootstrap intervals over cases. A missed cervix scores 0."

    @property
    def drops(self) -> list[str]:
        return [
            f"{c.dataset}, {c.engine}: {_TITLES[c.metric]} fell from {c.before:.3f} to {c.before + c.gain.mean:.3f}"
            for c in self.changes
            if c.dropped
        ]

    @property
    def no_drop(self) -> str:
        untested = any(change.gain.low is None for change in self.changes)
        return f"No drop from {self.baseline} is shown." + untested * " With so few cases, only a large one would be."


def _counts(row: Row) -> dict[str, int]:
    present = [score.found for score in row.scores if score.has_cervix]
    absent = [score.found for score in row.scores if not score.has_cervix]
    return {
        "with_cervix": len(present),
        "found": sum(present),
        "without_cervix": len(absent),
        "wrongly_found": sum(absent),
    }


def score_rows(tables: Sequence[Table]) -> Iterator[Sequence[object]]:
    for table in tables:
        for row in table.rows:
            n, total = _counts(row), len(row.scores)
            found = f"{n['found']}/{n['with_cervix']}" if row.manifest and n["with_cervix"] else None
            false = f"{n['wrongly_found']}/{n['without_cervix']} with no cervix"
            means = (summarise(row.scores, metric) for metric in METRICS)
            shown = (f"{mean} on {mean.n}" if mean and mean.n < total else mean for mean in means)
            yield (
                table.dataset.name,
                row.name,
                total,
                found,
                false if row.manifest and n["without_cervix"] else None,
                *shown,
            )


def change_rows(changes: Sequence[Change]) -> Iterator[Sequence[object]]:
    for c in changes:
        before, now = f"{c.before:.3f}", f"{c.before + c.gain.mean:.3f}"
        yield c.dataset, c.engine, _TITLES[c.metric], c.gain.n, before, now, c.gain, c.verdict


def _measures(table: Table) -> list[str]:
    """The best that each label allows: Dice for masks, and box IoU where some labels are only boxes."""
    used = {"box_iou" if s.dice is None else "dice" for s in table.rows[0].scores if s.has_cervix}
    return [metric for metric in METRICS if metric in used]


def _pairs(table: Table) -> Iterator[tuple[str, str, str, Estimate, bool | None]]:
    """Two rows, a measure, the first's lead, and whether they differ. None where the cases are too few to say."""
    for metric in _measures(table):
        for first, second in combinations(table.rows, 2):
            if gain := paired_gain(second.scores, first.scores, metric):
                yield (
                    first.name,
                    second.name,
                    metric,
                    gain,
                    None if gain.low is None else gain.above_zero or gain.below_zero,
                )


def as_json(found: Evaluation) -> dict[str, Any]:
    def entry(table: Table, row: Row) -> dict[str, Any]:
        estimates, manifest = {metric: summarise(row.scores, metric) for metric in METRICS}, row.manifest
        return {
            "dataset": table.dataset.name,
            "engine": row.name,
            "model": manifest and manifest.model.name,
            "model_sha256": manifest and manifest.model.sha256,
            "method": manifest and manifest.model.method,
            "recipe": manifest and manifest.model.recipe,
            "backend": manifest and manifest.backend,
            "precision": manifest and manifest.precision,
            **_counts(row),
            **{metric: value and value._asdict() for metric, value in estimates.items()},
            "images": [
                {"file": s.sample.name, "found": s.found, **{m: getattr(s, m) for m in METRICS}, "fingerprint": mark}
                for s, mark in zip(row.scores, table.fingerprints, strict=True)
            ],
        }

    def test(dataset: str, engine: str, against: str, metric: str, gain: Estimate) -> dict[str, Any]:
        return {"dataset": dataset, "engine": engine, "against": against, "metric": metric, "gain": gain._asdict()}

    changes = [
        test(c.dataset, c.engine, c.earlier_engine, c.metric, c.gain) | {"before": c.before, "dropped": c.dropped}
        for c in found.changes
    ]
    return {
        "format_version": 1,
        "edgecervix": software_version(),
        "scored": "raw" if found.raw else "outline",
        "warnings": found.notes,
        "messages": found.said,
        "results": [entry(table, row) for table in found.tables for row in table.rows],
        "paired_tests": [
            test(table.dataset.name, first, second, metric, gain) | {"differ": differ}
            for table in found.tables
            for first, second, metric, gain, differ in _pairs(table)
        ],
        "baseline": found.baseline and {"file": str(found.baseline), "paired_tests": changes},
    }


def evaluation_report(found: Evaluation, outliners: Sequence[Outliner] | None) -> str:
    """With `outliners`, one for each engine, the error cases are shown as pictures."""
    engines = [(row.name, row.manifest) for row in found.tables[0].rows if row.manifest]
    return render(
        "evaluation.html",
        found=found,
        date=today(),
        version=software_version(),
        engines=[(name, f"{m.model}, graph {m.model.sha256[:12]}, on {m.runtime}") for name, m in engines],
        terms="; ".join(dict.fromkeys(m.model.terms for _, m in engines if m.model.terms)) or None,
        changes=(CHANGE_COLUMNS, list(change_rows(found.changes))),
        sections=[_section(table, outliners, found.raw) for table in found.tables],
        with_images=bool(outliners),
    )


def _section(table: Table, outliners: Sequence[Outliner] | None, raw: bool) -> dict[str, Any]:
    plots = []
    for metric in _measures(table):
        values = {row.name: [v for s in row.scores if (v := getattr(s, metric)) is not None] for row in table.rows}
        plots.append((values, Axis.around(_TITLES[metric], [1, 0.9, *(v for row in values.values() for v in row)])))
    words = {None: "too few cases to test", True: "differ", False: "no difference shown"}
    faults = []
    for number, row in enumerate(table.rows[:-1]):
        low = [s for s in row.scores if s.overlap is not None and s.overlap < _ERROR_BELOW]
        kinds = {
            "false outlines, where there is no cervix": [s for s in row.scores if s.found and not s.has_cervix],
            f"scores under {_ERROR_BELOW}": sorted(low, key=lambda s: s.overlap or 0),
        }
        for kind, scores in kinds.items():
            outliner = outliners[number] if outliners else None
            shown = [(_caption(s), outliner and _picture(s, outliner, raw)) for s in scores[:_MOST_ERRORS]]
            faults.append((row.name, kind, len(scores), shown))
    return {
        "name": table.dataset.name,
        "images": len(table.dataset),
        "cases": len({sample.group for sample in table.dataset}),
        "scores": (SCORE_COLUMNS[1:], [row[1:] for row in score_rows([table])]),
        "plots": plots,
        "pairs": [(a, b, _TITLES[metric], gain.n, gain, words[differ]) for a, b, metric, gain, differ in _pairs(table)],
        "faults": faults,
    }


def _caption(score: Score) -> str:
    if not score.has_cervix:
        return score.sample.name
    measure = f"{_TITLES['box_iou' if score.dice is None else 'dice']} {score.overlap:.3f}"
    return f"{score.sample.name}: {measure if score.found else 'missed'}"


def _picture(score: Score, outliner: Outliner, raw: bool) -> str:
    """The very shape that was scored."""
    return embedded(draw_mask(thumbnail(score.sample, 320), predict(outliner, score.sample, raw=raw)))
