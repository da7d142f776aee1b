"""What a released version stored must open in every later one. The files here are never changed."""

from pathlib import Path

import onnx
import pytest

from edgecervix import Segmenter
from edgecervix.core.choices import Variant
from edgecervix.core.files import sha256
from edgecervix.data.phantom import phantom
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.engines.gate.evidence import Evidence
from edgecervix.engines.gate.settings import GateSettings
from edgecervix.formats.captures import read_capture, record_path
from edgecervix.formats.graphs import contract_faults
from edgecervix.formats.model import STARTER, Model
from edgecervix.imaging.overlap import dice

HERE = Path(__file__).parent


@pytest.mark.parametrize("folder", [HERE / "model-v1", HERE / "starter-v1", STARTER], ids=lambda path: path.name)
@pytest.mark.parametrize("variant", sorted(set(Variant) - {Variant.FP32}))
def test_every_variant_still_inherits_its_gate(folder, variant):
    gate = Evidence(Model.open(folder), (), GateSettings()).verdict(variant).gate
    assert gate.source == "inherited" and gate.passed


def test_a_version_1_model_runs():
    assert contract_faults(onnx.load_from_string(Model.open(HERE / "model-v1").graph)) == []
    image, mask = phantom(100)
    with Segmenter.load(HERE / "model-v1") as segmenter:
        assert dice(segmenter(image).mask, mask) > 0.85


def test_a_version_1_capture_opens_whole():
    (sample,) = open_dataset(HERE / "captures-v1")
    record = read_capture(record_path(sample.image))
    assert record.image_sha256 == sha256(sample.image.read_bytes()) and record.seconds_since_acid is not None
    assert (sample.case[:6], sample.model_labelled, sample.mask().shape[::-1]) == ("e0001-", True, record.size_wh)
