import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from edgecervix.core.files import write_file
from edgecervix.data.phantom import phantom, write_phantoms
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.imaging.images import encode_jpeg, read_image
from edgecervix.imaging.overlap import box_of, dice
from tests.support.results import calibrate, results, rows, stand_in_dice
from tests.support.videos import write_video
from tools.studies.crops import spoiled_clip

IMAGE, MASK = phantom(0, (320, 240))
RELEASED = Path(__file__).parents[1] / "released"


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


def test_crops_are_what_the_table_says_and_hold_the_whole_cervix(cli, segmenter):
    large, truth = phantom(3, (1200, 1600))
    exif = Image.Exif()
    exif[0x0112] = 6
    Path("in/crops").mkdir(parents=True)
    Image.fromarray(np.rot90(large)[..., ::-1]).save("in/a.jpg", exif=exif, quality=95)
    write_file(Path("in/crops/a.jpg"), encode_jpeg(IMAGE * 0))
    assert cli("segment", "in", "--out", "out", "--crops", 400, "--margin", 0.05).status == 0
    row, none = results()["a.jpg"], results()["crops/a.jpg"]
    x0, y0, x1, y1 = square = [int(row[f"crop_{edge}"]) for edge in ("x0", "y0", "x1", "y1")]
    expected = cv2.resize(large[y0:y1, x0:x1], (400, 400), interpolation=cv2.INTER_AREA)
    assert x1 - x0 == y1 - y0 and cv2.absdiff(read_image(Path("out", row["crop"])), expected).mean() < 3
    assert min(np.subtract(box_of(truth), square) * [1, 1, -1, -1]) >= 0
    assert none["crop"] == "" and not read_image(Path("out", none["mask"])).any()

    look = segmenter(large).quality(large)
    figures = [float(row[column]) for column in ("quality", "sharpness", "glare", "brightness")]
    assert figures == pytest.approx([look.score, look.sharpness, look.glare, look.brightness], abs=0.05)
    assert (none["quality"], none["hints"]) == ("0.0", "too_dark no_cervix")


def test_expected_dice_is_a_column(cli, monkeypatch):
    calibrate(monkeypatch)
    write_phantoms(Path("set"), 1)
    assert cli("segment", "set", "--out", "out").status == 0
    assert float(rows()[0]["expected_dice"]) == pytest.approx(
        stand_in_dice(read_image(Path("set", rows()[0]["file"]))), abs=1e-3
    )


def test_expected_dice_is_empty_for_a_model_without_a_calibration(cli):
    write_phantoms(Path("set"), 1)
    assert cli("segment", "set", "--out", "out", "--engine", RELEASED / "model-v1").status == 0
    assert rows()[0]["expected_dice"] == ""


def test_masks_never_pass_for_truth(cli):
    write_phantoms(Path("set"), 2)
    assert cli("segment", "set/images", "--out", "out").status == 0
    for mask in Path("out").glob("*.png"):
        shutil.copy(mask, "set/masks")
    assert [sample.has_truth for sample in open_dataset(Path("set"))] == [False, False]


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--margin", 0.1], "--crops"), (["--crops", 64, "--margin", 15], "0.1"), (["--best", 0], "--best")],
)
def test_options_that_make_no_sense_are_refused_before_anything_is_written(cli, options, cause):
    write_phantoms(Path("set"), 1)
    ran = cli("segment", "set", "--out", "out", *options)
    assert ran.status == 2 and cause in ran.err and not Path("out").exists()


def test_a_named_video_gives_every_frame_and_one_in_a_folder_needs_best(cli):
    Path("in").mkdir()
    write_video("in/clip.mkv", [IMAGE, IMAGE * 0, IMAGE])
    assert "--best" in cli("segment", "in", "--out", "out").err
    write_file(Path("in/clip.jpg"), encode_jpeg(IMAGE))
    assert "--best" in cli("segment", "in", "--out", "out").out and list(results()) == ["clip.jpg"]
    assert cli("segment", "in/clip.mkv", "--out", "out").status == 0
    frames = rows()[1:]
    assert [(row["frame"], row["seconds"], row["found"]) for row in frames] == [
        ("0", "0.0", "true"),
        ("1", "0.1", "false"),
        ("2", "0.2", "true"),
    ]
    assert dice(read_image(Path("out", frames[2]["mask"]))[..., 0] == 255, MASK) > 0.95


def test_best_keeps_unspoiled_frames_well_apart_and_a_smaller_best_takes_their_place(cli):
    Path("in").mkdir()
    clean = spoiled_clip(Path("in/clip.mp4"), IMAGE, MASK, 0, (320, 240))
    write_video("in/black.mkv", [IMAGE * 0] * 2)
    assert cli("segment", "in", "--out", "out", "--best", 3, "--crops", 64).status == 0
    black, *best = rows()
    assert (black["found"], black["mask"]) == ("false", "") and len(best) == 3
    assert {int(row["frame"]) for row in best} <= clean and min(np.diff([float(row["seconds"]) for row in best])) >= 1
    assert [float(row["seconds"]) for row in best] == [int(row["frame"]) / 10 for row in best]
    assert [read_image(Path("out", best[0][column])).shape[0] for column in ("picture", "crop")] == [240, 64]
    assert cli("segment", "in", "--out", "out", "--best", 1, "--crops", 64).status == 0
    assert len(rows()) == 2 and len(list(Path("out").rglob("*.png"))) == 3


def test_a_video_that_is_cut_off_gives_what_it_has_and_fails(cli):
    write_video("cut.avi", [IMAGE] * 10, "mjpeg", "yuvj420p")
    Path("cut.avi").write_bytes((whole := Path("cut.avi").read_bytes())[: len(whole) // 2])
    Path("text.mp4").write_text("no video")
    ran = cli("segment", "cut.avi", "text.mp4", "--out", "out")
    assert ran.status == 2 and "cut.avi" in ran.err and "text.mp4" in ran.err
    assert rows()[0]["found"] == "true" and rows()[-2]["error"] and rows()[-1]["error"]


def test_a_whole_exam_gives_its_captures_and_its_recording_under_one_case(cli):
    shutil.copytree(RELEASED / "captures-v1", "captures")
    write_video("captures/E0001/recording-1.mkv", [IMAGE] * 2, "mjpeg", "yuvj420p")
    assert cli("segment", "captures/E0001", "--out", "out", "--best", 1, "--format", "coco").status == 0
    assert [row["file"] for row in rows()] == ["images/E0001-001.jpg", "recording-1.mkv"]
    first, second = open_dataset(Path("out"))
    assert first.case == second.case and first.case.startswith("e0001")


@pytest.mark.parametrize("label_format", ["coco", "labelme"])
def test_polygons_come_back_as_the_models_with_their_cases(cli, label_format):
    write_phantoms(Path("set"), 3)
    for paths in (["set/images/phantom0000.jpg"], ["set/images"]):
        assert cli("segment", *paths, "--out", "out", "--format", label_format, "--crops", 32).status == 0
    back = open_dataset(Path("out")).samples
    assert [(sample.case, sample.model_labelled) for sample in back] == [(f"phantom-{n}", True) for n in range(3)]
    assert dice(back[0].mask(), MASK) > 0.95
    assert "only one" in cli("segment", "set", "--out", "out").err
