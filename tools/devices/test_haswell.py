import json
import subprocess
from pathlib import Path

import pytest

from tools.devices.cpus import python_on
from tools.devices.job import Machine

_CLAIM_VNNI = """
from edgecervix.core import hardware
hardware.sums_int8_exactly = lambda: True
from edgecervix.cli.main import main
main(["build-engine", "--backend", "onnxruntime", "--precision", "int8", "--out", "engine"])
"""


@pytest.fixture(scope="module")
def haswell():
    return Machine(python_on("haswell"))


@pytest.mark.parametrize("backend", ["openvino", "onnxruntime"])
def test_the_main_job(haswell, does_the_main_job, backend):
    does_the_main_job(haswell, backend, "int8", streams=backend == "openvino")
    assert json.loads(Path(f"{backend}-int8/engine.json").read_text())["device"] == "x86_64 avx2"


def test_weights_that_overflow_on_this_cpu_fail_the_self_test(haswell):
    ran = subprocess.run([*haswell.python, "-c", _CLAIM_VNNI], capture_output=True, text=True)
    print(ran.stderr)
    assert ran.returncode == 3 and "self-test failed" in ran.stderr and not Path("engine").exists()
