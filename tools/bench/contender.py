"""One contender in a process of its own. It runs in either environment, so it imports its toolkit only when asked.

    python contender.py ours|network|peer|semantic|decoder ENGINE SIZE FRAMES.npy|JPEGS

It answers one line of JSON to each line on stdin: a number of seconds to time for, or a list of images to outline.
With a folder of JPEGs, decoding is timed too. A decoder's ENGINE is its library, and it only decodes, at an eighth.
"""

import io
import json
import os
import sys
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from time import perf_counter
from typing import Any

import cv2
import numpy as np

os.environ |= {"YOLO_OFFLINE": "1", "YOLO_VERBOSE": "false", "CI": "true"}  # CI switches the peer's telemetry off


def decoder(library: str) -> Callable[[bytes], object]:
    if library == "simplejpeg":
        import simplejpeg

        return lambda jpeg: simplejpeg.decode_jpeg(
            jpeg, "BGR", fastdct=True, fastupsample=True, min_height=1, min_factor=8
        )
    if library == "OpenCV":
        return lambda jpeg: cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_REDUCED_COLOR_8)
    from PIL import Image

    def drafted(jpeg: bytes) -> object:
        (image := Image.open(io.BytesIO(jpeg))).draft("RGB", (image.width // 8, image.height // 8))
        return image.load()

    return drafted


def load(kind: str, engine: str, size: int) -> Callable[[Any], object]:
    if kind == "decoder":
        return decoder(engine)

    if kind == "peer":
        from ultralytics import YOLO

        model = YOLO(engine, task="segment")

        def outline(frame: np.ndarray | bytes) -> np.ndarray:
            if isinstance(frame, bytes):
                frame = cv2.imdecode(np.frombuffer(frame, np.uint8), cv2.IMREAD_COLOR)
            masks = model(frame, imgsz=size, max_det=1, verbose=False)[0].masks
            return masks.xy[0] if masks is not None and len(masks) else np.empty((0, 2))

        return outline

    if kind == "semantic":
        from ultralytics import YOLO

        semantic = YOLO(engine, task="semantic")

        def traced(frame: np.ndarray) -> object:
            classes = np.asarray(semantic(frame, imgsz=size, verbose=False)[0].semantic_mask.data, np.uint8)
            return cv2.findContours(classes, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]

        return traced

    from edgecervix import Segmenter

    segmenter = Segmenter.load(engine)
    if kind == "network":
        return lambda _: segmenter.outliner.runner.infer()
    return lambda frame: segmenter(segmenter.decode(frame) if isinstance(frame, bytes) else frame).outline


def main() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    outline, inputs = load(sys.argv[1], sys.argv[2], int(sys.argv[3])), Path(sys.argv[4])
    frames = cycle(map(Path.read_bytes, sorted(inputs.iterdir())) if inputs.is_dir() else np.load(inputs))
    for line in sys.stdin:
        if isinstance(asked := json.loads(line), list):
            answer = [np.asarray(outline(cv2.imread(path))).tolist() for path in asked]
        else:
            answer, end = [], perf_counter() + asked
            while (started := perf_counter()) < end:
                outline(next(frames))
                answer.append((perf_counter() - started) * 1e3)
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
