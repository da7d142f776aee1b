import pytest

from tools.devices.cpus import python_on
from tools.devices.job import Machine


@pytest.fixture(scope="module")
def pi5():
    return Machine(python_on("pi5"))


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_the_main_job(pi5, does_the_main_job, precision):
    does_the_main_job(pi5, "onnxruntime", precision, streams=precision == "int8")
