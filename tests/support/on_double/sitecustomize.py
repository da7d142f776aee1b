"""With this folder on PYTHONPATH, every Python process has the strict double for a GPU, and fails if it misuses it."""

import atexit
import os
import sys

import pytest

from tests.support import fake_cuda

_gpu = fake_cuda.install(pytest.MonkeyPatch(), rtx=True)
_gpu.name = "A test double, not a GPU"


@atexit.register
def _fail_on_violations():
    if _gpu.violations:
        print(f"The double was misused: {_gpu.violations}", file=sys.stderr, flush=True)
        os._exit(1)
