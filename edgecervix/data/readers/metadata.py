"""Cases, phases and the origin of labels, from `metadata.csv` or from an exam's folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edgecervix.core.errors import InputError
from edgecervix.core.schema import suggestion
from edgecervix.data.dataset import Problem, Sample
from edgecervix.data.listing import Finder
from edgecervix.data.tables import read_table
from edgecervix.formats.captures import EXAM_FILE, read_capture, record_path

MODEL_LABELLED = "model-labelled"
_SOURCES = ("", "human", MODEL_LABELLED, "synthetic")
_ALIASES = dict.fromkeys(["filename", "file_name", "image"], "file") | dict.fromkeys(
    ["case_id", "patient", "patient_id"], "case"
)


def with_metadata(
    samples: Sequence[Sample], root: Path, files: Sequence[Path], finder: Finder, *, whole: bool
) -> tuple[list[Sample], list[Problem]]:
    """`whole` is false for one split of a folder, whose top table also names the images of the others."""
    rows: dict[Path, dict[str, str]] = {}
    problems = []
    for table in (file for file in files if file.name.lower() == "metadata.csv"):
        folder = table.parent.relative_to(root).as_posix()
        for row in read_table(table, ["file", "case", "phase", "source"], _ALIASES):
            name, row = row.pop("file"), {column: cell.casefold() for column, cell in row.items()}
            try:
                image = finder.find(f"{folder}/{name}", table)
            except InputError as error:
                if whole or table.parent != root:
                    problems.append(Problem(str(error), table.parent / name))
                continue
            if row["source"] not in _SOURCES:
                advice = suggestion(row["source"], _SOURCES[1:])
                problems.append(Problem(f"{table}: the source '{row['source']}' is unknown; {advice}", image))
            if rows.setdefault(image, row) != row:
                problems.append(Problem(f"{table} has two different rows for {name}. Keep one.", image))
    exams = {folder for folder in {s.image.absolute().parent.parent for s in samples} if (folder / EXAM_FILE).exists()}
    described = (_from_row(sample, rows[sample.image]) if sample.image in rows else sample for sample in samples)
    return [_from_exam(s) if s.image.absolute().parent.parent in exams else s for s in described], problems


def _from_row(sample: Sample, row: dict[str, str]) -> Sample:
    return replace(
        sample,
        case=row["case"] or None,
        phase=row["phase"] or None,
        model_labelled=row["source"] == MODEL_LABELLED,
        synthetic=row["source"] == "synthetic",
    )


def _from_exam(sample: Sample) -> Sample:
    image = sample.image.absolute()
    capture = read_capture(record_path(image)) if record_path(image).exists() else None
    sample = replace(sample, case=sample.case or image.parent.parent.name.casefold())
    # That the model found nothing is no evidence that the picture shows no cervix.
    if capture is None or not capture.found:
        return sample.without_labels()
    return replace(sample, model_labelled=True, synthetic=capture.source == "demo")
