"""The main job as a user does it, on any machine: build an engine, score it, and watch a camera through it."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import numpy as np

from edgecervix.data.dataset import Dataset
from edgecervix.formats.engine import read_engine_manifest
from edgecervix.imaging.images import encode_jpeg, read_image
from edgecervix.imaging.overlap import dice
from edgecervix.imaging.result import Result
from tests.support.cameras import MjpegServer, wait_for
from tests.support.streaming import Stream, viewer

DICE_MARGIN = 0.005
PATIENCE_S = 600


@dataclass(frozen=True)
class Machine:
    python: list[str]

    @property
    def command(self) -> list[str]:
        return [*self.python, "-m", "edgecervix"]

    def attempt(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        line = [*self.command, *map(str, arguments)]
        return subprocess.run(
            line, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=PATIENCE_S
        )

    def run(self, *arguments: object) -> str:
        ran = self.attempt(*arguments)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    def build(self, backend: str, precision: str) -> str:
        self.run("build-engine", "--backend", backend, "--precision", precision, "--out", f"{backend}-{precision}")
        manifest = read_engine_manifest(Path(f"{backend}-{precision}"))
        print(f"Self-test error {manifest.self_test_error:.4f}, of {manifest.self_test_tolerance:.4f} allowed")
        return f"{backend}-{precision}"

    def dice(self, pictures: Path, *options: object) -> float:
        self.run("evaluate", pictures, *options, "--json", "scores.json")
        return mean_dice(Path("scores.json"))

    def streamed_dice(self, engine: str, pictures: Dataset) -> float:
        """Of the outline that a viewer gets, when a camera on loopback shows the first picture."""
        sample = pictures.samples[0]
        with (
            StillCamera(sample.image).start() as camera,
            Stream("--camera", camera.url, "--engine", engine, command=self.command) as stream,
            viewer(stream.url) as ask,
        ):
            status = wait_for(lambda: (seen := ask()[0]).get("outline") and seen, PATIENCE_S / 5)
        return dice(Result(np.array(status["outline"], np.float32), 1.0, tuple(status["size"])).mask, sample.mask())


def mean_dice(scores: Path) -> float:
    (result,) = (each for each in json.loads(scores.read_text("utf-8"))["results"] if each["backend"])
    return mean(image["dice"] for image in result["images"])


class StillCamera(MjpegServer):
    """One picture with a sensor's noise, without which the camera would count as frozen."""

    def __init__(self, image: Path) -> None:
        super().__init__((64, 48), fps=5)
        pixels, noise = read_image(image), np.random.default_rng(0)
        frames = ((pixels + noise.normal(0, 2, pixels.shape)).clip(0, 255).astype(np.uint8) for _ in range(5))
        self._stills = list(map(encode_jpeg, frames))

    def _picture(self, number: int) -> bytes:
        return self._stills[number % len(self._stills)]
