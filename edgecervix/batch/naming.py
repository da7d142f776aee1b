"""The names of a run's rows and files, so that no source takes another's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import NamedTuple

from edgecervix.batch.journal import Journal, foreign
from edgecervix.batch.sources import Source
from edgecervix.core.errors import InputError
from edgecervix.data.listing import folded

CROPS, FRAMES = "crops", "frames"


class Task(NamedTuple):
    source: Source
    stem: str  # a picture's mask is STEM.png, and a video's masks are in the folder STEM


def content_digest(path: Path) -> str:
    digest = sha256()
    try:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    return digest.hexdigest()


def plan(sources: Sequence[Source], journal: Journal) -> list[Task]:
    """A source keeps the names that it had in earlier runs, and a new one gets free ones."""
    sources = list(_renamed(sources, journal))
    stems = Counter(folded(_stem(source)) for source in sources)
    names = {folded(source.name) for source in sources}  # `a.jpg.png` may itself be the mask of `a.jpg`
    taken = {use for entry in journal.entries.values() if entry.stem for use in _uses(entry.stem)}
    tasks = []
    for source in sources:
        earlier, short = journal.entries.get(source.name), _stem(source)
        stem = earlier.stem if earlier else ""
        if not stem:
            shared = not source.is_video and (stems[folded(short)] > 1 or folded(short) in names)
            options = _numbered(source.name if shared else short, short if source.is_video else source.name)
            stem = next(option for option in options if taken.isdisjoint(_uses(option)))
            taken |= _uses(stem)
        tasks.append(Task(source, stem))
    return tasks


def check_targets(tasks: Sequence[Task], journal: Journal, patterns: Sequence[str]) -> None:
    """Refuse, before any work, to write where there is an input or somebody else's file."""
    inputs: set[Path] = set()
    for file in (pattern.format(task.stem) for task in tasks if not task.source.is_video for pattern in patterns):
        if (target := journal.out / file).exists():
            inputs = inputs or {task.source.path.resolve() for task in tasks}
            if not journal.knows(file) or target.resolve() in inputs:
                raise foreign(target)


def _stem(source: Source) -> str:
    stem, _, suffix = source.name.rpartition(".")
    return source.name if not stem or "/" in suffix else f"{stem}-{suffix}" if source.is_video else stem


def _uses(stem: str) -> set[str]:
    """The mask of `crops/a.jpg` would be the crop of `a.jpg`."""
    return {folded(stem), folded(f"{CROPS}/{stem}")}


def _numbered(first: str, then: str) -> Iterator[str]:
    yield from (first, then)
    yield from (f"{then}-{number}" for number in count(2))


def _renamed(sources: Sequence[Source], journal: Journal) -> Iterator[Source]:
    """Another folder's IMG_0001.jpg is another patient. Where its name is taken, it gets its folder's in front."""
    ours = {source.name for source in sources}
    for source in sources:
        name, folders = source.name, list(source.path.parts[1 : -len(Path(source.name).parts)])
        while _is_anothers(name, source, journal) or (name != source.name and name in ours):
            name = f"{folders.pop() if folders else source.origin}/{name}"
        ours.add(name)
        yield replace(source, name=name)


def _is_anothers(name: str, source: Source, journal: Journal) -> bool:
    earlier = journal.entries.get(name)
    if earlier is None or earlier.origin in ("", source.origin):
        return False
    try:
        return earlier.sha256 != content_digest(source.path)  # it may only have been moved
    except InputError:
        return True
