"""`segment`: a mask or a polygon for every picture and frame, crops, and a table of results."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from edgecervix.api import Segmenter
from edgecervix.batch.choices import LabelFormat
from edgecervix.batch.journal import Entry, Journal
from edgecervix.batch.naming import CROPS, FRAMES, Task, check_targets, content_digest, plan
from edgecervix.batch.sources import STATE, Source
from edgecervix.batch.table import CROP_BOX, RESULTS, Row, check_replaceable, measured
from edgecervix.batch.videos import Numbered, best_of, candidates, numbered
from edgecervix.core.errors import InputError
from edgecervix.core.files import check_output_folder, read_bytes
from edgecervix.core.identity import software_version
from edgecervix.core.parallel import in_order
from edgecervix.core.progress import Progress
from edgecervix.data import labelling
from edgecervix.formats.provenance import Maker, encode_model_mask
from edgecervix.imaging.crops import MARGIN
from edgecervix.imaging.images import Picture, encode_png

_TABLE_EVERY_S = 1.0  # or less often, where writing it would take a fiftieth of the time

Counted = Callable[[Iterable[Any], str, int], Iterable[Any]]  # shows how far a list has come
_Made = tuple[Row, list[dict[str, Any]]]  # a picture's row, and its label for a labelling tool


class Options(NamedTuple):
    format: LabelFormat = LabelFormat.MASKS
    crops: int | None = None
    margin: float = MARGIN
    best: int | None = None


@dataclass
class Tally:
    done: int = 0  # pictures and frames
    resumed: int = 0  # of those, by an earlier run
    not_found: int = 0
    edited: int = 0  # masks that were left as a person made them
    errors: list[str] = field(default_factory=list)

    def add(self, entry: Entry, resumed: bool) -> None:
        done = sum("width" in row for row in entry.rows)
        self.done += done
        self.resumed += done * resumed
        self.not_found += sum(row.get("found") == "false" for row in entry.rows)
        self.edited += sum(row.get("mask_edited") == "true" for row in entry.rows)
        self.errors += entry.errors


def check_out(sources: Sequence[Source], out: Path, options: Options) -> None:
    """Refuse a folder of other people's files, and leave nothing in it."""
    check_output_folder(out)
    if options.format != LabelFormat.MASKS:
        labelling.check_labels_replaceable(out)
    check_replaceable(out / RESULTS)
    if not (out / STATE).exists() and not (out / RESULTS).exists() and out.exists():
        check_targets(plan(sources, journal := Journal(out)), journal, _patterns(options))


def segment_into(
    out: Path, sources: Sequence[Source], segmenter: Segmenter, options: Options, say: Progress, counted: Counted
) -> Tally:
    """However it ends, the table then holds all that is done, by this run and by earlier ones."""
    tally, due = Tally(), 0.0
    with Journal.locked(out, say) as journal:
        run = _Run(journal, segmenter, options)
        tasks = run.plan(sources)
        try:
            with closing(run.entries(tasks)) as entries:
                for entry, resumed in counted(entries, "Segmenting", len(tasks)):
                    journal.enter(entry)
                    tally.add(entry, resumed)
                    if (started := monotonic()) > due:
                        journal.write_table()
                        due = monotonic() + max(_TABLE_EVERY_S, 50 * (monotonic() - started))
        except BaseException:
            with suppress(OSError, InputError):  # the first error is the one to tell
                run.finish()
            raise
        run.finish()
    return tally


def _patterns(options: Options) -> list[str]:
    return ["{}.png"] * (options.format == LabelFormat.MASKS) + [CROPS + "/{}.png"] * bool(options.crops)


