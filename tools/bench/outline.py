"""Frame to outline at 1080p, beside Ultralytics. Each contender has its own process, and they take turns."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edgecervix.core.choices import BackendName, Precision
from edgecervix.data.dataset import Dataset
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.engines.search import BuildRequest, build
from edgecervix.evaluation.statistics import Estimate, estimate
from edgecervix.formats.engine import read_engine_manifest
from edgecervix.formats.model import Model
from edgecervix.imaging.images import read_header, read_image
from edgecervix.imaging.overlap import dice
from edgecervix.imaging.result import Result
from tools.bench.peer_data import write_peer_data

HERE = Path(__file__).parent
OURS, ORT, NETWORK = "starter, OpenVINO", "starter, ONNX Runtime", "starter's network alone, OpenVINO"
_ROUNDS, _SECONDS, _FRAMES, _EPOCHS = 7, 0.5, 8, 100


@dataclass(frozen=True)
class Figures:
    p50_ms: float
    p99_ms: float
    start_seconds: float
    dices: list[Estimate]


class Contender:
    def __init__(self, python: Path | str, *arguments: object) -> None:
        started, line = time.perf_counter(), [python, HERE / "contender.py", *map(str, arguments)]
        self.process = subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.ask(1e-4)
        self.start_seconds = time.perf_counter() - started
        self.times_ms: list[float] = []

    def ask(self, question: object) -> Any:
        print(json.dumps(question), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def dice(self, dataset: Dataset) -> Estimate:
        outlines = self.ask([str(sample.image) for sample in dataset])
        results = (
            Result(np.reshape(o, (-1, 2)), 1.0, read_header(s.image).size_wh)
            for o, s in zip(outlines, dataset, strict=True)
        )
        return estimate([dice(result.mask, sample.mask()) for result, sample in zip(results, dataset, strict=True)])


def prepare_peer(data: Path, work: Path, python: Path | None) -> Path:
    if python is None:
        python = work / "venv/bin/python"
        subprocess.run([sys.executable, "-m", "venv", work / "venv"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", HERE / "peer_requirements.txt"], check=True)
    write_peer_data(data, work)
    subprocess.run([python, HERE / "peer_prepare.py", work, str(_EPOCHS)], check=True, stdout=sys.stderr)
    return python


def side_by_side(data: Path, work: Path, python: Path, engines: Sequence[Path]) -> dict[str, Figures]:
    tests = [open_dataset(data / name / "test") for name in ("iarc", "jhpiego")]
    # Several frames in turn, so that none stays in the CPU's cache.
    pictures = [cv2.resize(read_image(sample.image), (1920, 1080)) for sample in tests[0].samples[:_FRAMES]]
    np.save(frames := work / "frames.npy", pictures)
    for backend in (BackendName.OPENVINO, BackendName.ONNXRUNTIME):
        build(Model.open(), BuildRequest(backend, Precision.INT8)).require_best().save(work / backend)

    lines = {
        OURS: (sys.executable, "ours", work / "openvino", 0),
        ORT: (sys.executable, "ours", work / "onnxruntime", 0),
        NETWORK: (sys.executable, "network", work / "openvino", 0),
    }
    for engine in engines:
        manifest = read_engine_manifest(engine)
        lines[f"{manifest.model.method}, {manifest.model.recipe} recipe"] = (sys.executable, "ours", engine, 0)
    for size in (256, 640):
        for kind in ("trained", "untrained"):
            lines[f"YOLO26n-seg at {size}, {kind}"] = (python, "peer", work / f"{kind}-{size}_openvino_model", size)
    lines["YOLO26n-sem at 256, untrained"] = (python, "semantic", work / "semantic-256_openvino_model", 256)

    with ExitStack() as stack:
        contenders = {}
        for name, line in lines.items():
            stack.enter_context((contender := Contender(*line, frames)).process)
            contender.ask(_SECONDS)
            contenders[name] = contender
        for _ in range(_ROUNDS):
            for contender in contenders.values():
                time.sleep(0.1)  # until the last one's threads have stopped spinning
                contender.times_ms += contender.ask(_SECONDS)
        # The peer is trained at 256 px only, so its Dice at 640 would be unfair to it.
        scored = [name for name, line in lines.items() if line[1] == "ours" or name.endswith("256, trained")]
        return {
            name: Figures(
                *np.percentile(contender.times_ms, [50, 99]),
                contender.start_seconds,
                [contender.dice(test) for test in tests if name in scored],
            )
            for name, contender in contenders.items()
        }
