"""Photometric augmentation: what stains, lamps, instruments and sensors do to a picture. The label is unchanged."""

import cv2
import numpy as np

from edgecervix.core.types import Array, Image
from edgecervix.data.synthetic.painting import clouds, paint, ramp, to_image
from edgecervix.imaging.images import decode_jpeg, encode_jpeg, size_of

Rng = np.random.Generator


def random_look(rng: Rng, image: Image, label: Array) -> Image:
    canvas = image.astype(np.float32)
    for chance, effect in _EFFECTS:
        if rng.random() < chance:
            canvas = effect(rng, canvas, label)
    image = to_image(canvas)
    if rng.random() < 0.12:
        image = decode_jpeg(encode_jpeg(image, int(rng.integers(35, 90)))).pixels
    return image


def sampling_faults(rng: Rng, image: Image) -> Image:
    """A sensor's row noise, which reading only some rows of a large frame leaves as bands."""
    if rng.random() > 0.12:
        return image
    bands = rng.uniform(1, 7) * rng.standard_normal((len(image), 1, int(rng.choice((1, 3)))), np.float32)
    return to_image(image + (bands if rng.random() < 0.85 else np.resize(bands, (1, image.shape[1], bands.shape[2]))))


def _point_on(rng: Rng, region: Array) -> Array:
    points = cv2.findNonZero(region)
    return rng.uniform(0, 1, 2) * size_of(region) if points is None else points[rng.integers(len(points))].ravel()


