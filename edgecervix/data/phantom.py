"""A seeded synthetic cervix behind a speculum, with its true mask."""

from pathlib import Path

import cv2
import numpy as np

from edgecervix.core.files import write_file
from edgecervix.core.types import Array, Image, Mask, Size
from edgecervix.data.synthetic.painting import clouds, paint, ramp, to_image
from edgecervix.imaging.images import encode_jpeg
from edgecervix.imaging.png import encode_mask

_MAX_DRAWN_SIDE = 800


def phantom(seed: int, size_wh: Size = (640, 480)) -> tuple[Image, Mask]:
    rng = np.random.default_rng([7, seed])
    scale = min(1.0, _MAX_DRAWN_SIDE / max(size_wh))
    width, height = drawn = round(size_wh[0] * scale), round(size_wh[1] * scale)

    # Coordinates in which the cervix is about the unit disc.
    radius = min(drawn) * rng.uniform(0.27, 0.41)
    x0, y0 = width * rng.uniform(0.41, 0.59), height * rng.uniform(0.44, 0.56)
    rows, columns = np.indices((height, width), np.float32)
    tilt = float(rng.uniform(-0.25, 0.25))
    cos, sin = float(np.cos(tilt)) / radius, float(np.sin(tilt)) / radius
    x = ((columns - x0) * cos + (rows - y0) * sin) / rng.uniform(0.92, 1.15)
    y = (rows - y0) * cos - (columns - x0) * sin
    angle = np.arctan2(y, x)
    lobes = sum(rng.uniform(0, 0.07 / k) * np.cos(k * angle + rng.uniform(0, 6.3)) for k in (2, 3, 4, 5))
    distance = np.hypot(x, y) / (1 + lobes)

    tissue = np.array([rng.uniform(125, 170), rng.uniform(120, 150), rng.uniform(215, 240)], np.float32)
    canvas = _walls(rng, drawn, x, y, distance, tissue)
    paint(canvas, _cervix(rng, drawn, x, y, distance, tissue), ramp(1 - distance, 0.035))
    _speculum(rng, canvas, drawn, x, y, distance)
    _glare(rng, canvas, drawn, x, y, distance)
    canvas *= (rng.uniform(0.95, 1.08) / (1 + 0.06 * (x * x + y * y)))[..., None]
    canvas = cv2.GaussianBlur(canvas, (0, 0), 0.7) + 1.8 * rng.standard_normal(canvas.shape, np.float32)
    return cv2.resize(to_image(canvas), size_wh), cv2.resize(distance, size_wh) < 1


def write_phantoms(folder: Path, count: int, seed: int = 0, size_wh: Size = (320, 240)) -> Path:
    """Write a dataset of phantoms, marked as synthetic."""
    rows = ["file,case,source"]
    for number in range(seed, seed + count):
        image, mask = phantom(number, size_wh)
        write_file(folder / f"images/phantom{number:04d}.jpg", encode_jpeg(image, 92), durable=False)
        write_file(folder / f"masks/phantom{number:04d}.png", encode_mask(mask), durable=False)
        rows.append(f"images/phantom{number:04d}.jpg,phantom-{number},synthetic")
    write_file(folder / "metadata.csv", "\n".join(rows) + "\n")
    return folder


def _walls(rng: np.random.Generator, size_wh: Size, x: Array, y: Array, distance: Array, tissue: Array) -> Array:
    folds = np.sin(rng.uniform(14, 22) * np.hypot(x, 0.7 * y) + 1.3 * clouds(rng, size_wh, 8))
    fornix = 0.3 + 0.55 * ramp(distance - 1.1, 0.55)
    shade = fornix * (1 + 0.09 * folds + 0.05 * clouds(rng, size_wh, 30)) * (1 - 0.45 * ramp(np.abs(y) - 0.95, 0.6))
    return shade[..., None] * tissue * np.array([0.8, 0.8, 1], np.float32)


def _cervix(rng: np.random.Generator, size_wh: Size, x: Array, y: Array, distance: Array, tissue: Array) -> Array:
    canvas = np.tile(tissue, (*x.shape, 1))
    blush = 0.05 * clouds(rng, size_wh, 9) + 0.03 * clouds(rng, size_wh, 40) + 0.02 * clouds(rng, size_wh, 130)
    canvas[..., :2] *= 1 + blush[..., None]
    vessels = ramp(0.04 - np.abs(clouds(rng, size_wh, 34)), 0.14) * ramp(clouds(rng, size_wh, 7) - 0.4, 1.5)
    paint(canvas, (75, 65, 185), 0.25 * vessels)

    os_x, os_y = x - rng.uniform(-0.12, 0.12), y - rng.uniform(-0.1, 0.18)
    from_os = np.hypot(os_x, 1.3 * os_y) + 0.03 * clouds(rng, size_wh, 22) + 0.012 * clouds(rng, size_wh, 70)
    zone = rng.uniform(0.2, 0.48)
    acetowhite = ramp(zone + 0.2 - from_os, 0.15) * ramp(clouds(rng, size_wh, 8), 1.0)
    paint(canvas, (215, 205, 238), rng.uniform(0, 0.7) * acetowhite)
    villi = 0.72 + 0.14 * clouds(rng, size_wh, 110)
    paint(canvas, (68, 58, 205), ramp(zone - from_os, 0.12) * villi.clip(0, 1))
    slit = np.hypot(os_x / rng.uniform(0.08, 0.25), (os_y + 0.7 * os_x**2 + 0.008 * clouds(rng, size_wh, 40)) / 0.04)
    canvas *= (1 - 0.25 * np.exp(-slit / 2.5))[..., None]
    paint(canvas, (28, 18, 80), ramp(1 - slit, 0.9))

    dome = np.sqrt(np.clip(1.04 - distance**2, 0, 1))
    return canvas * (0.6 + 0.45 * dome - 0.06 * y)[..., None]


def _speculum(rng: np.random.Generator, canvas: Array, size_wh: Size, x: Array, y: Array, distance: Array) -> None:
    ring = np.hypot(x / rng.uniform(1.5, 1.8), y / rng.uniform(1.2, 1.35))
    skin = np.array([105, 130, 185], np.float32) * rng.uniform(0.35, 1.0)
    paint(canvas, skin * (1 + 0.06 * clouds(rng, size_wh, 24))[..., None], ramp(ring - 1.16, 0.05))
    sheen = np.exp(-(((ring - 1.07) / 0.025) ** 2)) * (0.8 + 0.4 * clouds(rng, size_wh, 6))
    steel = 95 + 45 * np.cos(38 * ring + 0.8 * clouds(rng, size_wh, 5)) + 170 * sheen
    blades = ramp(0.09 - np.abs(ring - 1.08), 0.02) * ramp(distance - 1.03, 0.03)
    paint(canvas, steel[..., None] * np.array([0.97, 0.97, 1.08], np.float32), blades)


def _glare(rng: np.random.Generator, canvas: Array, size_wh: Size, x: Array, y: Array, distance: Array) -> None:
    facing = np.exp(-(((np.hypot(x, y + 0.05) - rng.uniform(0.35, 0.6)) / 0.16) ** 2))
    wet = facing * ramp(clouds(rng, size_wh, 7) - 0.3, 1.2) + 0.25 * ramp(distance - 1.2, 0.1)
    sparkle = 0.6 * clouds(rng, size_wh, 60) + 0.6 * clouds(rng, size_wh, 150)
    paint(canvas, (255, 255, 255), 0.12 * wet + 0.88 * ramp(sparkle + 2.6 * wet - 3.3, 0.5))
