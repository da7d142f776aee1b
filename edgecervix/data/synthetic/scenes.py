"""Seeded synthetic pictures of what a colposcope sees between patients. None shows a cervix."""

from collections.abc import Callable

import cv2
import numpy as np

from edgecervix.core.types import Array, Image, Size
from edgecervix.data.synthetic.painting import clouds, paint, ramp, to_image
from edgecervix.imaging.images import size_of

Rng = np.random.Generator
_SKINS = [(175, 195, 240), (150, 165, 230), (120, 155, 210), (80, 115, 170), (45, 65, 110), (160, 160, 225)]
_GLOVES = [(220, 160, 90), (200, 120, 140), (215, 230, 235), (165, 205, 225), (150, 190, 90), (190, 160, 235)]
_CLOTHS = [(170, 130, 60), (110, 140, 50), (225, 200, 150), (230, 230, 230), (180, 160, 230), (60, 50, 170)]


def scene(seed: int, size_wh: Size = (320, 240), kind: str | None = None) -> Image:
    rng = np.random.default_rng([13, seed])
    canvas = SCENES[kind or _TURNS[seed % len(_TURNS)]](rng, size_wh)
    canvas = cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.3, 1.5))
    return to_image(canvas + rng.uniform(0, 4) * rng.standard_normal(canvas.shape, np.float32))


def _colour(rng: Rng, palette: list[tuple[int, int, int]]) -> Array:
    return (np.array(palette[rng.integers(len(palette))]) * rng.uniform(0.92, 1.08, 3)).astype(np.float32)


def _lit(rng: Rng, size_wh: Size, colour: Array) -> Array:
    return (1 + rng.uniform(0, 0.15) * clouds(rng, size_wh, 3))[..., None] * colour.astype(np.float32)


def _point(rng: Rng, size_wh: Size, margin: float = 0.0) -> Array:
    return rng.uniform(margin, 1 - margin, 2) * size_wh


def _stroke(canvas: Array, start: Array, end: Array, colour: Array | tuple[float, ...], width: float) -> None:
    cv2.line(canvas, start.astype(int).tolist(), end.astype(int).tolist(), list(map(float, colour)), max(1, int(width)))


def _solid(rng: Rng, canvas: Array, shape: Array, colour: Array) -> None:
    """Paint a shape as a rounded body, darker towards its edge."""
    depth = cv2.distanceTransform((shape > 0).astype(np.uint8), cv2.DIST_L2, 3)
    shade = 0.55 + 0.45 * np.tanh(np.minimum(depth, 1e3) / (0.05 * len(shape)))
    shade *= 1 + 0.03 * clouds(rng, size_of(shape), 40)
    paint(canvas, shade[..., None] * _lit(rng, size_of(shape), colour), cv2.GaussianBlur(shape, (0, 0), 1))


def _room(rng: Rng, size_wh: Size) -> Array:
    canvas = _lit(rng, size_wh, rng.uniform(90, 230) * rng.uniform(0.8, 1.1, 3))
    for _ in range(rng.integers(3, 18)):
        half = rng.uniform(0.02, 0.3, 2) * size_wh
        corners = _point(rng, size_wh) + half * (
            np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) + rng.normal(0, 0.1, (4, 2))
        )
        cv2.fillPoly(canvas, [corners.astype(np.int32)], (rng.uniform(20, 250) * rng.uniform(0.6, 1.1, 3)).tolist())
    return canvas


def _drape(rng: Rng, size_wh: Size) -> Array:
    folds = clouds(rng, size_wh, (int(rng.integers(5, 18)), 3)) + 0.3 * clouds(rng, size_wh, 12)
    shade = 1 + rng.uniform(0.04, 0.22) * folds + rng.uniform(0, 0.05) * clouds(rng, size_wh, 150)
    return shade[..., None] * _lit(rng, size_wh, _colour(rng, _CLOTHS))


def _backdrop(rng: Rng, size_wh: Size) -> Array:
    return (_room if rng.random() < 0.6 else _drape)(rng, size_wh) * rng.uniform(0.1, 1.0)


def _hand(rng: Rng, size_wh: Size, palette: list[tuple[int, int, int]] = _SKINS) -> Array:
    canvas, shape = _backdrop(rng, size_wh), np.zeros(size_wh[::-1], np.float32)
    palm, centre = min(size_wh) * rng.uniform(0.15, 0.5), _point(rng, size_wh, 0.3)
    heading, spread, reach = rng.uniform(0, 6.3), rng.uniform(0.2, 0.42), rng.uniform(1.3, 2.4)
    colour = _colour(rng, palette)
    cv2.circle(shape, centre.astype(int).tolist(), int(palm), (1,), -1)
    for turn, length, width in [
        (np.pi, 5, 1.3),
        (-1.5, 1.7, 0.5),
        *((k * spread, reach, 0.43) for k in (-1.5, -0.5, 0.5, 1.5)),
    ]:
        tip = centre + length * palm * np.array([np.cos(heading + turn), np.sin(heading + turn)])
        _stroke(shape, centre, tip, (1,), width * palm)
    _solid(rng, canvas, shape, colour)
    creases = ramp(0.04 - np.abs(clouds(rng, size_wh, int(rng.integers(4, 10)))), 0.1)
    paint(canvas, colour * 0.6, rng.uniform(0, 0.6) * creases * shape)
    return canvas


