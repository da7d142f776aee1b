import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from edgecervix.core.files import sha256
from edgecervix.exports import ncnn
from tests.support.exports import RELEASED_MODEL, contents


def manifest():
    return json.loads(Path("kit/kit.json").read_text())


def test_a_kit_holds_gated_graphs_with_their_terms_and_checksums(cli, starter):
    ran = cli("export", "--out", "kit", "--ncnn")
    assert ran.status == 0 and "research" in ran.out.splitlines()[0]
    files, graphs = contents("kit"), manifest()["graphs"]
    assert {"fp32", "fp16", "int8-cpu", "ncnn"} <= graphs.keys() and all(g["gate"]["passed"] for g in graphs.values())
    assert graphs["int8-cpu"]["gate"]["source"] == "inherited" and graphs["ncnn"]["self_test_error"] < 1e-4
    assert manifest()["files"] == {str(path): sha256(data) for path, data in files.items() if path.name != "kit.json"}
    assert onnx.load("kit/graphs/fp32.onnx") == onnx.load_from_string(starter.graph)
    terms = files[Path("TERMS.md")].decode()
    assert "research and evaluation only" in terms and all(a.name in terms for a in starter.info.ancestry)
    assert Path("MODEL_CARD.md") in files


def test_exporting_again_drops_a_graph_that_fails_its_gate_but_never_a_persons_edit(cli):
    assert cli("export", RELEASED_MODEL, "--out", "kit").status == 0 and Path("kit/graphs/fp16.onnx").exists()
    stored = json.loads((file := Path(shutil.copytree(RELEASED_MODEL, "model"), "model.json")).read_text())
    next(gate for gate in stored["gates"].values() if gate["variant"] == "fp16")["comparison"]["found_differs"] = 3
    file.write_text(json.dumps(stored))
    ran = cli("export", "model", "--out", "kit")
    assert ran.status == 0 and "Left out fp16" in ran.out and "found differs" in manifest()["left_out"]["fp16"]
    assert not Path("kit/graphs/fp16.onnx").exists()

    Path("kit/reference/main.cpp").write_text("// my own")
    before = contents("kit")
    ran = cli("export", RELEASED_MODEL, "--out", "kit")
    assert ran.status == 2 and "reference/main.cpp" in ran.err and contents("kit") == before


def test_ncnn_is_measured_by_the_same_gate(cli, phantoms):
    assert cli("export", RELEASED_MODEL, "--out", "kit", "--ncnn", "--data", phantoms).status == 0
    gate = manifest()["graphs"]["ncnn"]["gate"]
    assert gate["source"] == "measured" and "ncnn" in gate["comparison"]["ran_on"]
    assert min(gate["comparison"]["agreements"]) > 0.999


def with_negated_weights(files):
    weights = np.frombuffer(files["model.bin"], np.float32)
    return files | {"model.bin": np.where(weights == 0, weights, -weights).tobytes()}  # zeros also mark the format


def with_an_unknown_layer(files):
    return files | {"model.param": files["model.param"].replace(b"\nConvolution ", b"\nUnheard ")}


@pytest.mark.parametrize(
    ("spoil", "message"), [(with_negated_weights, "self-test failed"), (with_an_unknown_layer, "lacks a layer")]
)
def test_a_wrong_conversion_for_ncnn_writes_nothing(cli, monkeypatch, spoil, message):
    convert = ncnn.convert
    monkeypatch.setattr(ncnn, "convert", lambda *arguments: spoil(convert(*arguments)))
    ran = cli("export", RELEASED_MODEL, "--out", "kit", "--ncnn")
    assert ran.status == 3 and message in ran.err and not Path("kit").exists()
