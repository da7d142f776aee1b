import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from edgecervix import CheckError, InputError, Segmenter
from edgecervix.backends import onnxruntime
from edgecervix.core.choices import BackendName, Precision
from edgecervix.core.files import sha256
from edgecervix.engines.search import BuildRequest, build
from edgecervix.formats import engine as engine_files
from edgecervix.formats.engine import Engine
from edgecervix.formats.model import STARTER
from edgecervix.inference.self_test import self_test
from tests.support.graphs import changed
from tests.support.streaming import COMMAND

FOLDER = Path("engine")


@pytest.fixture(scope="module")
def engine(starter):
    return build(starter, BuildRequest(BackendName.ONNXRUNTIME, Precision.INT8)).require_best()


def edit(folder, **update):
    path = folder / "engine.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | update))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: next(FOLDER.glob("*.bin")).write_bytes(b"cut"), "cut off"),
        (lambda: next(FOLDER.glob("*.npz")).unlink(), "missing"),
        (lambda: edit(FOLDER, runtime="ONNX Runtime 0.1"), "built with ONNX Runtime 0.1"),
        (lambda: edit(FOLDER, device="riscv64"), "built for riscv64"),
    ],
)
def test_a_bad_engine_is_refused_with_a_command_that_mends_it(cli, engine, spoil, cause):
    engine.save(FOLDER)
    spoil()
    with pytest.raises(InputError, match=cause) as raised:
        Segmenter.load(FOLDER)
    assert cli(*shlex.split(str(raised.value).partition("Rebuild it: edgecervix")[2])).status == 0
    Segmenter.load(FOLDER).close()


def test_a_newer_format_is_refused(engine):
    engine.save(FOLDER)
    edit(FOLDER, format_version=99)
    with pytest.raises(InputError, match="newer edgecervix"):
        Segmenter.load(FOLDER)


def test_the_self_test_fails_on_another_models_engine(starter, engine):
    def retrain(values):
        for value in values.values():
            if value.ndim == 4 and value.dtype == np.float32:
                value *= np.random.default_rng(0).normal(1, 0.35, value.shape)

    other = changed(onnx.load_from_string(starter.graph), retrain).SerializeToString()
    Engine(engine.manifest.model_copy(update={"sha256": sha256(other)}), other, engine.probes).save(FOLDER)
    with pytest.raises(CheckError, match="self-test failed"):
        Segmenter.load(FOLDER)


@pytest.mark.parametrize("fault", ["zeros", "nan", "deaf", "swapped colours", "always present"])
def test_the_self_test_fails_on_a_broken_engine(starter, fault):
    class Broken(onnxruntime.OnnxRunner):
        first = None

        def infer(self):
            if fault == "swapped colours":
                self.image[:] = self.image[..., ::-1].copy()
            logits, presence = super().infer()
            self.first = logits if self.first is None else self.first
            logits = {"zeros": logits * 0, "nan": logits * np.nan, "deaf": self.first}.get(fault, logits)
            return logits, 1.0 if fault == "always present" else presence

    with pytest.raises(CheckError):
        self_test(
            Broken(starter.graph), starter.probes, Precision.FP32 if fault == "swapped colours" else Precision.INT8
        )


def test_a_stale_cached_engine_is_rebuilt_once(monkeypatch, tmp_path):
    monkeypatch.setenv("EDGECERVIX_CACHE", str(tmp_path))
    Segmenter.load().close()
    edit(next(tmp_path.glob("engines/*")), runtime="Old 0.1")
    first, second = [], []
    Segmenter.load(progress=first.append).close()
    Segmenter.load(progress=second.append).close()
    assert "stale" in first[0] and second == []


@pytest.mark.parametrize("name", ["model.onnx", "model.json", "probes.npz"])
def test_a_cut_off_model_is_a_clear_error(cli, name):
    shutil.copytree(STARTER, "model")
    Path("model", name).write_bytes(Path("model", name).read_bytes()[:1000])
    ran = cli("build-engine", "model")
    assert ran.status == 2 and name in ran.err and "cut off" in ran.err


@pytest.mark.parametrize("writes", range(3))
def test_a_kill_while_saving_leaves_the_earlier_engine(starter, engine, monkeypatch, writes):
    engine.save(FOLDER)
    newer = Engine(engine.manifest.model_copy(update={"sha256": sha256(b"new")}), b"new", engine.probes)
    write, left = engine_files.write_file, iter(range(writes))
    monkeypatch.setattr(
        engine_files, "write_file", lambda *a: write(*a) if next(left, None) is not None else sys.exit(9)
    )
    with pytest.raises(SystemExit):
        newer.save(FOLDER)
    assert Engine.open(FOLDER) == engine


def test_two_builds_at_once_leave_one_whole_engine():
    FOLDER.mkdir()
    (FOLDER / "notes.txt").write_text("mine")
    line = [*COMMAND, "build-engine", "--backend", "onnxruntime", "--out", FOLDER, "--precision"]
    builds = [subprocess.Popen([*line, precision], stdout=subprocess.DEVNULL) for precision in ("fp32", "int8")]
    assert [process.wait() for process in builds] == [0, 0]
    Segmenter.load(FOLDER).close()
    assert len(list(FOLDER.glob("*.bin"))) == 1 and (FOLDER / "notes.txt").exists()


def test_a_runtime_that_aborts_at_import_is_passed_over(tmp_path, monkeypatch):
    Path("onnxruntime.py").write_text("import os; os._exit(134)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    built, doctor = (
        subprocess.run([*COMMAND, name], capture_output=True, text=True) for name in ("build-engine", "doctor")
    )
    assert built.returncode == 0 and "backend openvino" in built.stdout
    assert doctor.returncode == 0 and "ONNX Runtime does not start" in doctor.stdout
