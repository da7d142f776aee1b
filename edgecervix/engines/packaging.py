"""Makes a model from a contract graph: probes, ranges and the gate's result for every variant."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from onnx import ModelProto

from edgecervix.backends.onnxruntime import OnnxRunner
from edgecervix.core.choices import Variant
from edgecervix.core.errors import InputError, bullets
from edgecervix.core.files import sha256
from edgecervix.core.progress import Progress, silent
from edgecervix.data.dataset import Sample
from edgecervix.engines.gate.choosing import TooFewImagesError
from edgecervix.engines.gate.evidence import Evidence, NoGateError, Vary
from edgecervix.engines.gate.settings import GateSettings
from edgecervix.formats.graphs import contract_faults, graph_hash
from edgecervix.formats.model import REWRITING, Model, ModelInfo, ModelManifest, StoredGate
from edgecervix.imaging.images import size_of
from edgecervix.inference.probes import make_probes


def new_model(graph: ModelProto, path: Path, **info: Any) -> Model:
    """`info` holds the fields of ModelInfo that the graph cannot tell."""
    if faults := contract_faults(graph):
        raise InputError(f"The graph of {path} breaks the contract:\n{bullets(faults)}")
    data = graph.SerializeToString()
    runner = OnnxRunner(data)
    probes = make_probes(runner)
    described = ModelInfo(sha256=sha256(data), size_wh=size_of(runner.image), **info)
    return Model(ModelManifest(model=described, probes_sha256=sha256(probes)), data, probes, path)


def with_gates(model: Model, samples: Sequence[Sample], vary: Vary = iter, progress: Progress = silent) -> Model:
    """Calibrate, and gate every variant under the model's `behaviour`. With too few images, the model stays as it is.

    `vary` may add to the calibration pictures. Failed results are stored too, so that a device can say why it refuses
    a precision.
    """
    try:
        evidence = Evidence(model, samples, GateSettings(), progress, vary)
        verdicts = [evidence.verdict(variant) for variant in Variant if variant is not Variant.FP32]
    except (TooFewImagesError, NoGateError):
        return model
    gates = {
        graph_hash(verdict.graph): StoredGate(
            variant=verdict.variant,
            lifted=verdict.lifted,
            comparison=verdict.gate.comparison,
            rewriting=REWRITING,
            probe_error=verdict.probe_error,
        )
        for verdict in verdicts
        if verdict.gate.comparison
    }
    return replace(model, manifest=model.manifest.model_copy(update={"ranges": evidence.ranges, "gates": gates}))
