import pytest

from tools.devices.cpus import python_on
from tools.devices.job import Machine


@pytest.fixture(scope="module")
def pi4():
    return Machine(python_on("pi4"))


def test_the_main_job(pi4, does_the_main_job):
    does_the_main_job(pi4, "onnxruntime", "int8")


@pytest.mark.parametrize(
    ("backend", "precision", "way_out"),
    [("openvino", "int8", "--backend onnxruntime"), ("onnxruntime", "fp16", "int8")],
)
def test_what_this_cpu_cannot_compute_is_refused_with_the_way_out(pi4, backend, precision, way_out):
    ran = pi4.attempt("build-engine", "--backend", backend, "--precision", precision)
    assert ran.returncode == 2 and way_out in ran.stderr and ".cpp" not in ran.stdout + ran.stderr