def _face(rng: Rng, size_wh: Size) -> Array:
    canvas, shape = _backdrop(rng, size_wh), np.zeros(size_wh[::-1], np.float32)
    size, centre, skin = min(size_wh) * rng.uniform(0.25, 0.6), _point(rng, size_wh, 0.38), _colour(rng, _SKINS)

    def oval(on: Array, x: float, y: float, rx: float, ry: float, colour: Array) -> None:
        at = (centre + size * np.array([x, y])).astype(int).tolist()
        cv2.ellipse(on, at, (int(rx * size), int(ry * size)), 0, 0, 360, colour.tolist(), -1)

    hair = rng.uniform(10, 110) * np.array([0.7, 0.85, 1])
    oval(canvas, 0, -0.2, 0.85, 1.0, hair)
    oval(shape, 0, 0, 0.72, 0.95, np.ones(1))
    _solid(rng, canvas, shape, skin)
    for side in (-0.3, 0.3):
        oval(canvas, side, -0.33, 0.17, 0.03, hair)
        oval(canvas, side, -0.18, 0.14, 0.06, np.full(3, 215.0))
        oval(canvas, side, -0.18, 0.06, 0.06, hair * 0.6)
        oval(canvas, side / 4, 0.22, 0.045, 0.03, skin * 0.45)
    oval(canvas, 0, 0.52, 0.26, rng.uniform(0.05, 0.12), skin * [0.6, 0.55, 0.85])
    oval(canvas, 0, 0.52, 0.22, 0.02, skin * 0.25)
    return canvas


def _covered_lens(rng: Rng, size_wh: Size) -> Array:
    """A cap, the red glow through a finger, or a wall too near to focus on."""
    options = [np.full(3, rng.uniform(0, 25)), np.array([0.15, 0.15, 1]) * rng.uniform(30, 255), _colour(rng, _SKINS)]
    return _lit(rng, size_wh, [*options, rng.uniform(0, 255, 3)][rng.integers(4)])


def _colour_chart(rng: Rng, size_wh: Size) -> Array:
    across, down = int(rng.integers(3, 9)), int(rng.integers(1, 6))
    patches = rng.uniform(10, 250, (down, across, 3)).astype(np.float32)
    patches[rng.integers(down), rng.integers(across)] = _colour(rng, _SKINS)
    canvas = cv2.resize(patches, size_wh, interpolation=cv2.INTER_NEAREST)
    rows, columns = np.indices(size_wh[::-1])
    gap = rng.uniform(-0.05, 0.2)
    canvas[(rows * down / size_wh[1] % 1 < gap) | (columns * across / size_wh[0] % 1 < gap)] = 25
    return canvas


def _clutter(rng: Rng, size_wh: Size) -> Array:
    """Overlapping textured shapes of all sizes, which have the statistics of everyday photographs."""
    palette = rng.uniform(20, 255, (rng.integers(2, 7), 1)) * rng.uniform(rng.uniform(0.1, 0.8), 1.1, (1, 3))
    palette = palette * rng.uniform(rng.uniform(0.2, 1), 1.1, palette.shape)
    canvas = _lit(rng, size_wh, palette[0])
    for radius in sorted(
        min(size_wh) * 0.012 / rng.uniform(0.02, 1, int(rng.choice([6, 30, 250]))) ** 1.2, reverse=True
    ):
        turns = np.sort(rng.uniform(0, 2 * np.pi, rng.choice([3, 4, 6, 40])))
        corners = np.column_stack([np.cos(turns), np.sin(turns)]) @ rng.normal(0, radius, (2, 2)) + _point(rng, size_wh)
        cv2.fillPoly(canvas, [corners.astype(np.int32)], (rng.choice(palette) * rng.uniform(0.5, 1.3)).tolist())
    for _ in range(rng.integers(3)):
        shape = (clouds(rng, size_wh, int(rng.integers(3, 9))) > rng.uniform(0.3, 1.2)).astype(np.float32)
        _solid(rng, canvas, shape, rng.uniform(30, 255, 3) if rng.random() < 0.6 else _colour(rng, _SKINS))
    texture = sum(rng.uniform(0, 0.13) * clouds(rng, size_wh, cells) for cells in (4, 10, 25, 60, 120))
    return canvas * np.exp(texture)[..., None]


def _static(rng: Rng, size_wh: Size) -> Array:
    cells = int(rng.integers(20, 300))
    return 128 + rng.uniform(20, 80) * np.dstack([clouds(rng, size_wh, cells) for _ in range(3)])


SCENES: dict[str, Callable[[Rng, Size], Array]] = {
    "room": _room,
    "face": _face,
    "hand": _hand,
    "glove": lambda rng, size_wh: _hand(rng, size_wh, _GLOVES),
    "drape": _drape,
    "covered lens": _covered_lens,
    "colour chart": _colour_chart,
    "static": _static,
    "clutter": _clutter,
}
_TURNS = [*SCENES, "clutter", "clutter", "clutter", "clutter"]