class _Run:
    def __init__(self, journal: Journal, segmenter: Segmenter, options: Options) -> None:
        self._journal, self._segmenter, self._options = journal, segmenter, options

    def plan(self, sources: Sequence[Source]) -> list[Task]:
        journal, options = self._journal, self._options
        formats = {entry.settings.get("format", LabelFormat.MASKS) for entry in journal.entries.values() if entry.files}
        if other := formats - {options.format}:
            raise InputError(
                f"{journal.out} is in the format {other.pop()}, and can hold only one. Name another --out."
            )
        tasks = plan(sources, journal)
        check_targets(tasks, journal, _patterns(options))
        return tasks

    def entries(self, tasks: Sequence[Task]) -> Generator[tuple[Entry, bool], None, None]:
        yield from in_order(self._entry, (task for task in tasks if not task.source.is_video))
        # Videos stay on this thread, where Ctrl-C can stop one.
        yield from (self._entry(task) for task in tasks if task.source.is_video)

    def finish(self) -> None:
        self._journal.write_table()
        if (kind := self._options.format) is not LabelFormat.MASKS:
            labels = [labelling.Entry(**label) for entry in self._journal.entries.values() for label in entry.labels]
            labelling.write_labels(self._journal.out, labels, "coco" if kind is LabelFormat.COCO else "labelme")

    def _entry(self, task: Task) -> tuple[Entry, bool]:
        """The source's entry, and whether an earlier run made it."""
        source, earlier = task.source, self._journal.entries.get(task.source.name)
        entry = Entry(name=source.name, stem=task.stem, origin=source.origin, settings=self._settings(source))
        # It stays that of the picture that was here before, to which any edited mask belongs, until this one is done.
        digest = earlier.sha256 if earlier else ""
        try:
            content = content_digest(source.path)
            if earlier and digest == content and self._covers(earlier, entry):
                rows = list(map(self._with_edits, earlier.rows))
                return earlier.model_copy(update={"origin": source.origin, "rows": rows}), True
            if digest not in ("", content):
                self._check_no_edits(task, earlier)
            if source.is_video:
                made = self._video(task)
            else:
                made = [self._picture(source, self._segmenter.read(source.path), task.stem)]
            digest = content
        except InputError as error:
            made = [({"error": str(error)}, [])]
        rows = [self._with_edits({"file": source.name, **row}) for row, _ in made]
        labels = [label for _, its_labels in made for label in its_labels]
        return entry.model_copy(update={"sha256": digest, "rows": rows, "labels": labels}), False

    def _settings(self, source: Source) -> dict[str, Any]:
        manifest, options = self._segmenter.manifest, self._options
        settings: dict[str, Any] = {
            "engine": f"{manifest.model.sha256[:16]} {manifest.backend} {manifest.precision}",
            "version": software_version(),
            "format": str(options.format),
        }
        if options.crops:
            settings |= {"crops": options.crops, "margin": options.margin}
        if options.format != LabelFormat.MASKS:
            settings |= {"case": source.case, "phase": source.phase}
        if source.is_video:
            settings |= {"best": options.best, "frames": source.frames and list(source.frames)}
        return settings

    def _covers(self, earlier: Entry, asked: Entry) -> bool:
        """Crops that were made before stay, where none are asked for now."""
        paths = (self._journal.out / file for file in earlier.files)
        return (
            not earlier.errors
            and earlier.name not in self._journal.unfinished
            and all(earlier.settings.get(name) == value for name, value in asked.settings.items())
            and all(path.is_file() and path.stat().st_size for path in paths)
        )

    def _check_no_edits(self, task: Task, earlier: Entry | None) -> None:
        for file in [f"{task.stem}.png", *(earlier.files if earlier else ())]:
            if self._journal.knows(file) and self._journal.is_edited(file):
                raise InputError(
                    f"{task.source.path} has changed since {self._journal.out / file} was edited for it."
                    " Move that file away, or name another --out."
                )

    def _with_edits(self, row: Row) -> Row:
        return {**row, "mask_edited": str(self._journal.is_edited(str(row["mask"]))).lower()} if "mask" in row else row

    def _video(self, task: Task) -> list[_Made]:
        """A video that is cut off gives what it has, and the error."""
        source, only, faults = task.source, task.source.frames, []
        if only is None and self._options.best:
            seen = []
            try:
                for candidate in candidates(source.path, self._segmenter):
                    seen.append(candidate)
            except InputError as error:
                faults.append(str(error))
            if not (only := tuple(best_of(seen, self._options.best))):
                return [({"error": faults[0]} if faults else {"found": "false", "frame": ""}, [])]

        def readable() -> Iterator[Numbered]:
            try:
                yield from numbered(source.path, only)
            except InputError as error:
                faults.append(str(error))

        made = list(in_order(partial(self._frame, task, only is not None), readable()))
        if faults:
            made = made or [({}, [])]
            made[-1][0]["error"] = faults[0]
        return made

    def _frame(self, task: Task, chosen: bool, shown: Numbered) -> _Made:
        place: Row = {"frame": shown.number, "seconds": round(shown.seconds, 3)}
        if (picture := shown.picture()) is None:
            return {**place, "error": f"Frame {shown.number} of {task.source.path} is damaged. Copy it again."}, []
        stem = f"{task.stem}/{shown.number:06d}"
        row, labels = self._picture(task.source, picture, stem)
        if chosen and not labels:
            row["picture"] = file = f"{FRAMES}/{stem}.png"
            self._journal.write(task.source.name, {file: encode_png(picture.pixels)})
        return row | place, labels

    def _picture(self, source: Source, picture: Picture, stem: str) -> _Made:
        options, out, result = self._options, self._journal.out, self._segmenter(picture)
        row, maker = measured(result, result.quality(picture)), Maker.of(self._segmenter.manifest.model)
        files, labels = {}, []
        if options.crops:
            row["crop"] = ""
            if (crop := result.crop(picture, options.crops, options.margin)) is not None:
                row["crop"] = file = f"{CROPS}/{stem}.png"
                row |= dict(zip(CROP_BOX, result.crop_box(options.margin) or (), strict=True))
                files[file] = encode_png(crop)
        if options.format == LabelFormat.MASKS:
            row["mask"] = file = f"{stem}.png"
            files[file] = encode_model_mask(result.mask, maker)
        else:
            name, pixels = (stem, picture.pixels) if source.is_video else (source.name, source.path)
            label = labelling.write_for_labelling(out, name, pixels, result, maker, source.case, source.phase)
            row["picture"], labels = label.file, [label.model_dump(mode="json")]
            self._journal.claim(source.name, {label.file: read_bytes(out / label.file)})
        self._journal.write(source.name, files)
        return row, labels
