"""Other CPUs, under QEMU's user-mode emulation. Their timings say nothing about a real device."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from tools.devices.supplies import debian_root, install_on_host, kept, python_version, site_packages

_PI4_FEATURES = "fp asimd evtstrm crc32 cpuid"
_PI5_FEATURES = f"{_PI4_FEATURES} aes pmull sha1 sha2 atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp"


@dataclass(frozen=True)
class Cpu:
    machine: str
    debian: str
    model: str
    cpuinfo: str = ""


def _arm(model: str, part: str, features: str) -> Cpu:
    """ONNX Runtime reads /proc/cpuinfo on Arm, and crashes on the host's."""
    core = f"Features\t: {features}\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\n"
    core += f"CPU part\t: {part}\nCPU revision\t: 3\n\n"
    return Cpu("aarch64", "arm64", model, "".join(f"processor\t: {n}\n{core}" for n in range(os.cpu_count() or 1)))


CPUS = {
    "pi4": _arm("cortex-a72", "0xd08", _PI4_FEATURES),
    "pi5": _arm("cortex-a76", "0xd0b", _PI5_FEATURES),
    # It sees the host's /proc/cpuinfo, so only asking the CPU itself shows that VNNI is missing.
    "haswell": Cpu("x86_64", "amd64", "Haswell,check=off"),
}


def python_on(name: str) -> list[str]:
    """The command of a Python on that CPU, with edgecervix and OpenVINO installed."""
    cpu = CPUS[name]
    install_on_host("qemu-user")
    root = debian_root(cpu.debian, cpu.debian, "python3", "libstdc++6")
    site = site_packages(f"{cpu.machine}-manylinux_2_36", python_version(root), "[openvino]")

    def make(view: Path) -> None:
        for folder in ("lib", "lib64", "usr"):
            (view / folder).symlink_to(root / folder)
        if cpu.cpuinfo:
            (view / "proc").mkdir()
            (view / "proc/cpuinfo").write_text(cpu.cpuinfo)
        variables = shlex.join(["env", f"PYTHONHOME={root / 'usr'}", f"PYTHONPATH={site}"])
        qemu = shlex.join([f"qemu-{cpu.machine}", "-cpu", cpu.model, "-L", str(view)])
        # -0 makes this script sys.executable, so that child processes are emulated too.
        python = shlex.quote(str(root / "usr/bin/python3"))
        (view / "python").write_text(f'#!/bin/sh\nexec {variables} {qemu} -0 "$0" {python} "$@"\n')
        (view / "python").chmod(0o755)

    return [str(kept(name, (cpu, root, site), make) / "python")]
