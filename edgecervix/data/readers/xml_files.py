"""XML label files, and the numbers in them."""

import re
from pathlib import Path
from xml.etree import ElementTree

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_bytes


class NumberError(ValueError):
    """Whoever knows the file names it."""


def read_xml(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(read_bytes(path))
    except InputError:
        raise
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not valid XML ({error}). It may be cut off; copy or export it again.") from error


def number(text: str | None) -> float:
    try:
        if abs(value := float(text or "")) < 1e12:
            return value
    except ValueError:
        pass
    raise NumberError(f"'{(text or '')[:40]}' stands where a number belongs")


def numbers(text: str | None) -> list[float]:
    return [number(word) for word in re.findall(r"[^\s,;]+", text or "")]
