"""The peer's `segment --crops`: its own `save_crop`. Runs in the peer's environment.

python peer_crops.py ENGINE PHOTOS OUT
"""

import sys
from pathlib import Path

import contender  # noqa: F401  (it switches the peer's telemetry off)
from ultralytics import YOLO

if __name__ == "__main__":
    engine, photos, out = sys.argv[1], sys.argv[2], Path(sys.argv[3]).resolve()
    options = {"imgsz": 256, "max_det": 1, "stream": True, "verbose": False, "project": out.parent, "name": out.name}
    # With no threshold, a peer that is untrained saves a crop of each photo too.
    for _ in YOLO(engine, task="segment").predict(photos, save_crop=True, conf=0.0, **options):
        pass
