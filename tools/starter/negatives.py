"""Photographs with no cervix, from packages. Training, validation and measuring each have their own."""

import re
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from operator import itemgetter
from pathlib import Path

import cv2
import numpy as np

from edgecervix.core.errors import InputError
from edgecervix.core.files import write_file
from edgecervix.core.types import Image
from edgecervix.data.dataset import Sample
from edgecervix.data.synthetic.painting import paint, to_image
from edgecervix.data.synthetic.scenes import scene
from edgecervix.imaging.images import encode_jpeg, read_header, read_image, size_of
from edgecervix.imaging.png import encode_mask
from edgecervix.inference.outliner import Outliner

_SHARE = Path("/usr/share")
_STAMPS = _SHARE / "tuxpaint/stamps"
_SKIMAGE = (
    "astronaut.png",
    "brick.png",
    "cell.png",
    "chelsea.png",
    "clock_motion.png",
    "coffee.png",
    "color.png",
    "grass.png",
    "gravel.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "motorcycle_left.png",
    "retina.jpg",
    "rocket.jpg",
)


def _found(folder: Path, pattern: str, package: str) -> list[Path]:
    if paths := sorted(folder.glob(pattern)):
        return paths
    raise InputError(f"{folder} has no {pattern}. Install it: apt-get install {package}")


def _package(name: str) -> Path:
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        raise InputError(f'{name} is not installed. Install it: pip install ".[dev]"')
    return Path(spec.origin).parent


def _shrunk(image: Image, side: int) -> Image:
    scale = min(1.0, side / max(image.shape))
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _crop(rng: np.random.Generator, image: Image, least: float) -> Image:
    width, height = (np.array(size_of(image)) * rng.uniform(least, 1)).astype(int)
    x, y = rng.integers(image.shape[1] - width + 1), rng.integers(image.shape[0] - height + 1)
    return image[y : y + height, x : x + width]


def training_negatives() -> Iterator[Image]:
    rng, photos = np.random.default_rng(0), []
    for path in _found(Path("/usr/share/doc/opencv-doc"), "**/*.jpg", "opencv-doc"):
        # Most of its pictures are screenshots and diagrams, which are mostly white.
        image = cv2.imread(str(path))
        if image is not None and min(image.shape[:2]) >= 150 and (image.min(2) > 235).mean() < 0.25:
            photos.append(_shrunk(image, 640))
            yield from (_shrunk(_crop(rng, photos[-1], least), 256) for least in (0.8, 0.25, 0.15))
    for path in _found(
        Path("/usr/share/backgrounds"), "*.jpg", "lomiri-wallpapers-16.04 lomiri-wallpapers-20.04 ukui-wallpapers"
    ):
        photo = _shrunk(cv2.imread(str(path)), 1280)
        yield from (_shrunk(_crop(rng, photo, 0.12), 256) for _ in range(20))
    for number, path in enumerate(_found(_STAMPS, "**/*.png", "tuxpaint-stamps-default")):
        stamp = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        hand = "asl" in path.parts
        if stamp.ndim == 3 and stamp.shape[2] == 4 and (hand or path.relative_to(_STAMPS).parts[0] != "symbols"):
            backdrop = photos[rng.integers(len(photos))] if number % 2 else scene(number)
            canvas = cv2.resize(backdrop, (224, 176)).astype(np.float32) * rng.uniform(0.1, 1)
            stamp = cv2.resize(stamp, (224, 176), interpolation=cv2.INTER_AREA)
            paint(canvas, stamp[..., :3], stamp[..., 3].astype(np.float32) / 255)
            yield to_image(canvas)


def _photos(files: Iterable[bytes], side: int) -> Iterator[Image]:
    for data in files:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
        if image is not None and min(image.shape[:2]) >= 200 and image.std() > 12:
            yield _shrunk(image, side)


def _package_photos() -> Iterator[Image]:
    paths = [
        *_found(_SHARE / "gimp/2.0/help/en", "**/*.jpg", "gimp-help-en"),
        *_found(_SHARE / "backgrounds/gnome", "*.webp", "gnome-backgrounds"),
        *_found(_SHARE / "krita/patterns", "*.png", "krita-data"),
        *_found(_SHARE / "stellarium", "[lnt]*/**/*.png", "stellarium-data"),
        *_found(_SHARE / "doc/opencv-doc", "**/*.jpg", "opencv-doc"),
        *_found(_SHARE / "backgrounds", "*.jpg", "ukui-wallpapers"),
    ]
    yield from _photos(map(Path.read_bytes, paths), 768)
    for archive in _found(_SHARE / "gcompris-qt/rcc", "**/*.rcc", "gcompris-qt-data"):
        data = archive.read_bytes()  # Qt stores pictures in these as they are
        starts = [found.start() for found in re.finditer(rb"(?s)RIFF....WEBP", data)]
        yield from _photos((data[at : at + 8 + int.from_bytes(data[at + 4 : at + 8], "little")] for at in starts), 768)


