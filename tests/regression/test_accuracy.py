"""The starter against stored floors, through each backend and precision that runs here."""

import json
from pathlib import Path

import numpy as np
import pytest

from edgecervix import InputError, Segmenter
from edgecervix.backends.registry import BACKENDS
from edgecervix.core.choices import BackendName, Precision
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.data.synthetic.scenes import scene
from edgecervix.engines.search import BuildRequest, build
from edgecervix.evaluation.scores import score_samples
from edgecervix.formats.model import STARTER
from edgecervix.imaging.images import read_image
from tools.starter.hints import hint_rates
from tools.starter.measure import dices, lesion_coverage, self_knowledge, shift_losses, video_losses
from tools.starter.negatives import in_crops, measuring_sources
from tools.starter.parts import parts
from tools.starter.views import WIDE_VIEWS

FLOORS = json.loads(Path(__file__).with_name("floors.json").read_text())
ENGINES = [
    *(
        f"{backend} {kind}"
        for backend in ("openvino", "onnxruntime")
        for kind in ("fp32", "fp16", "int8", "int8 7-bit")
    ),
    *(pytest.param(f"tensorrt {precision}", marks=pytest.mark.gpu) for precision in ("fp32", "fp16", "int8")),
]


def built(starter, backend, precision):
    try:
        engine = build(starter, BuildRequest(backend, precision)).require_best()
    except InputError as error:
        pytest.skip(str(error))
    return Segmenter(BACKENDS[backend].load(engine.data, precision, engine.manifest.threads), engine.manifest)


@pytest.fixture(scope="module", params=ENGINES)
def engine(request, starter):
    backend, precision, *seven_bits = request.param.split()
    with pytest.MonkeyPatch.context() as patch:
        if seven_bits:  # what a CPU without VNNI gets
            patch.setattr("edgecervix.backends.base.sums_int8_exactly", lambda: False)
        segmenter = built(starter, BackendName(backend), Precision(precision))
    with segmenter:
        yield segmenter


@pytest.fixture(scope="module")
def int8(starter):
    with built(starter, BackendName.OPENVINO, Precision.INT8) as segmenter:
        yield segmenter


@pytest.fixture(scope="module")
def masked(data):
    return [*open_dataset(data / "iarc/test"), *open_dataset(data / "jhpiego/test")]


def test_the_starter_is_small():
    assert sum(path.stat().st_size for path in STARTER.iterdir()) <= 8_000_000


def test_phantoms_and_generated_scenes(engine, samples):
    assert np.mean([score.dice for score in score_samples(engine.outliner, samples)]) >= FLOORS["phantom dice"]
    assert np.mean([engine(scene(seed)).found for seed in range(50_000, 50_200)]) <= FLOORS["most found with no cervix"]


@pytest.mark.parametrize("name", ["iarc", "jhpiego", "mobileodt"])
def test_the_test_splits(engine, data, name):
    scores = score_samples(engine.outliner, open_dataset(data / name / "test"))
    assert np.mean([score.overlap for score in scores]) >= FLOORS["overlap"][name]
    assert np.mean([score.overlap < 0.5 for score in scores]) <= FLOORS["most under 0.5"]
    assert np.mean([score.found for score in scores]) >= FLOORS["found"]


def test_each_shift(int8, masked):
    losses = {name: lost.mean for name, lost in shift_losses(int8, masked).items()}
    assert {name: lost for name, lost in losses.items() if lost > FLOORS["most lost to a shift"]} == {}


@pytest.mark.parametrize(
    "name",
    [
        "5% of the frame, skin-coloured surround",
        "3% of the frame, skin-coloured surround",
        "in a program's window, among thumbnails",
    ],
)
def test_a_small_cervix(int8, masked, name):
    view = WIDE_VIEWS[name]
    assert dices(int8, masked, view).mean() >= FLOORS["dice with a small cervix"]


def test_interlacing_and_row_noise(int8, masked):
    assert (
        max(lost.mean for lost in video_losses(int8, masked).values())
        <= FLOORS["most lost to interlacing or row noise"]
    )


def test_expected_dice_follows_the_true_one(int8, masked):
    correlation, error, *_ = self_knowledge(int8, masked, masked)
    assert correlation >= FLOORS["expected dice"]["rank correlation"] and error <= FLOORS["expected dice"]["mean error"]


def test_stains_that_training_never_saw(int8, data):
    assert np.mean([int8(read_image(s.image)).found for s in parts(data).kept_out_stains]) >= FLOORS["found on stains"]


def test_photographs_with_no_cervix(int8):
    try:
        names, found = zip(*((name, int8(image).found) for name, image in in_crops(measuring_sources())), strict=True)
    except InputError as error:
        pytest.skip(str(error))
    assert len(set(names)) >= 30 and len(found) >= 300
    assert np.mean(found) <= FLOORS["most found in photographs"]


def test_a_lesion_at_the_edge_is_not_cut_off(int8, masked):
    plain, painted = np.mean(list(lesion_coverage(int8, masked)), 0)
    assert painted >= max(plain, FLOORS["lesion inside"])


def test_each_hint_fires_on_spoiled_pictures_and_seldom_on_good_ones(int8, masked):
    rates = hint_rates(int8, masked[::2])
    assert {hint: pair for hint, pair in rates.items() if pair[0] > 0.1 or pair[1] < 0.85} == {}
