import subprocess
import sys


def test_help_imports_no_runtime_and_no_numpy():
    code = "import sys, edgecervix.cli.main;"
    code += "print({'numpy', 'cv2', 'onnx', 'onnxruntime', 'openvino', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
