import base64
import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgecervix.data.phantom import write_phantoms
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.evaluation.scores import Score
from edgecervix.imaging.images import decode_jpeg
from edgecervix.imaging.overlap import dice
from edgecervix.reports import evaluation as reports


def test_evaluate_scores_beside_the_mean_mask(cli, phantoms, segmenter, samples):
    ran = cli("evaluate", phantoms, "--json", "scores.json")
    ours, baseline = json.loads(Path("scores.json").read_text())["results"]
    expected = np.mean([dice(segmenter(segmenter.read(sample.image)).mask, sample.mask()) for sample in samples])
    assert ran.status == 0 and "mean mask" in ran.out
    assert ours["dice"]["low"] < ours["dice"]["mean"] == pytest.approx(expected, abs=1e-6)
    assert baseline["dice"]["high"] < ours["dice"]["low"] and ours["iou"]["mean"] < ours["dice"]["mean"]


@pytest.mark.parametrize("images", [[], ["--images"]])
def test_reports_show_pictures_only_when_asked_and_names_as_text(cli, phantoms, images):
    shutil.copytree(phantoms, "<i>set")
    cv2.imwrite("<i>set/masks/phantom0000.png", 255 - cv2.imread("<i>set/masks/phantom0000.png"))
    assert cli("evaluate", "<i>set", "--raw", "--report", "scores.html", *images).status == 0
    assert (
        cli("build-engine", "--backend", "onnxruntime", "--data", phantoms, "--report", "build.html", *images).status
        == 0
    )
    for name in ("scores.html", "build.html"):
        page = Path(name).read_text()
        assert (
            ("data:image" in page) == bool(images)
            and "<circle" in page
            and "<i>" not in page
            and "http" not in page[:2000]
        )
    assert ("phantom00" in page) == bool(images) and "this engine, on ONNX Runtime" in page


def test_evaluate_stops_before_it_starts_on_a_bad_file(cli):
    write_phantoms(Path("set"), 3)
    Path("set/images/phantom0001.jpg").write_bytes(b"")
    ran = cli("evaluate", "set")
    assert ran.status == 2 and "phantom0001.jpg" in ran.err and ran.out == ""


def test_one_case_with_mixed_labels_gets_counts_and_no_test_and_false_outlines_are_named(cli):
    write_phantoms(Path("set"), 8, size_wh=(160, 120))
    Path("set/metadata.csv").write_text("file,case\n" + "".join(f"phantom000{n}.jpg,one\n" for n in range(8)))
    cv2.imwrite("set/masks/phantom0007.png", np.zeros((120, 160), np.uint8))
    ran = cli("evaluate", "set", "--json", "scores.json", "--report", "scores.html")
    scores, page = json.loads(Path("scores.json").read_text()), Path("scores.html").read_text()
    assert scores["results"][0]["dice"]["low"] is None and scores["paired_tests"][0]["differ"] is None
    assert all("too few cases for" in text for text in (ran.out, page, scores["warnings"][0]))
    assert "(1 case: no interval) on 7" in page and ">differ<" not in page and "too few cases to test" in page
    assert "false outlines, where there is no cervix: 1" in page and "phantom0007.jpg" in page


def test_only_empty_masks_give_words_and_no_plot(cli):
    write_phantoms(Path("set"), 1, size_wh=(160, 120))
    cv2.imwrite("set/masks/phantom0000.png", np.zeros((120, 160), np.uint8))
    assert cli("evaluate", "set", "--report", "scores.html").status == 0
    assert "<svg" not in (page := Path("scores.html").read_text()) and "no overlap to score" in page


def test_raw_pictures_show_the_map_that_was_scored(segmenter, monkeypatch):
    (sample,) = open_dataset(write_phantoms(Path("set"), 1)).samples
    logits = np.full((32, 32), -5, np.float32)
    logits[12:20, 12:20], logits[1:4, 1:4] = 5, 5
    monkeypatch.setattr(segmenter.outliner, "maps", lambda *_: (logits, 1.0))
    source = reports._picture(Score(sample, True, True, 0, 0), segmenter.outliner, True)
    _, green, red = decode_jpeg(base64.b64decode(source.partition(",")[2])).pixels[:40, :50].astype(int).T
    assert (green - red > 40).sum() > 30
