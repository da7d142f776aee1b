import pytest

from tests.support import fake_cuda


@pytest.fixture
def fake_rtx(monkeypatch, tmp_path):
    """`fake_gpu`, with TensorRT for RTX."""
    monkeypatch.setenv("EDGECERVIX_CACHE", str(tmp_path / "gpu-cache"))
    gpu = fake_cuda.install(monkeypatch, rtx=True)
    yield gpu
    assert gpu.violations == []
