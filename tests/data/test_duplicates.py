from pathlib import Path

import cv2

from edgecervix.data.dataset import Sample
from edgecervix.data.duplicates import Glance, distinct
from edgecervix.data.phantom import phantom
from edgecervix.data.synthetic.clips import phantom_clip

SIZE_WH = 320, 240


def counted(pictures, cases=None):
    samples = [Sample(Path(str(n)), str(n), case=cases and cases[n]) for n in range(len(pictures))]
    return distinct(samples, [Glance.of(picture) for picture in pictures])


def test_copies_and_frames_are_one_picture_and_ids_join_cases():
    clip, (first, second) = phantom_clip(0, SIZE_WH, motion=3), (phantom(seed, SIZE_WH)[0] for seed in (1, 2))
    frames = [clip.frame(number) for number in range(0, 200, 20)]
    found = counted(
        [first, second, cv2.resize(first, (200, 150)) // 4 * 3, *frames], ["x", "y", None, "y", *[None] * 9]
    )
    assert (found.scene_of, found.pictures, found.cases) == ([0, 1, 0, *[3] * 10], 3, 2)


def test_a_devices_burnt_in_text_does_not_join_patients():
    pictures = [phantom(seed, SIZE_WH)[0] for seed in range(8)]
    for picture in pictures:
        cv2.circle(picture, (160, 120), 190, (0, 0, 0), 80)
        cv2.putText(picture, "COLPO 2024-01-05 x7.5", (10, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 2)
    assert counted(pictures).pictures == 8


def test_nothing_and_slivers():
    assert (counted([]).pictures, counted([phantom(0, SIZE_WH)[0][:2]] * 2).pictures) == (0, 1)
