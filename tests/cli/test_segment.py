import csv
from pathlib import Path

import numpy as np
from PIL import Image

from edgecervix.core.files import write_file
from edgecervix.data.phantom import phantom, write_phantoms
from edgecervix.imaging.images import encode_jpeg, read_image
from edgecervix.imaging.overlap import dice

IMAGE, MASK = phantom(0, (320, 240))


def results(folder="out"):
    with Path(folder, "results.csv").open(newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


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
