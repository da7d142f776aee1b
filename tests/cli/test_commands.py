import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from edgecervix.core.files import write_file
from edgecervix.core.schema import read_settings
from edgecervix.data.phantom import phantom, write_phantoms
from edgecervix.doctor import cameras
from edgecervix.engines.gate.settings import GateSettings
from edgecervix.engines.rewrite.calibration import Calibration
from edgecervix.imaging.images import encode_jpeg, read_image
from edgecervix.imaging.overlap import dice

IMAGE, MASK = phantom(0, (320, 240))
RECIPE = Path(__file__).parents[2] / "calibration/recipe.toml"


def results(folder="out"):
    with Path(folder, "results.csv").open(newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def test_help_imports_no_runtime_and_no_numpy():
    code = "import sys, edgecervix.cli.main;"
    code += "print({'numpy', 'cv2', 'onnx', 'onnxruntime', 'openvino', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_segment_names_masks_finishes_past_bad_files_and_keeps_names_as_text(cli):
    for name in ("a/b.jpg", "a/c.jpg", "a/c.jpeg", "=1+1.jpg"):
        write_file(Path("in", name), encode_jpeg(IMAGE))
    write_file(Path("in/cut.jpg"), encode_jpeg(IMAGE)[:3000])
    write_file(Path("in/dark.jpg"), encode_jpeg(IMAGE * 0))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(IMAGE)[..., ::-1]).save("in/turned.jpg", exif=exif)
    ran = cli("segment", "in", "--out", "out")
    assert ran.status == 2 and "cut.jpg" in ran.err
    for name in ("a/b.png", "a/c.jpg.png", "a/c.jpeg.png", "=1+1.png", "turned.png"):
        assert dice(read_image(Path("out", name))[..., 0] == 255, MASK) > 0.96
    rows = results()
    assert (rows["dark.jpg"]["found"], rows["a/b.jpg"]["found"], rows["cut.jpg"]["found"]) == ("false", "true", "")
    assert "'=1+1.jpg" in rows and not Path("out/cut.png").exists()


def test_segment_keeps_equal_names_from_different_folders_apart(cli):
    for folder in "xy":
        write_file(Path(folder, "a.jpg"), encode_jpeg(IMAGE))
    assert cli("segment", "x", "y", "--out", "out").status == 0
    assert [row["mask"] for row in results().values()] == ["x/a.png", "y/a.png"]


def test_segment_overwrites_only_its_own_results(cli):
    write_phantoms(Path("set"), 2)
    truth = Path("set/masks/phantom0000.png").read_bytes()
    for out in ("set/masks", "set/images"):
        assert cli("segment", "set/images", "--out", out).status == 2
    assert Path("set/masks/phantom0000.png").read_bytes() == truth
    for _ in range(2):
        assert cli("segment", "set", "--out", "set/out").status == 0
    assert len(results("set/out")) == 2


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


def test_build_engine_ends_with_a_command_that_runs(cli):
    ran = cli("build-engine")
    *_, command = ran.out.splitlines()
    assert (
        ran.status == 0
        and ran.out.count("passed") >= 4
        and command.startswith("edgecervix stream --engine trt_engines/starter-")
    )
    assert cli(*command.split()[1:-2], "--demo", "--display", "none", "--frames", 1).status == 0


def test_the_starter_is_never_taken_silently_beside_another_model(cli):
    released = Path(__file__).parents[1] / "released/model-v1"
    assert cli("build-engine", released, "--precision", "fp32").status == 0
    assert "This uses the starter model" in cli("profile", "--frames", 2, "--size", "64x64").out


def test_fp16_is_refused_on_a_cpu_that_would_not_compute_in_it(cli, monkeypatch):
    monkeypatch.setattr("edgecervix.backends.onnxruntime.cpu_features", lambda: ["avx2"])
    ran = cli("build-engine", "--backend", "onnxruntime", "--precision", "fp16")
    assert ran.status == 2 and "does not compute in FP16" in ran.err and not Path("trt_engines").exists()


def test_the_shipped_recipe_holds_the_defaults_and_calibrates(cli, phantoms):
    assert read_settings(GateSettings, RECIPE) == GateSettings(calibration=Calibration())
    assert (
        cli(
            "build-engine", "--recipe", RECIPE, "--data", phantoms, "--backend", "openvino", "--precision", "int8"
        ).status
        == 0
    )


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ("[gate]\nmin_mean_agreement = 0.5", 2, "0.985"),
        ("[Gate]\nmin_agrement = 0.99", 2, "did you mean 'min_agreement'"),
        ("[gate]\nmin_mean_agreement = 1.0", 3, "inherited gate failed"),
    ],
)
def test_a_recipe_can_only_tighten_the_gate(cli, text, status, message):
    Path("recipe.toml").write_text(text)
    ran = cli("build-engine", "--recipe", "recipe.toml", "--precision", "int8")
    assert ran.status == status and message in ran.err


def test_check_data_finds_what_was_planted_and_its_list_cures_it(cli):
    write_phantoms(Path("train"), 8), write_phantoms(Path("test"), 3, seed=7)
    first, second = read_image(Path("train/images/phantom0000.jpg")), read_image(Path("train/images/phantom0001.jpg"))
    write_file(Path("train/images/copy.jpg"), encode_jpeg(cv2.resize(first, (200, 150)) // 5 * 4, 60))
    write_file(Path("train/images/phantom0001.jpg"), encode_jpeg(cv2.GaussianBlur(second, (0, 0), 5)))
    write_file(Path("train/images/green.jpg"), encode_jpeg(phantom(30, (320, 240))[0] // np.array([1, 1, 4], np.uint8)))
    Path("train/images/phantom0002.jpg").write_bytes(b"")
    shutil.copy("train/masks/phantom0003.png", "train/masks/orphan.png")

    ran = cli("check-data", "train", "test", "--write-exclude", "lists/out.csv", "--sheet", "sheet.jpg")
    with Path("lists/out.csv").open() as file:
        listed = {(Path(row["file"]).name, row["reason"]) for row in csv.DictReader(file)}
    assert ran.status == 2 and read_image(Path("sheet.jpg")).shape[1] > 1000
    assert listed >= {
        ("phantom0000.jpg", "near-duplicates"),
        ("phantom0001.jpg", "blurred"),
        ("green.jpg", "green-filtered"),
        ("phantom0002.jpg", "bad files"),
        ("orphan.png", "bad files"),
        ("phantom0007.jpg", "cases on both sides"),
        ("phantom0007.jpg", "near-duplicates across datasets"),
    }
    assert not {"phantom0004.jpg", "phantom0008.jpg"} & {name for name, _ in listed}
    assert cli("check-data", "train", "test", "--exclude", "lists/out.csv").status == 0
    assert cli("evaluate", "train", "--exclude", "lists/out.csv").status == 0


def test_doctor_lists_cameras_by_their_stable_path(cli, tmp_path):
    for number in (0, 1):
        (
            write_file(tmp_path / f"sys/video{number}/index", f"{number}\n"),
            write_file(tmp_path / f"sys/video{number}/name", "Scope\n"),
        )
    write_file(tmp_path / "dev/video0", "")
    (tmp_path / "dev/v4l/by-id").mkdir(parents=True)
    (tmp_path / "dev/v4l/by-id/usb-Scope").symlink_to("../../video0")
    assert cameras(tmp_path / "dev", tmp_path / "sys") == [f"{tmp_path}/dev/v4l/by-id/usb-Scope (Scope)"]
    ran = cli("doctor")
    assert ran.status == 0 and all(word in ran.out for word in ("GPU", "CPU features", "ONNX Runtime", "camera"))
