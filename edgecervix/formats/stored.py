"""What all stored formats share: a version that is checked before anything else."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_json
from edgecervix.core.schema import validated


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=(), defer_build=True)


class Stored(Record):
    format_version: int = 1

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"


S = TypeVar("S", bound=Stored)


def read_stored(schema: type[S], path: Path, way_out: str) -> S:
    content = read_json(path)
    version = content.get("format_version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > schema.model_fields["format_version"].default:
        raise InputError(f"{path} has format version {version}, from a newer edgecervix. Upgrade edgecervix.")
    return validated(schema, content, path, way_out)
