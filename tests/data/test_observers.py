import cv2
import numpy as np

from edgecervix.data.readers.layouts import open_dataset


def test_several_observers_masks_give_their_union(tmp_path):
    left, top = np.zeros((2, 40, 40), np.uint8)
    left[:, :20] = top[:10] = 255
    files = {
        "images/a.png": left,
        "images/b.png": left,
        "masks/observer_1/a.png": left,
        "masks/Observer2/a.png": top,
        "masks/Observer2/b.png": top,
    }
    for name, pixels in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(tmp_path / name), pixels)
    dataset = open_dataset(tmp_path)
    assert not dataset.problems and [sample.mask().sum() for sample in dataset] == [800 + 200, 400]


def test_a_folder_that_the_images_have_too_is_no_observer(tmp_path):
    for folder, rows in ((".", 10), ("reader_1", 30)):
        mask = np.zeros((40, 40), np.uint8)
        mask[:rows] = 255
        for kind in ("images", "masks"):
            (tmp_path / kind / folder).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(tmp_path / kind / folder / "a.png"), mask)
    areas = {sample.name: sample.mask().sum() for sample in open_dataset(tmp_path)}
    assert areas == {"images/a.png": 400, "images/reader_1/a.png": 1200}
