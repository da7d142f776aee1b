"""What the gate is given: dark pictures, copies, few patients, and each form that a frame arrives in."""

import dataclasses
import shutil
from itertools import combinations
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from edgecervix import InputError, Segmenter
from edgecervix.backends.onnxruntime import OnnxRunner
from edgecervix.core.choices import BackendName, Precision, Variant
from edgecervix.data.phantom import phantom
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.engines.gate import images as gate_images
from edgecervix.engines.gate.evidence import Evidence
from edgecervix.engines.gate.images import GateImages
from edgecervix.engines.gate.settings import GateSettings, Repair
from edgecervix.engines.rewrite.calibration import Calibration
from edgecervix.engines.search import BuildRequest, build
from edgecervix.formats.behaviour import Behaviour
from edgecervix.formats.gate import Limits
from edgecervix.formats.model import Model
from edgecervix.imaging.frames import Frame
from edgecervix.imaging.images import Picture, encode_jpeg, read_image
from edgecervix.imaging.overlap import dice
from tests.support.graphs import RELEASED

SETTINGS = Path(__file__).parents[2] / "calibration/recipe.toml"
TINY = Model.open(RELEASED / "model-v1")


def write(images, folder="data"):
    Path(folder).mkdir(exist_ok=True)
    for number, image in enumerate(images):
        cv2.imwrite(f"{folder}/{number:03d}.jpg", image)
    return Path(folder)


def darkened(samples, gain):
    return write((read_image(sample.image) * gain).astype(np.uint8) for sample in samples)


def test_an_engine_calibrated_on_dark_pictures_keeps_its_accuracy_in_normal_light(cli, data):
    real = open_dataset(data / "iarc/train").samples
    options = ["--backend", "onnxruntime", "--precision", "int8", "--settings", SETTINGS, "--out", "e"]
    assert cli("build-engine", "--data", darkened(real[:60], 0.55), *options).status == 0
    assert cli("build-engine", "--backend", "onnxruntime", "--precision", "fp32", "--out", "fp32").status == 0
    with Segmenter.load("e") as int8, Segmenter.load("fp32") as fp32:
        scores = [[dice(engine(engine.read(s.image)).mask, s.mask()) for engine in (fp32, int8)] for s in real[-30:]]
    assert np.subtract(*np.mean(scores, 0)) < 0.005


def test_the_gate_refuses_ranges_that_cover_only_the_dark(samples, monkeypatch):
    spare_inputs = GateImages.spare_inputs
    monkeypatch.setattr(GateImages, "spare_inputs", lambda self, **_: spare_inputs(self, in_other_light=False))
    model = Model.open(RELEASED / "starter-v1")
    info = model.info.model_copy(update={"tells_other_scenes": False})
    model = dataclasses.replace(model, manifest=model.manifest.model_copy(update={"model": info}))
    settings = GateSettings(calibration=Calibration(), repair=Repair(enabled=False))
    gate = Evidence(model, open_dataset(darkened(samples, 0.4)).samples, settings).verdict(Variant.INT8_CPU).gate
    assert gate.comparison.mean_agreement > 0.99 and any("with bright light" in fault for fault in gate.failures)


def test_a_light_that_upsets_fp32_itself_fails_no_engine(samples):
    class Erratic(OnnxRunner):
        def infer(self):
            logits, presence = super().infer()
            green = self.image[..., 1].mean() > self.image[..., 2].mean()
            return np.roll(logits, rng.integers(5, 9), rng.integers(2)) if green else logits, presence

    rng = np.random.default_rng(0)
    seen, _ = GateImages(Erratic(TINY.graph), samples, GateSettings(), calibrates=False).compare(
        Erratic(TINY.graph), ""
    )
    assert seen.failures(Limits()) == []
    assert "a green filter" not in seen.agreement_by_light and "ordinary light" in seen.agreement_by_light


@pytest.mark.parametrize("step", [0, 2], ids=["copies", "frames"])
def test_copies_and_frames_of_one_picture_are_one_picture(cli, step):
    image = phantom(1, (400, 300))[0]
    folder = write(image[n * step : n * step + 240, n * step : n * step + 320] for n in range(24))
    ran = cli("build-engine", "--data", folder)
    assert ran.status == 2 and "24 files: 1 distinct, of 1 case" in ran.err


def test_copies_neither_count_nor_lie_on_both_sides(phantoms):
    Path("data").mkdir()
    for image in sorted(phantoms.glob("images/*"))[:30]:
        for copy in "ab":
            shutil.copy(image, f"data/{image.stem}-{copy}.jpg")
    images = GateImages(OnnxRunner(TINY.graph), open_dataset(Path("data")).samples, GateSettings(), calibrates=True)
    used = [sample.image.stem[:-2] for sample in (*(view.sample for view in images.views), *images.spare)]
    assert len(used) == len(set(used)) == 30 and len(images.views) == images.found_cases == 20


def test_one_patient_is_too_few(samples):
    with pytest.raises(InputError, match="44 distinct, of 1 case"):
        Evidence(TINY, [dataclasses.replace(sample, case="one") for sample in samples], GateSettings())


def test_the_gate_outlines_whole_pictures_with_the_models_behaviour(samples, monkeypatch):
    calls = set()

    class Spy(gate_images.Outliner):
        def __call__(self, frame, size_wh=None):
            calls.add((type(frame), frame.size_wh, frame.finer is not None, self.behaviour.zooms))
            return super().__call__(frame, size_wh)

    monkeypatch.setattr(gate_images, "Outliner", Spy)
    folder = write(cv2.resize(read_image(sample.image), (400, 300)) for sample in samples[:24])
    info = TINY.info.model_copy(update={"behaviour": Behaviour(zooms=True)})
    model = dataclasses.replace(TINY, manifest=TINY.manifest.model_copy(update={"model": info}))
    Evidence(model, open_dataset(folder).samples, GateSettings(calibration=Calibration())).verdict(Variant.FP16)
    assert calls == {(Picture, (400, 300), True, True)}


@pytest.mark.parametrize("size_wh", [(640, 480), (1920, 1080)])
def test_an_array_a_reduced_jpeg_and_a_videos_planes_give_one_outline(segmenter, data, size_wh):
    agreements = []
    for path in sorted(data.glob("iarc/train/images/*"))[::10]:
        image = cv2.resize(read_image(path), size_wh, interpolation=cv2.INTER_CUBIC)
        planes = av.VideoFrame.from_ndarray(image, "bgr24").reformat(format="yuv420p")
        frames = [Frame(content).reduced(segmenter.outliner.size_wh) for content in (image, encode_jpeg(image), planes)]
        masks = [segmenter(frame).resized((384, 384)).mask for frame in frames]
        agreements.append([dice(*pair) for pair in combinations(masks, 2)])
    limits = Limits()
    assert np.mean(agreements, 0).min() >= limits.min_mean_agreement and np.min(agreements) >= limits.min_agreement


def test_a_trained_model_far_below_a_fixed_mask_still_builds_and_says_so(samples):
    inverted = [dataclasses.replace(s, mask_from=lambda header, s=s: ~s.mask_from(header)) for s in samples[:22]]
    outcome = build(TINY, BuildRequest(BackendName.ONNXRUNTIME, Precision.FP32, inverted))
    assert outcome.best and outcome.own_accuracy.fp32 < 0.1 and outcome.own_accuracy.fixed > 0.8
    assert "far worse than a fixed mask" in next(outcome.warnings())
