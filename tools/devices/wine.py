"""Windows' own Python and wheels, under Wine."""

import os
import shutil
from pathlib import Path

from tools.devices.supplies import call, install_on_host, kept, site_packages

_PYTHON = "3.11"
_NO_DIALOGS = "mscoree,mshtml=;winedbg.exe=d"
# Wine 8 lacks the DLL that pydantic takes its random numbers from.
_PROCESS_PRNG = """
char SystemFunction036(void *, unsigned long);
int ProcessPrng(void *buffer, unsigned long long size) { return SystemFunction036(buffer, size); }
"""


def windows_python() -> list[str]:
    """The command of that Python, with edgecervix installed."""
    if not shutil.which("micromamba"):
        raise RuntimeError("Windows' Python comes from conda-forge. Install micromamba, then run this again.")
    install_on_host("wine", "wine64", "gcc-mingw-w64-x86-64-win32")
    python = kept("windows-python", (_PYTHON, _PROCESS_PRNG), _make_python) / "env"
    site, prefix = site_packages("x86_64-pc-windows-msvc", _PYTHON), kept("wine", "win10", _make_prefix)
    variables = {
        "WINEPREFIX": prefix,
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": f"{_NO_DIALOGS};ucrtbase=n,b",  # Wine 8's own lacks crealf
        "WINEPATH": f"Z:{python}/Library/bin",
        "PYTHONPATH": f"Z:{site}",
    }
    return ["env", *(f"{name}={value}" for name, value in variables.items()), "wine", str(python / "python.exe")]


def _make_python(folder: Path) -> None:
    channel = ["--platform", "win-64", "--override-channels", "-c", "conda-forge"]
    call("micromamba", "create", "-y", "-q", "-p", folder / "env", *channel, f"python={_PYTHON}")
    library = folder / "env/bcryptprimitives.dll"
    call("x86_64-w64-mingw32-gcc", "-xc", "-", "-shared", "-o", library, "-ladvapi32", input=_PROCESS_PRNG)


def _make_prefix(prefix: Path) -> None:
    environment = os.environ | {"WINEPREFIX": str(prefix), "WINEDLLOVERRIDES": _NO_DIALOGS}
    call("wineboot", "-i", env=environment)
    call("wine", "winecfg", "-v", "win10", env=environment)
