"""Each image's case, phase and origin, from `metadata.csv`, its exam or its own tag."""

import os
from pathlib import Path

from edgecervix.core.errors import InputError
from edgecervix.core.schema import suggestion
from edgecervix.data.dataset import Problem, Sample
from edgecervix.data.listing import folded
from edgecervix.data.readers.exams import Exams
from edgecervix.data.readers.labels import Label, Reading
from edgecervix.data.tables import read_table

METADATA = "metadata.csv"
_HUMAN, _MODEL_LABELLED, _SYNTHETIC = _SOURCES = "human", "model-labelled", "synthetic"
_ALIASES = dict.fromkeys(["filename", "file_name", "image"], "file") | dict.fromkeys(
    ["case_id", "patient", "patient_id"], "case"
)


def described(reading: Reading, exams: Exams, *, whole: bool) -> dict[Path, Sample]:
    """`whole` is false for one part of a folder, whose top table also names the images of the others."""
    rows, samples, overruled = _rows(reading, whole), {}, []
    for image in reading.images:
        row, label = rows.get(image, {}), reading.labels.get(image) or Label(image)
        record, tag, source = exams.records.get(image), reading.tags.get(image), row.get("source")
        by_model = source == _MODEL_LABELLED or (label.model_labelled and (label.proven or source != _HUMAN))
        if by_model and source == _HUMAN:
            overruled.append(label.file)
        samples[image] = Sample(
            image,
            "/".join(image.parts[len(reading.root.parts) :]),
            case=row.get("case") or exams.cases.get(image) or (tag.case if tag else None),
            phase=row.get("phase") or (record.phase.value if record and record.phase else tag.phase if tag else None),
            mask_from=label.mask_from,
            box_from=label.box_from,
            model_labelled=by_model,
            synthetic=source == _SYNTHETIC or (record is not None and record.source == "demo"),
            made_by=label.made_by if by_model else None,
        )
    if overruled:
        reading.notes.append(
            f"{len(overruled)} of the labels, such as {overruled[0]}, are just as a model made them. They count as"
            f" model-labelled, though {METADATA} says {_HUMAN}."
        )
    return samples


def _rows(reading: Reading, whole: bool) -> dict[Path, dict[str, str]]:
    rows: dict[Path, dict[str, str]] = {}
    for table in (file for file in reading.files if file.name.lower() == METADATA):
        for row in read_table(table, ["file", "case", "phase", "source"], _ALIASES):
            name, row = row.pop("file"), {column: folded(cell) for column, cell in row.items()}
            partial = not whole and table.parent == reading.root
            if partial and _is_another_parts(table.parent / name.replace("\\", "/"), reading):
                continue
            try:
                images = reading.finder.copies(name, table)
            except InputError as error:
                if not partial:
                    reading.problems.append(Problem(str(error), table.parent / name))
                continue
            if row["source"] not in ("", *_SOURCES):
                fault = f"{table}: the source '{row['source']}' is unknown; {suggestion(row['source'], _SOURCES)}"
                reading.problems.append(Problem(fault, images[0]))
            for image in images:
                if rows.setdefault(image, row) != row:
                    reading.problems.append(Problem(f"{table} has two different rows for {name}. Keep one.", image))
    return rows


def _is_another_parts(file: Path, reading: Reading) -> bool:
    return os.path.isfile(file) and not reading.finder.has(file)  # noqa: PTH113 (Path's raises on a name too long)
