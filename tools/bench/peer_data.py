"""Writes the starter's masked training images in YOLO's layout, for the peer to train on."""

from pathlib import Path

import cv2
import numpy as np

from edgecervix.core.files import write_file, write_json
from edgecervix.data.dataset import pooled
from edgecervix.imaging.images import size_of
from tools.starter.parts import parts


def write_peer_data(data: Path, work: Path) -> None:
    sets = parts(data)
    for split, datasets in (("train", sets.train), ("val", sets.val)):
        for sample in pooled(datasets[name] for name in ("iarc", "jhpiego")):
            mask = sample.mask()
            rings = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
            polygon = (max(rings, key=cv2.contourArea).reshape(-1, 2) + 0.5) / size_of(mask)
            write_file(work / "images" / split / sample.image.name, sample.image.read_bytes(), durable=False)
            line = " ".join(["0", *(f"{value:.5f}" for value in polygon.ravel())])
            write_file(work / "labels" / split / f"{sample.image.stem}.txt", line, durable=False)
    # JSON is YAML.
    write_json(
        work / "data.yaml",
        {"path": str(work.resolve()), "train": "images/train", "val": "images/val", "names": ["cervix"]},
    )
