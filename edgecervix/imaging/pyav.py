"""PyAV, which is slow to import, and which the smallest install leaves out."""

from typing import Any

from edgecervix.core.errors import InputError


class NoPyAVError(InputError):
    """Trying again cannot help."""


def import_av() -> Any:
    try:
        import av
    except ModuleNotFoundError as error:
        raise NoPyAVError(
            "Video files, H.264, RTSP and recording need PyAV, which this install leaves out."
            " Install it: pip install av"
        ) from error
    return av
