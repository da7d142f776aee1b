"""Each check runs edgecervix as a user does, in a process of its own, and returns its figures as text."""

import json
import shlex
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from edgecervix.backends.tensorrt import library
from edgecervix.data.synthetic.clips import phantom_clip
from edgecervix.formats.engine import read_engine_manifest
from tools.bench.outline import Contender

CHECKOUT = Path(__file__).parents[2]
STARTER, PEER_SIZE, GOAL = "starter", 256, 5
_ROUNDS, _SECONDS = 5, 0.5


class CheckFailed(Exception):
    pass


@dataclass(frozen=True)
class Checks:
    work: Path
    data: Path

    def call(self, *command: object) -> str:
        line = list(map(str, command))
        ran = subprocess.run(line, cwd=CHECKOUT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        with (self.work / "log.txt").open("a", encoding="utf-8") as log:
            log.write(f"$ {shlex.join(line)}\n{ran.stdout}\n")
        if ran.returncode:
            raise CheckFailed(f"exit {ran.returncode}: {' '.join(ran.stdout.split())[-300:]}")
        return ran.stdout

    def edgecervix(self, *arguments: object) -> str:
        return self.call(sys.executable, "-m", "edgecervix", *arguments)

    def engine(self, model: str, precision: str) -> Path:
        return self.work / f"{model}-{precision}"

    def contract(self) -> str:
        return self.call(sys.executable, "-m", "pytest", "-q", "-m", "gpu", "tests/backends").splitlines()[-1]

    def train(self, method: str, *options: object) -> str:
        self.edgecervix("train", method, self.data, "--out", self.work / method, *options)
        return " ".join(map(str, options))

    def build(self, model: str, precision: str) -> str:
        folder, named = self.engine(model, precision), [] if model == STARTER else [self.work / model]
        target = ["--backend", "tensorrt", "--precision", precision]
        self.edgecervix("build-engine", *named, *target, "--data", self.data, "--out", folder)
        manifest = read_engine_manifest(folder)
        if not (manifest.has_run and manifest.gate.source == "measured"):
            raise CheckFailed("the gate did not run on the engine itself")
        return (
            f"agreement {manifest.gate.comparison.mean_agreement:.4f}, {len(manifest.lifted_layers)} layers lifted,"
            f" self-test {manifest.self_test_error:.4f}, network {manifest.latency_ms:.3f} ms"
        )

    def stream(self, model: str, precision: str, frames: int) -> str:
        options = ["--engine", self.engine(model, precision), "--profile", profile := self.work / "stream.json"]
        said = self.edgecervix("stream", "--demo", "--display", "none", "--frames", frames, *options)
        total = json.loads(profile.read_text())["latency_ms"]["total"]
        graph = "without a CUDA graph" if "without a CUDA graph" in said else "one CUDA graph"
        return f"p50 {total['p50']:.2f} ms, p99 {total['p99']:.2f} ms, {graph}"

    def speed(self, peer_python: Path | None) -> str:
        """Frame to outline at 1080p. The contenders take turns, so that each meets the same clocks and heat."""
        clip = phantom_clip(size_wh=(1920, 1080))
        np.save(frames := self.work / "frames.npy", [clip.frame(5 * number) for number in range(8)])
        lines = {name: (sys.executable, "ours", self.engine(STARTER, name), 0) for name in ("fp16", "int8")}
        if peer_python:
            lines["peer"] = (peer_python, "peer", self.work / f"peer-{PEER_SIZE}.engine", PEER_SIZE)
        with ExitStack() as stack:
            contenders = {}
            for name, line in lines.items():
                contenders[name] = Contender(*line, frames)
                stack.enter_context(contenders[name].process)
                contenders[name].ask(_SECONDS)
            for _ in range(_ROUNDS):
                for contender in contenders.values():
                    contender.times_ms += contender.ask(_SECONDS)
        p50 = {name: median(contender.times_ms) for name, contender in contenders.items()}
        figures = ", ".join(f"{name} {ms:.3f} ms" for name, ms in p50.items())
        if peer_python:
            figures += f": {p50['peer'] / min(p50['fp16'], p50['int8']):.1f}× the peer, of a goal of {GOAL}×"
        return figures

    def install_peer(self, venv: Path) -> str:
        """With TensorRT 10, since its FP16 export on 11 needs NVIDIA's Model Optimizer as well."""
        cuda = min(library.driver().get_driver_version() // 1000, 13)
        packages = [f"tensorrt-cu{cuda}<11", "onnx", "onnxslim", "onnxruntime"]
        self.call(sys.executable, "-m", "venv", venv)
        self.call(venv / "bin/pip", "install", "-r", "tools/bench/peer_requirements.txt", *packages)
        return packages[0]

    def build_peer(self, python: Path) -> str:
        self.call(python, "-m", "tools.gpu.peer_engine", self.work, PEER_SIZE)
        return f"YOLO26n-seg at {PEER_SIZE}, FP16; untrained, so it has no masks to trace"
