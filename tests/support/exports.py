"""Exams written straight to disk, and the outside programs that judge what is exported."""

import os
import shutil
import subprocess
from datetime import datetime, timedelta
from pathlib import Path
from uuid import uuid4

import pytest

from edgecervix.core.files import sha256, write_file
from edgecervix.data.phantom import phantom
from edgecervix.formats.captures import EXAM_FILE, CaptureRecord, ExamRecord, mask_path, record_path
from edgecervix.formats.provenance import mask_digest
from edgecervix.imaging.images import encode_jpeg
from edgecervix.imaging.png import encode_mask

_RELEASED = Path(__file__).parent.parent / "released"
RELEASED_EXAM, RELEASED_MODEL = _RELEASED / "captures-v1" / "E0001", _RELEASED / "model-v1"
_STARTED = datetime.fromisoformat("2026-03-04T09:30:00+03:00")


def write_exam(folder, captures=({},), size_wh=(161, 121)):
    """Each capture is a dict of what differs: `picture`, as (suffix, bytes), `mask`, or a field of its record."""
    folder = Path(folder)
    exam = ExamRecord(code="E0001", started=_STARTED.isoformat(), uid=uuid4(), device_id="device-1")
    write_file(folder / EXAM_FILE, exam.to_json(), durable=False)
    for number, given in enumerate(map(dict, captures), 1):
        pixels, mask = phantom(number % 4, size_wh)
        (suffix, data), mask = given.pop("picture", (".jpg", encode_jpeg(pixels))), given.pop("mask", mask)
        fields = {
            "exam": exam.code,
            "number": number,
            "time": (_STARTED + timedelta(seconds=20 * number)).isoformat(),
            "seconds_into_exam": 20 * number,
            "seconds_since_acid": None,
            "source": "camera",
            "size_wh": size_wh,
            "image_sha256": sha256(data),
            "found": None if mask is None else bool(mask.any()),
            "confidence": 0.9,
            "hints": [],
            "model": "clinic",
            "model_sha256": "ab" * 32,
            "model_terms": "research and evaluation only",
            "backend": "onnxruntime",
            "precision": "fp32",
            "mask_digest": None if mask is None else mask_digest(mask),
        }
        image = folder / "images" / f"E0001-{number:03d}{suffix}"
        write_file(image, data, durable=False)
        if mask is not None:
            write_file(mask_path(image), encode_mask(mask), durable=False)
        write_file(record_path(image), CaptureRecord(**fields | given).to_json(), durable=False)
    return folder


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def lacking(what):
    """CI installs everything, so there a missing tool is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}; see .ci/run")


def program(name):
    # pynetdicom puts a storescp of its own into the virtual environment.
    return shutil.which(name, path=f"{os.defpath}:/usr/local/bin") or lacking(name)


def run(name, *arguments):
    done = subprocess.run([program(name), *map(str, arguments)], capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr
