"""The settings of `stream`, from a TOML file or from options."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from edgecervix.core.schema import read_settings
from edgecervix.live.sources.settings import CameraSettings
from edgecervix.live.web.keys import checked_capture_key
from edgecervix.live.web.wording import is_language_code

DEFAULT_PORT = 8750


class StreamConfig(CameraSettings):
    engine: Path | None = None
    captures: Path | None = None
    capture_key: Annotated[str, AfterValidator(checked_capture_key)] = "Space"
    language: str = Field(default="en", min_length=1)  # a code, or a file's path
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=DEFAULT_PORT, ge=0, le=65535)


def read_config(path: Path) -> StreamConfig:
    """Its paths are relative to the file, since a service starts in no folder in particular."""
    config = read_settings(StreamConfig, path)
    paths: dict[str, Path | str] = {
        key: path.parent / value.expanduser() for key, value in config if isinstance(value, Path)
    }
    if not is_language_code(config.language):
        paths["language"] = str(path.absolute().parent / Path(config.language).expanduser())
    return config.model_copy(update=paths)
