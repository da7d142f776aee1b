import csv
import shutil
from pathlib import Path

import cv2
import numpy as np

from edgecervix.core.files import write_file
from edgecervix.data.phantom import phantom, write_phantoms
from edgecervix.imaging.images import encode_jpeg, read_image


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
