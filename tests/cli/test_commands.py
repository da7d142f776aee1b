import subprocess
import sys

import pytest


def test_help_imports_no_runtime_and_no_numpy():
    code = "import sys, edgecervix.cli.main;"
    code += "print({'numpy', 'cv2', 'onnx', 'onnxruntime', 'openvino', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("before", [["stream"], ["stream", "--config"], ["segment", "--out", "masks"]])
def test_an_address_in_the_wrong_place_is_not_echoed(cli, before):
    ran = cli(*before, "rtsp://nurse:secret@127.0.0.1/live")
    assert ran.status == 2 and "--camera" in ran.err and "secret" not in ran.out + ran.err
