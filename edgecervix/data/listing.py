"""The files of a folder."""

import os
import unicodedata
from pathlib import Path

from edgecervix.core.errors import InputError

MAX_FILES = 2_000_000


def list_files(root: Path) -> list[Path]:
    """Every file below a folder, in order, less hidden ones and the litter of other systems."""
    files: list[Path] = []
    seen = set()

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be listed: {error.strerror}. Check its permissions.")

    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(folder)
        if (real := here.resolve()) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name != "__MACOSX")
        files += [here / name for name in sorted(names) if not name.startswith(".")]
        if len(files) > MAX_FILES:
            raise InputError(f"{root} holds over {MAX_FILES:,} files, which is the limit. Name a folder within it.")
    return files


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").casefold()
