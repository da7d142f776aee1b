"""What this machine is, without importing any runtime."""

import os
import platform
from functools import cache
from pathlib import Path

# Those that change which kernels a runtime picks, by Linux's names.
_FEATURES = (
    "avx2",
    "avx512f",
    "avx_vnni",
    "avx512_vnni",
    "avx512_bf16",
    "avx512_fp16",
    "asimd",
    "asimdhp",
    "asimddp",
    "sve",
)
_OPENCV_AVX_VNNI = 28


@cache
def cpu_features() -> list[str]:
    """As the CPU itself answers NumPy and OpenCV, on any system. One that they do not know counts as absent."""
    import cv2
    from numpy._core._multiarray_umath import __cpu_features__ as known

    present = {name.lower() for name, found in known.items() if found}
    if cv2.getHardwareFeatureName(_OPENCV_AVX_VNNI) == "AVX_VNNI" and cv2.checkHardwareSupport(_OPENCV_AVX_VNNI):
        present.add("avxvnni")  # NumPy does not ask for it
    return [feature for feature in _FEATURES if feature.replace("_", "") in present]


def cpu_name() -> str:
    path = Path("/proc/cpuinfo")
    lines = path.read_text().splitlines() if path.exists() else []
    info = {key.strip().lower(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    return info.get("model name") or info.get("model") or platform.processor() or platform.machine()


def cpu_kind() -> str:
    """Equal on machines that can share a CPU engine."""
    return " ".join([platform.machine(), *cpu_features()])


def sums_int8_exactly() -> bool:
    """Without VNNI, x86 adds pairs of 8-bit products in 16 bits, so full-range weights overflow."""
    return bool({"avx_vnni", "avx512_vnni", "asimd"} & set(cpu_features()))


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def has_nvidia_gpu() -> bool:
    """By the driver's files, so that it is known even where CUDA's libraries are missing."""
    windows = os.path.expandvars("%SystemRoot%/System32/nvcuda.dll")
    paths = ("/dev/nvidia0", "/etc/nv_tegra_release", "/usr/lib/wsl/lib/libcuda.so", windows)
    return any(Path(path).exists() for path in paths)
