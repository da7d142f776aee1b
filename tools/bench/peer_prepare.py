"""Trains and exports the peers. Runs in the peer's environment, and imports nothing of edgecervix.

    python peer_prepare.py WORK EPOCHS

WORK/data.yaml names the images. The networks are built from their YAML, without Ultralytics' pretrained weights.
With 0 epochs only the untrained ones are made, which are the faster, and so set every ratio.
"""

import os
import shutil
import sys
from pathlib import Path

os.environ |= {"YOLO_OFFLINE": "1", "CI": "true"}  # CI switches OpenVINO's and NNCF's telemetry off

import torch
from ultralytics import YOLO


def train(work: Path, epochs: int) -> Path:
    run = work / "seg"
    last = run / "weights/last.pt"
    if not (run / "done").exists():
        if last.exists():
            YOLO(last).train(resume=True)
        else:
            YOLO("yolo26n-seg.yaml").train(
                data=work / "data.yaml",
                imgsz=256,
                epochs=epochs,
                batch=8,
                nbs=8,
                mosaic=0.0,
                scale=0.25,
                cache="ram",
                optimizer="AdamW",
                lr0=0.002,
                cos_lr=True,
                device="cpu",
                workers=0,
                amp=False,
                plots=False,
                val=False,
                project=work,
                name="seg",
                exist_ok=True,
            )
        (run / "done").touch()
    return last


def untrained(work: Path, kind: str) -> Path:
    """One class, like the trained one, and random weights."""
    torch.manual_seed(0)
    peer = YOLO(f"yolo26n-{kind}.yaml")
    arguments, task = peer.model.args, peer.model.task
    peer.model = type(peer.model)(f"yolo26n-{kind}.yaml", nc=1, verbose=False)
    peer.model.args, peer.model.task = arguments, task
    peer.save(path := work / f"untrained-{kind}.pt")
    return path


def export(weights: Path, size: int, work: Path, name: str) -> None:
    target = work / f"{name}-{size}_openvino_model"
    if not target.exists():
        shutil.move(YOLO(weights).export(format="openvino", int8=True, imgsz=size, data=work / "data.yaml"), target)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    for side in (256, 640):
        export(untrained(folder, "seg"), side, folder, "untrained")
    if epochs := int(sys.argv[2]):
        for side in (256, 640):
            export(train(folder, epochs), side, folder, "trained")
        export(untrained(folder, "sem"), 256, folder, "semantic")
