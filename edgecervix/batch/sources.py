"""The pictures and videos that PATH... names."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edgecervix.core.errors import InputError
from edgecervix.core.files import sha256
from edgecervix.core.progress import Progress
from edgecervix.data.dataset import Sample
from edgecervix.data.listing import folded, list_files
from edgecervix.data.naming import is_mask_file
from edgecervix.data.readers.layouts import open_datasets
from edgecervix.data.readers.metadata import METADATA
from edgecervix.formats.captures import is_exam, open_exam
from edgecervix.formats.proposals import first_comment
from edgecervix.formats.provenance import MARK_PREFIX
from edgecervix.imaging.images import KINDS, is_image

STATE = ".segment"  # the hidden folder that marks an output folder
_VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".ogv", ".dv"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".mjpeg", ".mjpg", ".h264"),
}


@dataclass(frozen=True, slots=True)
class Source:
    path: Path  # absolute
    name: str  # in tables and reports
    case: str | None = None
    phase: str | None = None
    frames: tuple[int, ...] | None = None  # of a video, where they are already chosen

    @property
    def is_video(self) -> bool:
        return _is_video(self.path)

    @property
    def origin(self) -> str:
        """Tells two files of one name apart, without storing where they lie."""
        return sha256(os.fsencode(self.path))[:16]


def find_sources(paths: Sequence[Path], out: Path | None, say: Progress, *, videos_in_folders: bool) -> list[Source]:
    """Each file once, under a name of its own."""
    named: dict[Path, str] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Name pictures, videos, exams, or folders of them.")
        if not path.is_dir():
            named.setdefault(path.parent.resolve() / path.name, path.name)
            continue
        root = path.resolve()
        for file in _in_folder(path, out, say, videos=videos_in_folders):
            named.setdefault(file, file.relative_to(root).as_posix())
    if len(set(map(folded, named.values()))) < len(named):  # equal names under different paths
        common = os.path.commonpath([file.parent for file in named])
        named = {file: file.relative_to(common).as_posix() for file in named}
    return [Source(file, name) for file, name in named.items()]


def with_cases(sources: Sequence[Source], paths: Sequence[Path], say: Progress) -> list[Source]:
    """Cases and phases from metadata.csv and from exams. A video that belongs to no exam is a case of its own."""
    known: dict[Path, Sample] = {}
    for root in dict.fromkeys(filter(None, map(_described_by, paths))):
        if any(root in source.path.parents and not source.is_video for source in sources):
            for dataset in open_datasets([root], labels=False):
                known |= {sample.image: sample for sample in dataset}
                for problem in dataset.problems[:3]:
                    say(problem.message)

    def described(source: Source) -> Source:
        if source.is_video:
            folder = source.path.parent
            return replace(source, case=open_exam(folder).case if is_exam(folder) else f"video-{source.origin[:8]}")
        sample = known.get(source.path)
        return replace(source, case=sample.case, phase=sample.phase) if sample else source

    return [described(source) for source in sources]


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in _VIDEO_SUFFIXES


def _is_photo(path: Path, root: Path) -> bool:
    return is_image(path) and not is_mask_file(path, root) and not first_comment(path).startswith(MARK_PREFIX)


def _in_folder(path: Path, out: Path | None, say: Progress, *, videos: bool) -> list[Path]:
    root, results = path.resolve(), out and out.resolve()
    if root == results:
        raise InputError(f"{out} is the input folder, where results would mix with the pictures. Name another --out.")
    files = list_files(root)
    inner = {above for folder in {f.parent for f in files} for above in (folder, *folder.parents)}
    outputs = {folder for folder in inner - {root, *root.parents} if folder == results or (folder / STATE).is_dir()}
    files = [
        f for f in files if (not outputs or outputs.isdisjoint(f.parents)) and (_is_video(f) or _is_photo(f, root))
    ]
    if not files:
        raise InputError(f"{path} holds no images or videos. Name a folder of {KINDS} files, or of videos.")
    if videos or not (passed_over := sum(map(_is_video, files))):
        return files
    advice = "Add --best N to keep the best frames of each, or name a video to have all its frames."
    if passed_over == len(files):
        raise InputError(f"{path} holds only videos. {advice}")
    say(f"{path} also holds videos ({passed_over}), which are passed over. {advice}")
    return [file for file in files if not _is_video(file)]


def _described_by(path: Path) -> Path | None:
    """The folder that says whose pictures these are. For `set/images/a.jpg` that may be `set`."""
    folder = path.resolve() if path.is_dir() else path.parent.resolve()
    around = [folder, folder.parent] if folder.name.lower() == "images" else [folder]
    described = next((above for above in around if (above / METADATA).exists() or is_exam(above)), None)
    return described or (folder if path.is_dir() else None)
