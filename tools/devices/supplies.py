"""What the emulated machines are made of: Debian packages and wheels, unpacked under .devices and kept there."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from edgecervix.core.files import sha256

CHECKOUT = Path(__file__).parents[2]
WORK = CHECKOUT / ".devices"
_UV = Path(sys.executable).with_name("uv")


def call(*command: object, **options: object) -> str:
    ran = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if ran.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} ended with {ran.returncode}:\n{ran.stdout}{ran.stderr}")
    return ran.stdout


def kept(name: str, made_of: object, make: Callable[[Path], None]) -> Path:
    """A folder that `make` fills once, and again when `made_of` changes. Tests may ask side by side."""
    folder, stamp, wanted = WORK / name, WORK / f"{name}.made", sha256(repr(made_of).encode())
    with _lock(name):
        if not stamp.exists() or stamp.read_text() != wanted:
            stamp.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            stamp.write_text(wanted)
    return folder


def _lock(name: str) -> FileLock:
    WORK.mkdir(exist_ok=True)
    return FileLock(WORK / f"{name}.lock")


def install_on_host(*packages: str) -> None:
    with _lock("host"):
        if subprocess.run(["dpkg", "-s", *packages], capture_output=True).returncode:
            apt = [*(["sudo"] if os.geteuid() else []), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
            call(*apt, "update")
            call(*apt, "install", "-y", "--no-install-recommends", *packages)


def debian_root(name: str, architecture: str, *packages: str) -> Path:
    """The packages and all that they depend on, from the host's own Debian release. No install script is run."""

    def make(root: Path) -> None:
        state = root / "apt"
        for folder in ("lists/partial", "archives/partial"):
            (state / folder).mkdir(parents=True)
        (state / "status").touch()
        (state / "apt.conf").write_text(
            f'APT::Architecture "{architecture}"; #clear APT::Architectures; APT::Architectures {{"{architecture}";}};'
            f' Dir::State::Lists "{state}/lists"; Dir::State::status "{state}/status"; Dir::Cache "{state}";'
            ' Acquire::Languages "none"; Debug::NoLocking "true";'.replace("; ", ";\n")
        )
        apt = ["apt-get", "-qq", "-c", state / "apt.conf"]
        call(*apt, "update")
        call(*apt, "install", "-y", "--download-only", "--no-install-recommends", *packages)
        for package in state.glob("archives/*.deb"):
            unpack(package, root)
        shutil.rmtree(state)
        for link in root.glob("usr/lib*/**/*.so*"):  # an absolute link would lead to the host's libraries
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent.resolve()))

    return kept(name, (architecture, packages), make)


def unpack(package: Path, root: Path) -> None:
    for folder in ("bin", "sbin", "lib", "lib64"):
        if not (root / folder).exists():
            (root / "usr" / folder).mkdir(parents=True)
            (root / folder).symlink_to(f"usr/{folder}")
    line = 'dpkg --fsys-tarfile "$0" | tar -x --keep-directory-symlink -C "$1"'
    call("bash", "-o", "pipefail", "-c", line, package, root)


def python_version(root: Path) -> str:
    return (root / "usr/bin/python3").resolve().name.removeprefix("python")


def site_packages(platform: str, python: str, extras: str = "", *, small: bool = False) -> Path:
    """This checkout as it would be installed on that platform, in uv's name for it."""
    install = [_UV, "pip", "install", "-q", "--python", sys.executable, "--python-platform", platform]
    install += ["--python-version", python, "--compile-bytecode"]  # compiling is slow under emulation
    install += ["--excludes", CHECKOUT / "tools/small-install.txt"] if small else []
    name, project = f"{platform}-small" if small else platform, (CHECKOUT / "pyproject.toml").read_text()
    site = kept(name, (python, extras, project), lambda to: call(*install, "--target", to, f"{CHECKOUT}{extras}"))
    with _lock(name):
        shutil.rmtree(site / "edgecervix")
        shutil.copytree(CHECKOUT / "edgecervix", site / "edgecervix", ignore=shutil.ignore_patterns("__pycache__"))
        call(sys.executable, "-m", "compileall", "-q", site / "edgecervix")
    return site
