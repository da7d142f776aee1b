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

import numpy as np
import simplejpeg

from edgecervix.core.choices import BackendName, Precision
from edgecervix.core.files import write_file
from edgecervix.core.types import Image
from edgecervix.data.dataset import Dataset, Sample
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.data.synthetic.clips import Clip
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
OURS_JPEG = "starter, from JPEG"
_ROUNDS, _SECONDS, _FRAMES, _NOISE, _JPEG_BYTES = 7, 0.5, 8, 3, 300_000


@dataclass(frozen=True)
class Figures:
    p50_ms: float
    p99_ms: float
    rounds_ms: list[float]  # the median of each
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


def prepare_peer(data: Path, work: Path, python: Path | None, epochs: int) -> Path:
    if python is None:
        python = work / "venv/bin/python"
        subprocess.run([sys.executable, "-m", "venv", work / "venv"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", HERE / "peer_requirements.txt"], check=True)
    write_peer_data(data, work)
    subprocess.run([python, HERE / "peer_prepare.py", work, str(epochs)], check=True, stdout=sys.stderr)
    return python


def camera_frames(samples: Sequence[Sample]) -> list[Image]:
    """Real pictures at 1080p, with a sensor's noise."""
    return [
        Clip(read_image(s.image), s.mask(), (1920, 1080), seed=n, noise=_NOISE).frame(0) for n, s in enumerate(samples)
    ]


def camera_jpeg(frame: Image) -> bytes:
    """4:2:2 and about 300 kB, as a USB camera sends."""
    tries = (simplejpeg.encode_jpeg(frame, quality, "BGR", "422") for quality in range(60, 98, 2))
    return min(tries, key=lambda jpeg: abs(len(jpeg) - _JPEG_BYTES))


def least_ratio(slower: Sequence[Figures], faster: Figures) -> float:
    """Against the fastest of `slower`, in the round that flatters `faster` least."""
    return float((np.min([one.rounds_ms for one in slower], 0) / faster.rounds_ms).min())


def side_by_side(data: Path, work: Path, python: Path, engines: Sequence[Path]) -> dict[str, Figures]:
    tests = [open_dataset(data / name / "test") for name in ("iarc", "jhpiego")]
    # Several frames in turn, so that none stays in the CPU's cache.
    np.save(frames := work / "frames.npy", pictures := camera_frames(tests[0].samples[:_FRAMES]))
    for number, picture in enumerate(pictures):
        write_file(work / f"jpegs/{number}.jpg", camera_jpeg(picture))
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
            if (peer := work / f"{kind}-{size}_openvino_model").exists():
                lines[f"YOLO26n-seg at {size}, {kind}"] = (python, "peer", peer, size)
    if (semantic := work / "semantic-256_openvino_model").exists():
        lines["YOLO26n-sem at 256, untrained"] = (python, "semantic", semantic, 256)
    from_jpeg = {
        OURS_JPEG: lines[OURS],
        "The peer at 256, from JPEG": lines["YOLO26n-seg at 256, untrained"],
        **{
            f"Decoding alone, {name}": (sys.executable, "decoder", name, 0)
            for name in ("simplejpeg", "OpenCV", "Pillow")
        },
    }
    lines = {name: (*line, frames) for name, line in lines.items()}
    lines |= {name: (*line, work / "jpegs") for name, line in from_jpeg.items()}
    rounds: dict[str, list[float]] = {name: [] for name in lines}

    with ExitStack() as stack:
        contenders = {}
        for name, line in lines.items():
            stack.enter_context((contender := Contender(*line)).process)
            contender.ask(_SECONDS)
            contenders[name] = contender
        for _ in range(_ROUNDS):
            for name, contender in contenders.items():
                time.sleep(0.1)  # until the last one's threads have stopped spinning
                contender.times_ms += (times := contender.ask(_SECONDS))
                rounds[name].append(float(np.median(times)))
        # The peer is trained at 256 px only, so its Dice at 640 would be unfair to it.
        scored = [
            name
            for name, line in lines.items()
            if (line[1], line[-1]) == ("ours", frames) or name.endswith("256, trained")
        ]
        return {
            name: Figures(
                *np.percentile(contender.times_ms, [50, 99]),
                rounds[name],
                contender.start_seconds,
                [contender.dice(test) for test in tests if name in scored],
            )
            for name, contender in contenders.items()
        }