def more_photos() -> Iterator[Image]:
    rng = np.random.default_rng(4)
    return (_shrunk(_crop(rng, photo, 0.25), 256) for photo in _package_photos())


def _rosette(rng: np.random.Generator, image: Image) -> Image:
    """Wound around a centre, so that any texture becomes something round with a middle."""
    strip = np.vstack([image, image[::-1]] * int(rng.integers(1, 4)))
    centre, radius = (rng.uniform(0.3, 0.7, 2) * size_of(image)).tolist(), rng.uniform(0.9, 1.4) * image.shape[1]
    return cv2.warpPolar(strip, size_of(image), centre, radius, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def hard_negatives(model: Outliner, samples: Iterable[Sample], count: int = 1500, tries: int = 9) -> list[Image]:
    """Of each picture's crops, recolourings and rosettes the one in which the model most sees a cervix."""
    rng, found = np.random.default_rng(2), []
    for sample in samples:
        photo, views = read_image(sample.image), []
        for number in range(tries):
            view = cv2.resize(_crop(rng, photo, 0.35), (224, 176))
            view = np.ascontiguousarray(view[..., rng.permutation(3)]) if number % 2 else view
            views.append(_rosette(rng, view) if number < 2 else view)
        found.append(max(((model.maps(view)[1], view) for view in views), key=itemgetter(0)))
    return [view for _, view in sorted(found, key=itemgetter(0))[-count:]]


def beside_the_cervix(samples: Iterable[Sample], each: int = 2) -> Iterator[Image]:
    """Crops of vaginal wall, speculum and skin: they lie wholly outside the picture's box, and are not just dark."""
    rng = np.random.default_rng(3)
    for sample in samples:
        image, (x0, y0, x1, y1) = read_image(sample.image), sample.box()
        crops = []
        for _ in range(60):
            side = int(rng.uniform(0.22, 0.6) * min(image.shape[:2]))
            width, height = side, int(side * rng.uniform(0.75, 1.33))
            x, y = rng.integers(image.shape[1] - width + 1), rng.integers(image.shape[0] - height + 1)
            crop = image[y : y + height, x : x + width]
            if (x >= x1 or y >= y1 or x + width <= x0 or y + height <= y0) and np.median(crop[..., 2]) > 60:
                crops.append(np.ascontiguousarray(crop))
        yield from crops[:each]


def write_negatives(folder: Path, images: Iterable[Image]) -> None:
    for number, image in enumerate(images):
        write_file(folder / f"images/{number:04d}.jpg", encode_jpeg(image, 80), durable=False)
        write_file(folder / f"masks/{number:04d}.png", encode_mask(np.zeros(image.shape[:2], bool)), durable=False)


def measuring_sources() -> list[Path]:
    samples = _package("matplotlib") / "mpl-data/sample_data"
    sources = [
        *(samples / name for name in ("grace_hopper.jpg", "Minduka_Present_Blue_Pack.png", "logo2.png")),
        *sorted((_package("sklearn") / "datasets/images").glob("*.jpg")),
        *(_package("skimage") / "data" / name for name in _SKIMAGE),
        *_found(Path("/usr/share/backgrounds/mate/nature"), "*.jpg", "mate-backgrounds"),
    ]
    return [path for path in sources if min(read_header(path).size_wh) >= 100]


def look_alikes() -> list[Path]:
    """Of the measuring sources, those that are round or pink: flowers, a retina and stained tissue."""
    names = ("flower", "retina", "ihc", "FreshFlower", "Garden", "YellowFlower")
    return [path for path in measuring_sources() if path.stem in names]


def validation_sources() -> list[Path]:
    wallpapers = _found(_SHARE / "wallpapers", "*/contents/images/*g", "plasma-workspace-wallpapers")
    puzzles = _found(_SHARE / "palapeli/collection", "*.jpg", "palapeli-data")
    return [*{path.parent: path for path in wallpapers}.values(), *puzzles]


def in_crops(sources: Iterable[Path], crops: int = 12) -> Iterator[tuple[str, Image]]:
    """Each source whole, and in crops down to a third of its side."""
    rng = np.random.default_rng(1)
    for path in sources:
        image = _shrunk(read_image(path), 1280)
        yield str(path), image
        yield from ((str(path), np.ascontiguousarray(_crop(rng, image, 0.33))) for _ in range(crops - 1))
