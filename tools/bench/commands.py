"""Wall time and peak memory of each command, and of the rest of the Python interface."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import cycle
from pathlib import Path
from time import perf_counter

import av
import cv2
import numpy as np

from edgecervix import Segmenter
from edgecervix.core.files import write_file
from edgecervix.data.dataset import Sample
from edgecervix.data.readers.layouts import open_dataset
from edgecervix.data.synthetic.clips import Clip
from edgecervix.evaluation.latency import median_ms
from edgecervix.imaging.images import decode_jpeg, encode_jpeg, read_image
from edgecervix.imaging.overlap import dice
from tools.bench.outline import camera_frames, camera_jpeg
from tools.markdown import print_table

_CLI = sys.executable, "-m", "edgecervix"
# Run by a fresh interpreter, since a child's peak memory starts from its parent's.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode
print(status, time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


@dataclass(frozen=True)
class Commands:
    help_seconds: float
    segment_ratio: float
    video_share: float
    grainy_video_share: float
    save_ratio: float
    mjpeg_mb: float
    jpeg_agreement: float


def _timed(*line: object) -> tuple[float, float]:
    figures = subprocess.check_output([sys.executable, "-c", _MEASURE, *map(str, line)])
    status, seconds, megabytes = map(float, figures.split())
    if status:
        raise SystemExit(f"{line} ended with status {status:.0f}")
    return seconds, megabytes


def _copies(folder: str, images: list[bytes], count: int) -> str:
    for number in range(count):
        write_file(Path(folder, f"{number}.jpg"), images[number % len(images)], durable=False)
    return folder


def _repeated(folder: str, dataset: Path, times: int) -> str:
    for path in (*dataset.glob("images/*"), *dataset.glob("masks/*")):
        for number in range(times):
            write_file(Path(folder, path.parent.name, f"{number}-{path.name}"), path.read_bytes(), durable=False)
    return folder


def _video(path: str, clip: Clip, frames: int = 300, **options: str) -> str:
    with av.open(path, "w") as container:
        options |= {"preset": "veryfast"}
        stream = container.add_stream("libx264", rate=30, width=1920, height=1080, options=options)
        for number in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(clip.frame(number), "bgr24")))
        container.mux(stream.encode(None))
    return path


def _mjpeg_video(path: str, jpegs: list[bytes], frames: int = 300) -> str:
    with av.open(path, "w") as container:
        stream = container.add_stream("mjpeg", rate=30, width=1920, height=1080, pix_fmt="yuvj422p")
        for number in range(frames):
            packet = av.Packet(jpegs[number % len(jpegs)])
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1, 30), number, number
            container.mux(packet)
    return path


def _video_share(path: str) -> float:
    """The rate of `stream` over that of decoding alone. The two take turns, and each is timed from its first frame."""
    rates = []
    for _ in range(7):
        with av.open(path) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            times = [perf_counter() for _ in container.decode()]
            decoding = (len(times) - 1) / (times[-1] - times[0])
            megabits = container.bit_rate / 1e6
        _timed(*_CLI, "stream", "--video", path, "--display", "none", "--profile", "p.json")
        rates.append((json.loads(Path("p.json").read_text())["fps"], decoding))
    ours, alone = np.median(rates, 0)
    print(f"A video of {megabits:.1f} Mbit/s ran at {ours:.0f} fps; decoding alone at {alone:.0f}.\n")
    return float(ours / alone)


def _interface(segmenter: Segmenter, clip: Clip) -> None:
    frames = [clip.frame(number) for number in range(16)]
    turns = iter([*frames, *frames[::-1]] * 10_000)
    large = cycle([cv2.resize(frame, (6072, 3415)) for frame in frames[:4]])
    jpeg, result = encode_jpeg(frames[0]), segmenter(frames[0])
    calls = {
        "`segmenter.track(frame)`": lambda: segmenter.track(next(turns)),
        "`segmenter(segmenter.decode(jpeg))`": lambda: segmenter(segmenter.decode(jpeg)),
        "`segmenter.decode(jpeg)` alone": lambda: segmenter.decode(jpeg),
        "`result.mask`": lambda: result.resized(result.size_wh).mask,
        "`result.draw(frame)`": lambda: result.draw(frames[0]),
        "`segmenter(frame)` on ten times the pixels": lambda: segmenter(next(large)),
    }
    times = [median_ms(call, 0.5) for call in calls.values()]
    print_table(["At 1080p", "ms"], [(name, f"{ms:.2f}") for name, ms in zip(calls, times, strict=True)])


def _jpeg_agreement(segmenter: Segmenter, samples: Sequence[Sample]) -> float:
    jpegs = (encode_jpeg(cv2.resize(read_image(sample.image), (1920, 1080))) for sample in samples)
    pairs = ((segmenter(segmenter.decode(jpeg)), segmenter(decode_jpeg(jpeg).pixels)) for jpeg in jpegs)
    return float(np.mean([dice(reduced.mask, full.mask) for reduced, full in pairs]))


def time_commands(data: Path, peer_python: Path, peer: Path) -> Commands:
    iarc = data.resolve() / "iarc/train"
    samples = open_dataset(iarc).samples
    images = [read_image(sample.image) for sample in samples[:5]]
    grain = np.random.default_rng(0).integers(0, 8, (3000, 4000, 3), np.uint8)
    photos = [encode_jpeg(cv2.add(cv2.resize(image, (4000, 3000)), grain), 90) for image in images]
    small = [sample.image.read_bytes() for sample in samples]
    clip, with_grain = (Clip(images[0], samples[0].mask(), (1920, 1080), noise=noise) for noise in (0, 3))
    with tempfile.TemporaryDirectory() as folder, Segmenter.load() as segmenter:
        before = Path.cwd()
        os.chdir(folder)
        clean, grainy = _video("clean.mp4", clip), _video("grainy.mp4", with_grain, b="8M")
        video, mjpeg = (
            ["stream", "--display", "none", "--video"],
            _mjpeg_video("camera.avi", list(map(camera_jpeg, camera_frames(samples[:4])))),
        )
        many = "`segment`, 100 photos of 12 megapixels"
        lines = {
            "`--help`": ["--help"],
            "`build-engine`": ["build-engine"],
            "`build-engine --data`, 116 images": ["build-engine", "--data", iarc],
            "`evaluate`, 116 images": ["evaluate", iarc],
            "`evaluate`, 1,160 images": ["evaluate", _repeated("tenfold", iarc, 10)],
            "`segment`, 10 photos of 12 megapixels": ["segment", _copies("few", photos, 10), "--out", "m1"],
            many: ["segment", _copies("many", photos, 100), "--out", "m2"],
            **{f"`check-data`, {n:,} images": ["check-data", _copies(f"s{n}", small, n)] for n in (1000, 10_000)},
            "`stream --video`, 300 frames of 1080p H.264": [*video, clean],
            "The same with `--save`": [*video, clean, "--save", "out.mp4"],
            "`stream --video`, 300 frames of 1080p MJPEG": [*video, mjpeg],
        }
        rows = {label: _timed(*_CLI, *line) for label, line in lines.items()}
        theirs = _timed(peer_python, Path(__file__).with_name("peer_segment.py"), peer, "many", "m3")
        rows["The peer on the same 100 photos"] = theirs
        saved = _timed(peer_python, Path(__file__).with_name("peer_video.py"), peer, clean, "saved")
        rows["The peer on the H.264 video, with `save=True`"] = saved
        print_table(["Command", "Seconds", "Peak MB"], [(k, f"{s:.2f}", f"{mb:.0f}") for k, (s, mb) in rows.items()])
        shares = _video_share(clean), _video_share(grainy)
        os.chdir(before)
        _interface(segmenter, clip)
        agreement = _jpeg_agreement(segmenter, samples[:30])
    save_ratio, mjpeg_mb = (
        saved[0] / rows["The same with `--save`"][0],
        rows["`stream --video`, 300 frames of 1080p MJPEG"][1],
    )
    return Commands(rows["`--help`"][0], theirs[0] / rows[many][0], *shares, save_ratio, mjpeg_mb, agreement)
