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
from edgecervix.core.choices import BackendName, Precision
from edgecervix.core.files import sha256
from edgecervix.engines.search import BuildRequest, build
from edgecervix.formats import engine as engine_files
from edgecervix.formats.engine import Engine
from edgecervix.formats.model import STARTER
from tests.support.graphs import RELEASED, changed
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


@pytest.mark.parametrize("call", ["build", "create_execution_context", "Device"])
def test_a_gpu_error_while_caching_is_told_and_tried_again(fake_gpu, call):
    def load():
        said = []
        with Segmenter.load(RELEASED / "model-v1", progress=said.append) as segmenter:
            return segmenter.manifest.backend, said

    fake_gpu.failing.add(call)
    backend, said = load()
    # Where the GPU does not start at all, the command line's notice of an idle GPU says so.
    assert backend != "tensorrt" and (call == "Device" or "tensorrt fp32 failed" in said[-1])
    fake_gpu.failing.clear()
    backend, said = load()
    assert backend == "tensorrt" and said[0] == "Trying tensorrt again"
    assert load() == ("tensorrt", [])


def test_an_engine_copied_into_a_models_folder_is_never_passed_over_silently(cli, engine):
    shutil.copytree(RELEASED / "model-v1", "model")
    engine.save(Path("model/inner"))
    said = []
    Segmenter.load("model", progress=said.append).close()
    assert "not the engine in model/inner" in said[0]
    shutil.copytree("model/inner", "model", dirs_exist_ok=True)
    with pytest.raises(InputError, match=r"both a model and an engine.*engine\.json"):
        Segmenter.load("model")


def test_an_engine_of_format_version_1_still_runs(engine):
    engine.save(FOLDER)
    stored = json.loads((FOLDER / "engine.json").read_text())
    older = {
        key: value for key, value in stored.items() if key not in ("self_test_tolerance", "shortfalls", "try_again")
    }
    (FOLDER / "engine.json").write_text(json.dumps(older | {"format_version": 1}))
    with Segmenter.load(FOLDER) as segmenter:
        assert segmenter.manifest.self_test_tolerance is None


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
