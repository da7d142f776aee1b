import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgecervix.data.phantom import write_phantoms
from edgecervix.imaging.images import read_image
from edgecervix.imaging.overlap import dice


def test_evaluate_scores_beside_the_mean_mask(cli, phantoms, segmenter, samples):
    ran = cli("evaluate", phantoms, "--json", "scores.json")
    ours, baseline = json.loads(Path("scores.json").read_text())["results"]
    expected = np.mean([dice(segmenter(read_image(sample.image)).mask, sample.mask()) for sample in samples])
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