def _lesion(rng: Rng, canvas: Array, label: Array) -> Array:
    """A white or bloody patch, mostly against the edge, where a network is tempted to cut it off."""
    edge = cv2.morphologyEx(label, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    x, y = _point_on(rng, edge if rng.random() < 0.7 else label)
    rows, columns = np.indices(label.shape, np.float32)
    radius = float(np.sqrt(np.count_nonzero(label) + 100) * rng.uniform(0.1, 0.33))
    inside = 1 - np.hypot(columns - float(x), rows - float(y)) / radius + 0.2 * clouds(rng, size_of(label), 14)
    colour = rng.uniform((195, 195, 215), (240, 240, 255)) if rng.random() < 0.65 else rng.uniform(10, (50, 45, 190))
    texture = canvas.mean(2, keepdims=True)
    cover = ramp(inside, rng.uniform(0.1, 0.5)) * (label / np.float32(255)) * rng.uniform(0.5, 0.95)
    paint(canvas, colour + 0.25 * (texture - texture.mean()), cover)
    return canvas


def _iodine(rng: Rng, canvas: Array, label: Array) -> Array:
    """Tissue turns brown, and leaves yellow where it takes no stain. The walls stain too."""
    stain = np.array([rng.uniform(0.03, 0.3), rng.uniform(0.45, 0.7), 1], np.float32) * rng.uniform(0.4, 0.95)
    stain[1] *= rng.uniform(0.65, 1)
    tissue = ramp(canvas[..., 2] - canvas[..., 1] - rng.uniform(0, 25), rng.uniform(20, 60))
    stained = canvas * stain
    if rng.random() < 0.5:
        paint(stained, canvas * np.array([0.3, 1, 1], np.float32), ramp(clouds(rng, size_of(label), 5) - 0.7, 0.3))
    paint(canvas, stained, tissue)
    return canvas


def _instrument(rng: Rng, canvas: Array, label: Array) -> Array:
    """A swab, a brush or forceps, from the edge of the picture."""
    side, tip, heading = len(label), _point_on(rng, label).astype(int), rng.uniform(0, 2 * np.pi)
    scale = float(np.sqrt(np.count_nonzero(label) / label.size / 0.45)) if label.any() else 1.0
    handle = (tip + 2 * side * np.array([np.cos(heading), np.sin(heading)])).astype(int)
    colour = np.array([(0.6, 0.82, 1), (1, 1, 1), (1, 0.75, 0.35), rng.random(3)][rng.integers(4)]) * rng.uniform(
        90, 255
    )
    thickness = max(1, int(side * scale * rng.uniform(0.015, 0.07)))
    drawn = to_image(canvas)
    cv2.line(drawn, tip.tolist(), handle.tolist(), colour.tolist(), thickness, cv2.LINE_AA)
    if rng.random() < 0.65:
        axes = (side * scale * rng.uniform(0.035, 0.1, 2)).astype(int).tolist()
        cotton = (rng.uniform(190, 250) + rng.uniform(-12, 12, 3)).tolist()
        cv2.ellipse(drawn, tip.tolist(), axes, float(np.degrees(heading)), 0, 360, cotton, -1, cv2.LINE_AA)
    return drawn.astype(np.float32)


def _glare(rng: Rng, canvas: Array, label: Array) -> Array:
    spots = np.zeros(label.shape, np.uint8)
    largest = len(label) * rng.uniform(0.015, 0.055)
    for _ in range(rng.integers(1, 20)):
        at = (rng.normal(0.5, 0.22, 2) * size_of(label)).astype(int).tolist()
        axes = (largest * rng.uniform(0.3, 1, 2)).astype(int).tolist()
        cv2.ellipse(spots, at, axes, rng.uniform(0, 180), 0, 360, (255,), -1)
    return canvas + cv2.GaussianBlur(spots, (0, 0), rng.uniform(0.4, 1.5))[..., None] * np.float32(1.2)


def _uneven_light(rng: Rng, canvas: Array, label: Array) -> Array:
    return canvas * np.exp(rng.uniform(0.05, 0.25) * clouds(rng, size_of(label), 3))[..., None]


def _colour(rng: Rng, canvas: Array, label: Array) -> Array:
    """Saturation, white balance, exposure and now and then a green filter, as one colour matrix."""
    saturation = 0.0 if rng.random() < 0.03 else np.exp(rng.normal(0, 0.25))
    matrix = saturation * np.eye(3) + (1 - saturation) * np.array([0.114, 0.587, 0.299]) + rng.normal(0, 0.025, (3, 3))
    gains = np.exp(rng.normal(0, (0.15, 0.06, 0.11)) + rng.normal(-0.05, 0.25))
    if rng.random() < 0.16:
        gains *= np.array([rng.uniform(0.2, 1.15), 1, rng.uniform(0.0, 0.6)]) * rng.uniform(0.9, 1.3)
    return cv2.transform(canvas, gains[:, None] * matrix)


def _tone(rng: Rng, canvas: Array, label: Array) -> Array:
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.25))
    haze = rng.uniform(0, 0.25) * (rng.random() < 0.3)
    return cv2.LUT(to_image(canvas), (curve * (1 - haze) + haze * 180).astype(np.float32))


def _blur(rng: Rng, canvas: Array, label: Array) -> Array:
    if rng.random() < 0.65:
        return cv2.GaussianBlur(canvas, (0, 0), len(label) * rng.uniform(0.003, 0.013))
    reach = max(1, round(len(label) * rng.uniform(0.008, 0.028)))
    streak = np.zeros((2 * reach + 1,) * 2, np.float32)
    end = rng.integers(2 * reach + 1)
    cv2.line(streak, (0, int(end)), (2 * reach, int(2 * reach - end)), (1,))
    return cv2.filter2D(canvas, -1, (streak if rng.random() < 0.5 else streak.T) / streak.sum())


def _noise(rng: Rng, canvas: Array, label: Array) -> Array:
    return canvas + rng.uniform(1, 9) * rng.standard_normal(canvas.shape, np.float32)


_EFFECTS = (
    (0.15, _lesion),
    (0.12, _iodine),
    (0.15, _instrument),
    (0.25, _uneven_light),
    (0.15, _glare),
    (0.85, _colour),
    (0.4, _tone),
    (0.25, _blur),
    (0.2, _noise),
)
