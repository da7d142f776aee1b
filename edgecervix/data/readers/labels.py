"""What the formats share: the choice of classes, and shapes that become masks and boxes."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from edgecervix.core.errors import InputError
from edgecervix.core.types import Box, Mask, Size
from edgecervix.data.dataset import Problem
from edgecervix.imaging.images import Header, upright
from edgecervix.imaging.overlap import box_of


@dataclass
class Labels:
    """What a reader found for the images of one dataset."""

    layout: str
    masks: dict[Path, Callable[[Header], Mask]] = field(default_factory=dict)
    boxes: dict[Path, Callable[[Header], Box]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def add(self, image: Path, shapes: "Shapes") -> None:
        if image in self.masks or image in self.boxes:
            self.problems.append(Problem(f"{image} is labelled twice, once in {shapes.source}. Keep one entry.", image))
        # A region drawn only as a box makes the whole label a box: the mask would lack that region.
        if shapes.boxes:
            self.boxes[image] = shapes.box
        else:
            self.masks[image] = shapes.mask


def cervix_classes(used: Collection[str], chosen: Collection[str], source: Path) -> set[str]:
    """The classes that make the cervix. With several to choose from, only the user can say."""
    picked = {name for name in used if name.strip().casefold() in {choice.strip().casefold() for choice in chosen}}
    if picked or len({name.strip().casefold() for name in used}) <= 1:
        return picked or set(used)
    raise InputError(
        f"{source} has several classes: {', '.join(sorted(used))}. Say which make the cervix with --class NAME."
    )


@dataclass
class Shapes:
    """One image's shapes, in the pixels of `size_wh`; without a size, as fractions of the upright image."""

    source: str
    size_wh: Size | None
    polygons: list[Sequence[float]] = field(default_factory=list)  # x, y, x, y, ...
    runs: list[dict[str, Any]] = field(default_factory=list)  # COCO's run-length encoding
    boxes: list[Box] = field(default_factory=list)

    def mask(self, header: Header) -> Mask:
        from pycocotools import mask as coco

        (width, height), orientation = self._canvas(header)
        mask = np.zeros((height, width), bool)
        for polygon in self.polygons:
            points = self._in_pixels(polygon, (width, height), least_points=3)
            mask |= coco.decode(coco.frPyObjects([points], height, width))[..., 0] > 0
        for runs in self.runs:
            mask |= self._decode_runs(runs, (width, height))
        if (self.polygons or self.runs) and not mask.any():
            raise InputError(f"{self.source} has a shape that covers no pixel of its image. Draw it again.")
        return upright(mask, orientation)

    def box(self, header: Header) -> Box:
        (width, height), orientation = self._canvas(header)
        corners = np.reshape([self._in_pixels(box, (width, height), least_points=2) for box in self.boxes], (-1, 2))
        corners = corners.clip(0, (width, height))
        if orientation > 4:
            corners = corners[:, ::-1]
        mirrored = [orientation in (6, 7), orientation in (7, 8)]
        corners = np.where(mirrored, np.subtract(header.size_wh, corners), corners)
        if (self.polygons or self.runs) and (drawn := box_of(self.mask(header))):
            corners = np.vstack([corners, np.reshape(drawn, (2, 2))])
        x0, y0, x1, y1 = map(float, [*corners.min(0), *corners.max(0)])
        if x1 - x0 < 2 or y1 - y0 < 2:
            raise InputError(f"{self.source} has a box that covers next to nothing of its image. Check its units.")
        return x0, y0, x1, y1

    def _canvas(self, header: Header) -> tuple[Size, int]:
        if self.size_wh in (None, header.size_wh):
            return header.size_wh, 1
        if self.size_wh == header.stored_wh:  # drawn by a tool that ignores EXIF rotation
            return header.stored_wh, header.orientation
        raise InputError(
            f"{self.source} was drawn on {self.size_wh}, but the image is {header.size_wh}. Export the labels again."
        )

    def _in_pixels(self, flat: Sequence[float], size_wh: Size, least_points: int) -> list[float]:
        if len(flat) % 2 or len(flat) < 2 * least_points:
            raise InputError(f"{self.source} has a shape with {len(flat)} coordinates. Draw it again.")
        points = np.reshape(flat, (-1, 2)) * (1.0 if self.size_wh else np.array(size_wh, float))
        if not (np.abs(points / size_wh - 0.5) < 1.0).all():
            raise InputError(f"{self.source} has a shape far outside its image. Check its units.")
        return points.ravel().tolist()

    def _decode_runs(self, runs: dict[str, Any], size_wh: Size) -> Mask:
        from pycocotools import mask as coco

        width, height = size_wh
        counts = runs["counts"]
        if list(runs["size"]) == [height, width]:
            if isinstance(counts, list) and min(counts, default=-1) >= 0 and sum(counts) == width * height:
                return coco.decode(coco.frPyObjects(runs, height, width)) > 0
            # The decoder trusts its input: each run must end within the text, and the runs must fill the image.
            if isinstance(counts, str) and all("0" <= c <= "o" for c in counts) and "0" <= counts[-1:] < "P":
                try:
                    decoded = np.asfortranarray(coco.decode(runs) > 0)
                    if coco.encode(decoded.view(np.uint8))["counts"].decode() == counts:
                        return decoded
                except ValueError:
                    pass
        raise InputError(f"{self.source} has a run-length mask that does not fit its image. Export the labels again.")
