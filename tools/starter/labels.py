"""The masks that a teacher gives the student."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from edgecervix.core.files import write_file
from edgecervix.core.types import Box, Image
from edgecervix.data.dataset import Sample
from edgecervix.data.tables import format_table
from edgecervix.imaging.images import read_image, size_of
from edgecervix.imaging.png import encode_mask
from edgecervix.imaging.result import Result
from edgecervix.imaging.zoom import crop_around
from edgecervix.training.data.pseudo_labels import fitted_to

Outline = Callable[[Image], Result]


def _prompted(teacher: Outline, image: Image, box: Box) -> Result:
    """The teacher's outline of a crop about the box, which shows it a small cervix large, fitted to the box."""
    size_wh = size_of(image)
    crop = crop_around(tuple(np.divide(box, size_wh * 2)), size_wh)
    x0, y0, x1, y1 = np.rint(np.multiply(crop, size_wh * 2)).astype(int)
    seen = teacher(image[y0:y1, x0:x1])
    return fitted_to(box, size_wh, Result(seen.outline + np.float32([x0, y0]), seen.confidence, size_wh))


def write_teacher_masks(teacher: Outline, samples: Iterable[Sample], folder: Path) -> None:
    """A dataset of model-labelled masks. Unlabelled pictures in which the teacher sees no cervix are left out."""
    rows = [("file", "case", "phase", "source")]
    for sample in samples:
        image, box = read_image(sample.image), sample.box()
        result = _prompted(teacher, image, box) if box else teacher(image)
        if result.found:
            write_file(folder / "images" / sample.image.name, sample.image.read_bytes(), durable=False)
            write_file(folder / "masks" / f"{sample.image.stem}.png", encode_mask(result.mask), durable=False)
            rows.append((f"images/{sample.image.name}", sample.case or "", sample.phase or "", "model-labelled"))
    write_file(folder / "metadata.csv", format_table(rows))
