import json
import re
import shutil
from pathlib import Path

import cv2
import pytest

from edgecervix.data.phantom import phantom, write_phantoms
from edgecervix.data.readers.layouts import open_dataset
from tests.support.results import calibrate, rows
from tests.support.videos import write_video

RELEASED_MODEL = Path(__file__).parents[1] / "released/model-v1"


@pytest.fixture
def device():
    """Eight cases without labels. The stand-in calibration doubts the dim ones, 5 and then 2."""
    write_phantoms(Path("device"), 8, size_wh=(160, 120))
    shutil.rmtree("device/masks")
    for number, gain in ((5, 0.5), (2, 0.6)):
        path = f"device/images/phantom000{number}.jpg"
        cv2.imwrite(path, cv2.convertScaleAbs(cv2.imread(path), alpha=gain))
    return "device"


def listed(page="review.html"):
    return re.findall(r'data-column="picture"[^>]*>([^<]+)', Path(page).read_text())


@pytest.mark.parametrize(
    ("deciles", "verdict"), [([0.99] * 9, "does worse"), ([0.5] * 9, "no loss"), (None, "no validation figures")]
)
def test_the_worst_come_first_beside_the_models_own_figures(cli, monkeypatch, device, deciles, verdict):
    calibrate(monkeypatch, deciles)
    ran = cli("review", device, "--report", "review.html")
    page = Path("review.html").read_text()
    assert ran.status == 0 and verdict in ran.out and verdict in page and "data:image" not in page
    assert listed()[:2] == ["images/phantom0005.jpg", "images/phantom0002.jpg"] and len(listed()) == 8


def test_one_case_gets_no_verdict(cli, monkeypatch):
    calibrate(monkeypatch, [0.99] * 9)
    Path("exam").mkdir()
    write_video("exam/<b>.mkv", [phantom(0, (160, 120))[0]] * 70)
    ran = cli("review", "exam", "--report", "review.html", "--images", "--pick", 2, "--out", "out")
    page = Path("review.html").read_text()
    assert "cases to tell" in ran.out and page.count("data:image") == len(listed()) == 7 and "<b>" not in page
    assert len(rows()) == 2 and len({sample.case for sample in open_dataset(Path("out"))} - {None}) == 1


def test_a_model_without_a_calibration_says_so_and_a_bad_file_is_named(cli, device):
    Path(device, "images/phantom0001.jpg").write_bytes(b"")
    ran = cli("review", device, "--report", "review.html", "--engine", RELEASED_MODEL)
    page = Path("review.html").read_text()
    assert ran.status == 2 and "phantom0001" in ran.err and "phantom0001" in page
    assert "no calibration" in ran.out and "no calibration" in page and len(listed()) == 7


@pytest.mark.parametrize(
    "options",
    [
        ["--report", "r.html", "--pick", 2],
        ["--report", "r.html", "--out", "out"],
        ["--report", "device/metadata.csv"],
        ["--report", "r.html", "--pick", 2, "--out", "device"],
    ],
)
def test_wrong_usage_writes_nothing(cli, device, options):
    before = {path: path.stat().st_size for path in Path().rglob("*")}
    assert cli("review", device, *options).status == 2
    assert {path: path.stat().st_size for path in Path().rglob("*")} == before


def test_round_the_loop_from_unlabelled_pictures_to_a_checked_model(cli, monkeypatch, device):
    pytest.importorskip("torch")
    picking = ["review", device, "--report", "review.html", "--pick", 6, "--out", "picked"]
    with monkeypatch.context() as patch:
        calibrate(patch)
        assert cli(*picking).status == 0
    assert {"phantom-5", "phantom-2"} <= {sample.case for sample in open_dataset(Path("picked"))}

    coco = json.loads(Path("picked/annotations.json").read_text())
    names = {image["id"]: image["file_name"] for image in coco["images"]}
    for annotation in coco["annotations"][:4]:
        assert 20 <= len(annotation["segmentation"][0]) / 2 <= 30
        truth = phantom(int(re.search(r"phantom(\d+)", names[annotation["image_id"]])[1]), (160, 120))[1]
        wider = cv2.dilate(truth.view("uint8"), None, iterations=4)  # as a site that labels loosely would
        ring = cv2.findContours(wider, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
        annotation["segmentation"] = [ring.ravel().tolist()]
    Path("picked/annotations.json").write_text(corrected := json.dumps(coco))
    assert sum(sample.has_truth for sample in open_dataset(Path("picked"))) == 4
    assert cli(*picking).status == 2 and Path("picked/annotations.json").read_text() == corrected

    write_phantoms(Path("kept"), 8, seed=100, size_wh=(160, 120))
    assert cli("evaluate", "kept", "--json", "before.json").status == 0
    assert (ran := cli("adapt", "picked", "--out", "adapted", "--steps", 2)).status == 0, ran.err
    ran = cli("evaluate", "kept", "--engine", "adapted", "--baseline", "before.json", "--json", "after.json")
    before, after = (json.loads(Path(name).read_text()) for name in ("before.json", "after.json"))
    tests = after["baseline"]["paired_tests"]
    assert before["results"][0]["model_sha256"] != after["results"][0]["model_sha256"]
    assert tests[0]["gain"]["mean"] == pytest.approx(after["results"][0]["dice"]["mean"] - tests[0]["before"])
    assert tests[0]["gain"]["cases"] == 8 and ran.status == 3 * any(test["dropped"] for test in tests)
