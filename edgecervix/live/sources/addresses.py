"""Cameras' addresses, as they may be printed."""

import re


def public_name(camera: str) -> str:
    """Without the user, the password and the query, where cameras also take passwords."""
    scheme, found, rest = camera.partition("://")
    rest = rest.rpartition("@")[2] if found else camera.rpartition("@")[2]
    rest = re.sub(r"(?i)\b(user|password|passwd|pwd|token|auth)=.*", "…", rest.partition("?")[0])
    return f"{scheme}://{rest}" if found else rest
