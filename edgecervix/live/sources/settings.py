"""What a config says about its camera."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from edgecervix.core.schema import Settings
from edgecervix.core.sizes import parse_size
from edgecervix.core.types import Size


def _size(value: Any) -> Any:
    return parse_size(value) if isinstance(value, str) else value


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, str) and re.fullmatch(r"\s*\d+\s*", value) else value


class CameraSettings(Settings, coerce_numbers_to_str=True):
    camera: str | None = Field(default=None, min_length=1, repr=False)  # it may hold a password
    size: Annotated[Size | None, BeforeValidator(_size)] = None
    rate: float | None = Field(default=None, gt=0, le=1000)
    rotation: Annotated[Literal[0, 90, 180, 270], BeforeValidator(_whole)] = 0
    exposure: float | None = None
    white_balance: int | None = Field(default=None, gt=0)
