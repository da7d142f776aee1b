"""The peer with `save=True` on a video. Runs in the peer's environment.

python peer_video.py ENGINE VIDEO OUT
"""

import os
import sys
from collections import deque
from pathlib import Path

os.environ |= {"YOLO_OFFLINE": "1", "YOLO_VERBOSE": "false", "CI": "true"}  # CI switches the peer's telemetry off

if __name__ == "__main__":
    from ultralytics import YOLO

    engine, video, out = sys.argv[1:]
    peer = YOLO(engine, task="segment")
    deque(peer(video, imgsz=256, max_det=1, save=True, stream=True, project=Path(out).resolve(), verbose=False), 0)
