import io

from edgecervix.backends import openvino
from edgecervix.core.choices import BackendName, Precision
from edgecervix.engines.search import BuildRequest, build
from edgecervix.formats.model import Model


def test_every_convolution_of_the_starter_runs_in_eight_bits():
    engine = build(Model.open(), BuildRequest(BackendName.OPENVINO, Precision.INT8)).require_best()
    compiled = openvino._core().import_model(io.BytesIO(engine.data), "CPU")
    layers = [operation.get_rt_info() for operation in compiled.get_runtime_model().get_ops()]
    precisions = [
        info["runtimePrecision"].astype(str) for info in layers if info["layerType"].astype(str) == "Convolution"
    ]
    assert len(precisions) > 20 and set(precisions) == {"u8"}
