"""Reading and writing files so that a kill or a power cut leaves the old file or the new one."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edgecervix.core.errors import InputError

MAX_FILE_BYTES = 1 << 30


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        if (size := path.stat().st_size) > limit:
            raise InputError(f"{path} has {size >> 20} MB, over the limit of {limit >> 20} MB. Use a smaller file.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


def read_json(path: Path) -> Any:
    text = read_text(path)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). It may be cut off; copy or export it again.") from error


def sync_folder(folder: Path) -> None:
    """Make the names in a folder survive a power cut."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: Path, *, private: bool = False, durable: bool = True, make_folder: bool = True) -> Iterator[Path]:
    """Yield a hidden file to fill, which takes the place of `path` if the block ends well."""
    if make_folder:
        path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        partial.touch(0o600 if private else 0o666, exist_ok=False)
        yield partial
        if durable:
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
        partial.replace(path)
        if durable:
            sync_folder(path.parent)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_file(
    path: Path, data: bytes | str, *, private: bool = False, durable: bool = True, make_folder: bool = True
) -> None:
    with replacing(path, private=private, durable=durable, make_folder=make_folder) as partial:
        partial.write_bytes(data.encode(errors="backslashreplace") if isinstance(data, str) else data)


def write_json(path: Path, value: Any) -> None:
    write_file(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any long work, an output file that is an input, is named twice or cannot be written."""
    paths, sources = list(filter(None, outputs)), list(filter(None, inputs))
    for number, path in enumerate(paths):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
            raise InputError(f"{path} is one of this command's inputs and would be overwritten. Name another file.")
        # Letter case is folded, as a stick's or a Mac's file system does.
        if any(str(path.resolve()).casefold() == str(other.resolve()).casefold() for other in paths[:number]):
            raise InputError(f"{path} is named for two outputs, and one would replace the other. Name two files.")
        check_output_folder(path.parent)


def check_output_folder(folder: Path) -> None:
    nearest = next(parent for parent in (folder.absolute(), *folder.absolute().parents) if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write into {folder}: {nearest} is not a writable folder. Name another place.")
