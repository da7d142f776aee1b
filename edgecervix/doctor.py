"""`doctor`: what this machine offers."""

import os
import platform
from collections.abc import Iterator
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from edgecervix.backends.registry import BACKENDS
from edgecervix.backends.tensorrt.library import gpu_name
from edgecervix.core.cache import cache_folder
from edgecervix.core.errors import InputError, install_command
from edgecervix.core.hardware import cpu_kind, cpu_name, has_nvidia_gpu, usable_cores
from edgecervix.formats.model import Model


def survey() -> Iterator[tuple[str, str]]:
    yield "edgecervix", f"{version('edgecervix')} on Python {platform.python_version()}"
    yield "CPU", f"{cpu_name()}, cores: {usable_cores()}"
    yield "CPU features", cpu_kind()
    try:
        yield "GPU", gpu_name()
    except InputError as error:
        yield "GPU", str(error) if has_nvidia_gpu() else "no NVIDIA GPU"
    for name, backend in BACKENDS.items():
        try:
            runtime = backend.probe()
            yield name, f"{runtime}" + ("" if runtime.device else ": builds, but cannot run without a GPU and pycuda")
        except InputError as error:
            yield name, str(error)
    missing = [name for name in ("torch", "lightning", "timm", "onnxsim", "onnxscript") if not find_spec(name)]
    yield (
        "training",
        f"lacks {', '.join(missing)}. Install it: {install_command('train')}"
        if missing
        else f"PyTorch {version('torch')}",
    )
    starter = Model.open().info
    yield "starter model", "{}, {}×{}, {}".format(starter.method, *starter.size_wh, starter.sha256[:12])
    yield "engine cache", str(cache_folder())
    yield from [("camera", camera) for camera in cameras()] or [
        ("camera", "none found (only Linux's USB cameras are listed)")
    ]


def cameras(devices: Path = Path("/dev"), system: Path = Path("/sys/class/video4linux")) -> list[str]:
    """Each by the path that stays the same after a restart, where it has one."""
    stable = {link.resolve(): link for link in devices.glob("v4l/by-id/*")}
    found = []
    for entry in sorted(system.glob("video*")):
        if (entry / "index").read_text().strip() == "0":  # a camera's further nodes carry metadata
            device = devices / entry.name
            barred = "" if os.access(device, os.R_OK | os.W_OK) else "; not yours to read: sudo usermod -aG video $USER"
            found.append(f"{stable.get(device.resolve(), device)} ({(entry / 'name').read_text().strip()}{barred})")
    return found
