"""What tells this device and this release from others, and where the device keeps what it must remember."""

import os
from functools import cache
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

from platformdirs import user_state_path

from edgecervix.core.files import read_text, write_file


def state_folder() -> Path:
    return Path(os.environ.get("EDGECERVIX_STATE") or user_state_path("edgecervix"))


def device_id() -> str:
    """Random, and made once. A cloned SD card shares it, so nothing may count on it alone to be unique."""
    path = state_folder() / "device-id"
    if not path.exists() or not read_text(path).strip():
        write_file(path, f"{uuid4()}\n", private=True)
    return read_text(path).strip()


@cache
def software_version() -> str:
    return version("edgecervix")
