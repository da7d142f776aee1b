import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from edgecervix import Segmenter
from edgecervix.cli.main import main
from edgecervix.data.phantom import write_phantoms
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.formats.model import Model
from tests.support import fake_cuda

settings.register_profile(
    "seeded", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
_DATA = os.environ.get("EDGECERVIX_DATA") and Path(os.environ["EDGECERVIX_DATA"]).resolve()


@pytest.fixture(scope="session", autouse=True)
def _private_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGECERVIX_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("EDGECERVIX_STATE", str(tmp_path_factory.mktemp("state")))
        for name in ("DISPLAY", "WAYLAND_DISPLAY"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def _heeding_ctrl_c():
    """A shell starts a background job with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    if not _DATA:
        pytest.skip("needs real images: set EDGECERVIX_DATA")
    return _DATA


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    return write_phantoms(tmp_path_factory.mktemp("data") / "phantoms", 44)


@pytest.fixture(scope="session")
def samples(phantoms):
    return open_dataset(phantoms).samples


@pytest.fixture(scope="session")
def starter():
    return Model.open()


@pytest.fixture(scope="session")
def segmenter(_private_folders):
    with Segmenter.load() as loaded:
        yield loaded


@pytest.fixture
def fake_gpu(monkeypatch, tmp_path):
    monkeypatch.setenv("EDGECERVIX_CACHE", str(tmp_path / "gpu-cache"))
    gpu = fake_cuda.install(monkeypatch)
    yield gpu
    assert gpu.violations == []


@dataclass
class Ran:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Ran(ended.value.code or 0, *capsys.readouterr())

    return run
