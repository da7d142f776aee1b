import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgecervix.data.dataset import Sample
from edgecervix.data.phantom import phantom, write_phantoms
from edgecervix.evaluation import scores
from edgecervix.evaluation.baselines import Change
from edgecervix.evaluation.statistics import estimate
from edgecervix.imaging.images import encode_png

NOISE = np.random.default_rng(0).normal(0, 1, 30)
NOISE -= NOISE.mean()


@pytest.mark.parametrize(
    ("metric", "gains", "verdict"),
    [
        ("box_iou", 0.15 * NOISE - 0.084, "dropped"),
        ("dice", 0.005 * NOISE - 0.01, "dropped"),
        ("dice", [0] * 28 + [-0.95] * 2, "dropped"),
        ("dice", 0.04 * NOISE - 0.008, "no drop shown"),
        ("dice", 0.001 * NOISE - 0.002, "slight drop, allowed"),
        ("dice", 0.01 * NOISE + 0.02, "rose"),
        ("dice", [0] * 30, "no drop shown"),
        ("dice", [-0.01] * 3, "too few cases to test"),
        ("dice", [-0.3] * 3, "dropped"),
        ("rejected", [0] * 9 + [-1], "no drop shown"),
        ("rejected", [0] * 7 + [-1] * 3, "dropped"),
    ],
)
def test_what_counts_as_a_drop(metric, gains, verdict):
    assert Change("set", "new", "old", metric, 0.9, estimate(gains)).verdict == verdict


@pytest.fixture
def earlier(cli):
    write_phantoms(Path("set"), 7, size_wh=(160, 120))
    for number in (0, 1):  # labels that the outline misses by a wide margin
        path = f"set/masks/phantom000{number}.png"
        cv2.imwrite(path, cv2.erode(cv2.imread(path), np.ones((21, 21))))
    assert cli("evaluate", "set", "--json", "old.json").status == 0
    return json.loads(Path("old.json").read_text())


def test_a_drop_exits_3_after_the_files_are_written_wherever_the_folder_lies_and_in_any_order(cli, earlier, starter):
    assert earlier["results"][0]["model_sha256"] == starter.info.sha256
    assert [(test["against"], test["gain"]["cases"]) for test in earlier["paired_tests"]] == [("mean mask", 7)]
    shutil.move("set", "elsewhere")
    images = earlier["results"][0]["images"]
    images.reverse()
    Path("old.json").write_text(json.dumps(earlier))
    assert cli("evaluate", "elsewhere", "--baseline", "old.json").status == 0

    lost = sum(1 - image["dice"] for image in images) / 7
    for image in images:
        image["dice"] = 1.0
        del image["fingerprint"]  # as version 0.1 wrote it
    Path("old.json").write_text(json.dumps(earlier))
    ran = cli("evaluate", "elsewhere", "--baseline", "old.json", "--json", "new.json", "--report", "new.html")
    dice, box = json.loads(Path("new.json").read_text())["baseline"]["paired_tests"]
    assert ran.status == 3 and "Dice fell from 1.000" in ran.err and "Dice fell" in Path("new.html").read_text()
    assert (dice["dropped"], box["dropped"], dice["gain"]["mean"]) == (True, False, pytest.approx(-lost))


def test_a_baseline_of_anything_else_is_refused(cli, earlier):
    def refusal(*options):
        ran = cli("evaluate", "set", "--baseline", "old.json", *options)
        assert ran.status == 2
        return ran.err

    assert "--raw" in refusal("--raw") and "overwritten" in refusal("--json", "old.json")
    shutil.copy("set/images/phantom0003.jpg", "set/images/phantom0002.jpg")
    assert "phantom0002" in refusal()
    write_phantoms(Path("set"), 8, size_wh=(160, 120))
    assert "phantom0007" in refusal()
    Path("old.json").write_text('{"hardware": "a profile"}')
    assert "old.json cannot be used" in refusal()


@pytest.mark.parametrize("raw", [False, True])
def test_a_huge_picture_is_scored_at_a_bounded_size_with_the_same_result(segmenter, monkeypatch, raw):
    image, mask = phantom(0, (1600, 1200))
    Path("a.png").write_bytes(encode_png(image))
    labels = {"mask_from": lambda _: mask}, {"box_from": lambda _: (400.0, 300.0, 1300.0, 1100.0)}
    samples = [Sample(Path("a.png"), "a.png", **label) for label in labels]
    exact = scores.score_samples(segmenter.outliner, samples, raw=raw)
    monkeypatch.setattr(scores, "_MOST_SCORED_PIXELS", 500_000)
    assert scores.predict(segmenter.outliner, samples[0], raw=raw).shape == (600, 800)
    bounded = scores.score_samples(segmenter.outliner, samples, raw=raw)
    assert [s.overlap for s in bounded] == pytest.approx([s.overlap for s in exact], abs=0.004)
