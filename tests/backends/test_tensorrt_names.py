"""The backend runs on the double, so if NVIDIA's bindings have all of the double's names, they have all of ours."""

import enum
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support.fake_cuda import graph_calls

_CHECK = """
import functools, importlib, json, os, re, sys
sys.setdlopenflags(os.RTLD_LAZY)
trt = importlib.import_module(sys.argv[1])
faults = []
for name, count in json.load(sys.stdin).items():
    try:
        member = functools.reduce(getattr, name.split("."), trt)
    except AttributeError:
        faults.append(name + " is missing")
        continue
    if count is not None:
        signatures = [re.sub("<.*?>", "", line) for line in member.__doc__.splitlines() if "(self:" in line]
        if not any(line.count(": ") - line.count(" = ") <= count <= line.count(": ") for line in signatures):
            faults.append(f"{name} does not take {count} arguments: {signatures}")
print(json.dumps([trt.__version__, faults]))
"""


def names_of(owner, prefix=""):
    """Each public name, with the number of its arguments where it is a method."""
    members = owner.__members__ if isinstance(owner, enum.EnumMeta) else vars(owner)
    for name, member in members.items():
        if not name.startswith("_"):
            yield prefix + name, len(inspect.signature(member).parameters) if inspect.isfunction(member) else None
            if inspect.isclass(member):
                yield from names_of(member, f"{prefix}{name}.")


def checked_version(double, real, environment=None):
    names = dict(names_of(double)) | {"Builder.no_such_name": None}
    child = subprocess.run(
        [sys.executable, "-c", _CHECK, real], input=json.dumps(names), env=environment, capture_output=True, text=True
    )
    assert child.returncode == 0, child.stderr
    version, faults = json.loads(child.stdout)
    assert len(names) > 40 and faults == ["Builder.no_such_name is missing"]
    return version


@pytest.mark.parametrize(("release", "version"), [("oldest", "10.3."), ("newest", "11.")])
def test_every_name_is_in_nvidias_bindings(fake_gpu, tmp_path, release, version):
    bindings = Path(sys.prefix, "tensorrt-bindings", release)
    if not bindings.exists() or not shutil.which("cc"):
        pytest.skip("needs a C compiler, and NVIDIA's bindings, which `make test` installs on x86-64 Linux")
    # The bindings import over stand-ins for TensorRT's libraries, whose functions do nothing.
    binary = (bindings / "tensorrt_bindings/tensorrt.so").read_bytes()
    wanted = set(re.findall(rb"(?<=\0)(?:create|get|init)\w*(?:Infer|Nv|Plugin|Logger)\w*(?=\0)", binary))
    source = b"".join(b"void *%s(void) { return 0; }" % name for name in wanted)
    subprocess.run(["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", "empty.so"], input=source, check=True)
    for library in ("nvinfer", "nvonnxparser", "nvinfer_plugin"):
        for major in range(10, 14):
            Path(f"lib{library}.so.{major}").symlink_to("empty.so")
    environment = os.environ | {"PYTHONPATH": str(bindings), "LD_LIBRARY_PATH": str(tmp_path)}
    assert checked_version(sys.modules["tensorrt"], "tensorrt_bindings", environment) >= version


def test_every_name_is_in_tensorrt_for_rtx(fake_rtx):
    if not find_spec("tensorrt_rtx_bindings"):
        pytest.skip("needs TensorRT for RTX, which `make test` installs on x86-64 Linux")
    assert checked_version(sys.modules["tensorrt_rtx"], "tensorrt_rtx") >= "1.7"


def test_every_graph_call_is_in_cudas_header(fake_gpu):
    header = next(Path(sysconfig.get_path("purelib")).glob("nvidia/*/include/cuda.h"), None)
    if not header:
        pytest.skip("needs cuda.h, which comes with PyTorch's CUDA build")
    text = header.read_text()
    assert re.search(r"CU_STREAM_CAPTURE_MODE_THREAD_LOCAL += 1", text)
    for name, call in vars(graph_calls(fake_gpu)).items():
        alias = re.search(rf"#define (\w+) +(__CUDA_API_PTSZ\()?{name}\b", text)  # the name that C programs use
        declared = re.search(rf"CUDAAPI {alias[1] if alias else name}\((.*)\);", text)
        assert declared[1].count(",") + 1 == call.arguments
