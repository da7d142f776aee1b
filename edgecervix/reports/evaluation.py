"""What `evaluate` found, as table rows, JSON and a page."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from edgecervix.evaluation.comparison import Row, Table
from edgecervix.evaluation.scores import METRICS, paired_gain, summarise
from edgecervix.inference.outliner import Outliner
from edgecervix.reports.pages import Axis, embedded, render
from edgecervix.reports.pictures import thumbnail

SCORE_COLUMNS = ("dataset", "engine", "images", "found", "Dice", "IoU", "box IoU")
_ERROR_BELOW = 0.9
_MOST_ERRORS = 24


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
            n = _counts(row)
            wrongly = f", and {n['wrongly_found']}/{n['without_cervix']} with no cervix" if n["without_cervix"] else ""
            found = f"{n['found']}/{n['with_cervix']}{wrongly}" if row.manifest else None
            yield table.dataset.name, row.name, len(row.scores), found, *(summarise(row.scores, m) for m in METRICS)


def as_json(tables: Sequence[Table], *, raw: bool) -> dict[str, Any]:
    def entry(table: Table, row: Row) -> dict[str, Any]:
        estimates = {metric: summarise(row.scores, metric) for metric in METRICS}
        return {
            "dataset": table.dataset.name,
            "engine": row.name,
            "method": row.manifest and row.manifest.model.method,
            "recipe": row.manifest and row.manifest.model.recipe,
            "backend": row.manifest and row.manifest.backend,
            "precision": row.manifest and row.manifest.precision,
            **_counts(row),
            **{metric: value and value._asdict() for metric, value in estimates.items()},
            "images": [
                {"file": s.sample.name, "found": s.found, **{m: getattr(s, m) for m in METRICS}} for s in row.scores
            ],
        }

    return {"scored": "raw" if raw else "outline", "results": [entry(t, row) for t in tables for row in t.rows]}


def evaluation_report(tables: Sequence[Table], outliners: Sequence[Outliner] | None, *, raw: bool) -> str:
    """With `outliners`, one for each engine, the error cases are shown as pictures."""
    sections = []
    for table in tables:
        metric, title = (
            ("dice", "Dice") if any(s.dice is not None for s in table.rows[0].scores) else ("box_iou", "box IoU")
        )
        values = {row.name: [v for s in row.scores if (v := getattr(s, metric)) is not None] for row in table.rows}
        errors = []
        for number, row in enumerate(table.rows[:-1]):
            low = sorted(
                (s for s in row.scores if s.overlap is not None and s.overlap < _ERROR_BELOW),
                key=lambda s: s.overlap or 0,
            )
            cases = []
            for score in low[:_MOST_ERRORS]:
                outliner = outliners[number] if outliners else None
                picture = outliner and embedded(
                    thumbnail(score.sample, 320, outliner(outliner.read(score.sample.image).pixels))
                )
                cases.append((f"{score.sample.name}: {score.overlap:.3f}", picture))
            errors.append((row.name, len(low), cases))
        sections.append(
            {
                "name": table.dataset.name,
                "title": title,
                "means": [summarise(row.scores, metric) for row in table.rows],
                "pairs": [
                    (a.name, b.name, paired_gain(b.scores, a.scores, metric)) for a, b in combinations(table.rows, 2)
                ],
                "scores": values,
                "axis": Axis.around(title, [1, *(value for row in values.values() for value in row)]),
                "errors": errors,
            }
        )
    names = [row.name for row in tables[0].rows]
    return render(
        "evaluation.html", raw=raw, names=names, sections=sections, columns=SCORE_COLUMNS, rows=list(score_rows(tables))
    )
