import json
from pathlib import Path

import pytest

from edgecervix.core.hardware import cpu_features
from tools.devices.job import Machine
from tools.devices.wine import windows_python


@pytest.fixture(scope="module")
def windows():
    return Machine(windows_python())


@pytest.mark.parametrize("backend", ["openvino", "onnxruntime"])
def test_the_main_job(windows, does_the_main_job, backend):
    does_the_main_job(windows, backend, "int8", streams=backend == "openvino")
    machine, *features = json.loads(Path(f"{backend}-int8/engine.json").read_text())["device"].split()
    assert machine == "AMD64" and features == cpu_features()
