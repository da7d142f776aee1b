"""Outlines the cervix in colposcope pictures. It finds a region and diagnoses nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgecervix.api import Segmenter
    from edgecervix.core.errors import CheckError, EdgeCervixError, InputError
    from edgecervix.imaging.hints import HintSteadier
    from edgecervix.imaging.quality import Hint, Quality
    from edgecervix.imaging.result import Result

__all__ = ["CheckError", "EdgeCervixError", "Hint", "HintSteadier", "InputError", "Quality", "Result", "Segmenter"]

_HOMES = {
    "Segmenter": "api",
    "Result": "imaging.result",
    "HintSteadier": "imaging.hints",
    "Hint": "imaging.quality",
    "Quality": "imaging.quality",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that `edgecervix --help` loads neither numpy nor a runtime.
    if name not in __all__:
        raise AttributeError(f"module 'edgecervix' has no attribute {name!r}")
    return getattr(import_module(f"edgecervix.{_HOMES.get(name, 'core.errors')}"), name)
