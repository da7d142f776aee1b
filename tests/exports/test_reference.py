"""The kit's C++, built as its README says, and held to the Python path."""

import json
import os
import shutil
import subprocess
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from edgecervix import Segmenter
from edgecervix.backends.onnxruntime import OnnxRunner
from edgecervix.core.choices import BackendName, Precision
from edgecervix.data.phantom import phantom
from edgecervix.engines.search import BuildRequest, build
from edgecervix.exports.kit import make_kit
from edgecervix.formats.behaviour import Behaviour, DiceCalibration
from edgecervix.formats.model import Model
from edgecervix.imaging.images import Picture, read_image, size_of
from edgecervix.imaging.outlines import WHOLE
from edgecervix.imaging.overlap import dice
from edgecervix.imaging.result import Result
from edgecervix.inference.expected_dice import signs
from edgecervix.inference.outliner import Outliner
from tests.support.exports import RELEASED_MODEL, lacking, run


@pytest.fixture(scope="module")
def kit(tmp_path_factory, starter):
    make_kit(starter).save(folder := tmp_path_factory.mktemp("kit"))
    return folder


@pytest.fixture(scope="module")
def reference(kit, tmp_path_factory):
    if not os.environ.get("ONNXRUNTIME_ROOT"):
        lacking("ONNX Runtime's C++ files, in ONNXRUNTIME_ROOT")
    built = tmp_path_factory.mktemp("build")
    run("cmake", "-S", kit / "reference", "-B", built, "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror -D_GLIBCXX_ASSERTIONS")
    run("cmake", "--build", built)
    return lambda *arguments: subprocess.run([built / "outline", *arguments], capture_output=True, text=True)


def agreements(reference, kit, frames, python):
    """Dice for each frame where there is a cervix. The two must agree on whether there is, and on the scores."""
    names, expected = [], []
    for number, frame in enumerate(frames):
        cv2.imwrite(name := f"{number}.ppm", frame)
        names.append(name)
        expected.append(python(frame))
    done = reference(kit, *names)
    assert done.returncode == 0, done.stderr
    scores = []
    for name, line, ours in zip(names, done.stdout.splitlines(), expected, strict=True):
        Path(name).unlink()
        theirs = json.loads(line)
        assert theirs["found"] == ours.found
        assert theirs["confidence"] == pytest.approx(ours.confidence, abs=0.02)
        assert theirs["expected_dice"] == pytest.approx(ours.expected_dice, abs=0.01)
        if ours.found:
            outline = np.array(theirs["outline"], np.float32)
            scores.append(dice(Result(outline, 1.0, ours.size_wh).mask, replace(ours).mask))
    return scores


def test_it_agrees_with_segmenter_on_every_real_test_image(reference, kit, starter, data):
    build(starter, BuildRequest(BackendName.ONNXRUNTIME, Precision.FP32)).require_best().save(Path("engine"))
    images = sorted(data.glob("*/test/images/*"))
    with Segmenter.load("engine") as segmenter:
        scores = agreements(reference, kit, map(read_image, images), segmenter)
    print(f"{len(scores)} of {len(images)} found; lowest Dice {min(scores):.5f}")
    assert len(scores) > 0.9 * len(images) > 100 and min(scores) >= 0.99


def test_it_follows_another_models_figures_at_any_size_and_distance(reference, tmp_path):
    """A version 1 model of another size, given a second look and a calibration that weighs every sign."""
    model = Model.open(RELEASED_MODEL)
    names = signs(np.ones((2, 2), np.float32), np.float32([[0, 0], [1, 0], [0, 1]]), 1.0, zoomed=False)
    calibration = DiceCalibration(weights={name: 0.3 + 0.2 * n for n, name in enumerate(names)}, bias=0.5)
    info = model.info.model_copy(update={"behaviour": Behaviour(zooms=True, dice_calibration=calibration)})
    make_kit(replace(model, manifest=model.manifest.model_copy(update={"model": info}))).save(tmp_path / "kit")
    rng, close = np.random.default_rng(0), [phantom(seed, (320, 240))[0] for seed in range(4)]
    frames = [np.zeros((1, 1, 3), np.uint8)]
    for number, size_wh in enumerate([(90, 70), (333, 251), (720, 481), (601, 1067), (1280, 720)] * 6):
        padded = cv2.copyMakeBorder(close[number % 4], *rng.integers(0, 9 * number + 1, 4), cv2.BORDER_CONSTANT)
        frames.append(cv2.resize(padded, size_wh))
    with closing(OnnxRunner(model.graph)) as runner:
        outliner = Outliner(runner, info.behaviour)
        scores = agreements(reference, tmp_path / "kit", frames, outliner)
        zoomed = sum(outliner.best_look(Picture(frame, size_of(frame))).crop is not WHOLE for frame in frames)
    assert zoomed >= 5 and len(scores) >= 15 and min(scores) >= 0.99


def test_its_self_test_passes_the_kits_graphs_and_frames(reference, kit):
    done = reference(kit)
    assert done.returncode == 0 and "test frames agree" in done.stderr, done.stderr
    for graph in ("fp16", "int8-cpu-7bit"):
        assert (done := reference(kit, "--graph", graph)).returncode == 0, done.stderr


def with_input_gathered(path, axis, order):
    graph = (model := onnx.load(path)).graph
    graph.node[0].input[0] = "gathered"
    graph.node.insert(0, helper.make_node("Gather", ["image", "order"], ["gathered"], axis=axis))
    graph.initializer.append(numpy_helper.from_array(np.array(order, np.int64), "order"))
    onnx.save(model, path)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize("fault", ["swaps", "shifted"])
def test_its_self_test_refuses_a_faulty_graph_whatever_the_tolerance(reference, kit, starter, fault, lenient):
    broken, columns = Path(shutil.copytree(kit, "broken")), np.arange(starter.info.size_wh[0])
    axis, order = (3, [2, 1, 0]) if fault == "swaps" else (2, (columns - 4).clip(0))
    with_input_gathered(broken / "graphs/fp32.onnx", axis, order)
    if lenient:
        edit_json(broken / "vectors/probes.json", tolerances={"fp32": 100}, presence_tolerance=1)
    done = reference(broken, broken / "vectors/probe-0.ppm")
    assert done.returncode == 3 and (fault if lenient else "self-test failed") in done.stderr and not done.stdout


def test_its_test_frames_catch_a_wrong_path_around_a_sound_graph(reference, kit):
    edit_json(Path(shutil.copytree(kit, "broken"), "settings.json"), min_area_share=0.9)
    assert (done := reference("broken")).returncode == 3 and "Dice" in done.stderr


def test_bad_input_is_named(reference, kit):
    Path("cut.ppm").write_bytes(b"P6\n# from an editor\n4 4\n255\n123")
    for arguments, message in [
        (["nowhere"], "nowhere/settings.json"),
        ([kit, "--graph", "int4"], "int4.onnx"),
        ([kit, "cut.ppm"], "cut.ppm is cut off"),
        ([kit, kit / "kit.json"], "PPM"),
    ]:
        assert (done := reference(*arguments)).returncode == 2 and message in done.stderr
