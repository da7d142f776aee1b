"""What a config says about its camera."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from edgecervix.core.schema import Settings
from edgecervix.core.sizes import parse_size
from edgecervix.core.types import Size


def _size(value: Any) -> Any:
    return parse_size(value) if isinstance(value, str) else value


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, str) and re.fullmatch(r"\s*\d+\s*", value) else value


def _aspect(value: Any) -> Any:
    sides = re.fullmatch(r"\s*([1-9]\d*)\s*[:/]\s*([1-9]\d*)\s*", value) if isinstance(value, str) else None
    return int(sides[1]) / int(sides[2]) if sides else value


def _fingerprint(value: str) -> str:
    """As openssl or a browser shows it."""
    digits = re.sub(r"[\s:]", "", re.sub(r"(?i)^sha-?256( fingerprint)?\s*[:=]", "", value)).lower()
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise ValueError("give the certificate's SHA-256 fingerprint, which has 64 hexadecimal digits")
    return digits


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


class CameraSettings(Settings, coerce_numbers_to_str=True):
    camera: str | None = Field(default=None, min_length=1, repr=False)  # it may hold a password
    size: Annotated[Size | None, BeforeValidator(_size)] = None
    rate: float | None = Field(default=None, gt=0, le=1000)
    rotation: Annotated[Literal[0, 90, 180, 270], BeforeValidator(_whole)] = 0
    exposure: float | None = None  # in tenths of a millisecond
    white_balance: int | None = Field(default=None, gt=0)  # in kelvin
    input: int | None = Field(default=None, ge=0, le=255)  # a capture card's socket
    aspect: Annotated[float | None, BeforeValidator(_aspect)] = Field(default=None, ge=0.25, le=4)  # before rotation
    interlaced: bool | None = None
    certificate: Annotated[str, AfterValidator(_fingerprint)] | None = None
    transport: Annotated[Literal["tcp", "udp"] | None, BeforeValidator(_lower)] = None
