"""Wraps a plain segmentation network into the contract. What a graph cannot tell, the user must."""

from edgecervix.engines.importing.wrapping import Preprocessing, import_onnx, missing_options

__all__ = ["Preprocessing", "import_onnx", "missing_options"]
