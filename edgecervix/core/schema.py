"""Checking files against pydantic models, with errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import tomli
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from edgecervix.core.errors import InputError, bullets
from edgecervix.core.files import read_text

T = TypeVar("T", bound=BaseModel)


def suggestion(word: str, known: Iterable[str]) -> str:
    known = list(known)
    close = get_close_matches(word, known, 1)
    return f"did you mean '{close[0]}'?" if close else f"use one of {', '.join(known)}"


class Settings(BaseModel):
    """A table that people type: keys in any letter case, and none unknown."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        tidy = {}
        for key, value in table.items():
            name = key.strip().lower().replace("-", "_").replace(" ", "_")
            if name not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'; {suggestion(name, cls.model_fields)}")
            if name in tidy:
                raise ValueError(f"'{name}' is given twice; keep one")
            tidy[name] = value
        return tidy


def validated(schema: type[T], value: Any, source: Path | str, way_out: str) -> T:
    try:
        return schema.model_validate(value)
    except ValidationError as error:
        faults = [
            ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")]))
            for fault in error.errors()
        ]
        raise InputError(f"{source} cannot be used:\n{bullets(faults, 5)}\n{way_out}") from error


def read_settings(schema: type[T], path: Path) -> T:
    try:
        table = tomli.loads(read_text(path))
    except tomli.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes; correct that line."
        ) from error
    return validated(schema, table, path, "Correct the file.")
