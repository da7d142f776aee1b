import json
from pathlib import Path

import numpy as np

from edgecervix import doctor
from edgecervix.core.files import sha256
from edgecervix.core.identity import device_id


def test_it_lists_the_machine_and_its_cameras(cli, monkeypatch):
    monkeypatch.setattr(doctor, "list_cameras", lambda: ["/dev/video7 (Scope)"])
    ran = cli("doctor")
    assert ran.status == 0 and all(word in ran.out for word in ("GPU", "CPU features", "ONNX Runtime", "/dev/video7"))


def test_its_record_is_fresh_evidence(cli, starter, fake_gpu, monkeypatch):
    monkeypatch.setattr(doctor, "_FRAMES", 3)
    assert cli("build-engine", "--backend", "tensorrt", "--precision", "fp32", "--out", "engine").status == 0

    def recorded(status):
        ran = cli("doctor", "--engine", "engine", "--json", "engine/device.json")
        assert ran.status == status, ran.err
        return json.loads(Path("engine/device.json").read_text())

    sound = recorded(0)
    assert sound["device_id"] == device_id() and sound["versions"]["numpy"] == np.__version__
    assert sound["model"]["sha256"] == sha256(starter.graph) and "research" in sound["model"]["terms"]
    assert sound["engine"]["backend"] == "tensorrt" and sound["gate"]["passed"]
    assert sound["self_test"]["passed"] and sound["latency"]["latency_ms"]["total"]["p50"] > 0

    fake_gpu.distort = lambda logits: logits + 0.002
    assert recorded(0)["self_test"]["error"] > sound["self_test"]["error"] + 1e-5

    fake_gpu.distort = lambda logits: -logits
    broken = recorded(3)
    assert not broken["self_test"]["passed"] and "self-test failed" in broken["self_test"]["failure"]
    assert broken["latency"] is None

    before = Path("engine/engine.json").read_bytes()
    assert cli("doctor", "--engine", "engine", "--json", "engine/engine.json").status == 2
    assert Path("engine/engine.json").read_bytes() == before


def test_a_missing_engine_gives_no_record(cli):
    ran = cli("doctor", "--engine", "nowhere", "--json", "device.json")
    assert ran.status == 2 and "nowhere" in ran.err and not Path("device.json").exists()
