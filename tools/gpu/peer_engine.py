"""Exports Ultralytics' own TensorRT FP16 engine. Runs in the peer's environment, from the checkout's root.

python -m tools.gpu.peer_engine WORK SIZE
"""

import sys
from pathlib import Path

from tools.bench.peer_prepare import YOLO, untrained

if __name__ == "__main__":
    work, size = Path(sys.argv[1]), int(sys.argv[2])
    engine = YOLO(untrained(work, "seg")).export(format="engine", quantize=16, imgsz=size, device=0)
    Path(engine).replace(work / f"peer-{size}.engine")
