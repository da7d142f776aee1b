"""Masks as pictures: which image each belongs to, and whether a person or a model made it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path

import cv2
import numpy as np

from edgecervix.core.errors import InputError
from edgecervix.core.files import read_bytes
from edgecervix.core.parallel import in_order
from edgecervix.core.types import Mask
from edgecervix.data.dataset import Problem
from edgecervix.data.listing import folded
from edgecervix.data.naming import folders_of
from edgecervix.data.readers.classes import Classes
from edgecervix.data.readers.labels import Label, Reading, by_model
from edgecervix.data.readers.mask_classes import LEGENDS, MaskClasses, read_legend
from edgecervix.data.readers.mask_values import BLACK, WHITE, Level, read_painted
from edgecervix.data.readers.pairing import observer_of, pair
from edgecervix.formats.captures import CaptureRecord
from edgecervix.formats.proposals import Tag
from edgecervix.formats.provenance import UNRECORDED_TERMS, Maker, Mark
from edgecervix.imaging.images import Header, encode_png, size_of, upright

_SPECK_PIXELS = 16  # rounding an outline can pinch off this much


@dataclass(frozen=True)
class _Survey:
    levels: Sequence[Level]
    surround: Level | None
    ours: bool  # it began as this program's mask of 0 and 255, whatever the dataset's other masks hold
    maker: Maker | None  # None for a person's
    proven: bool
    resaved: bool  # a version 1 capture's, by another program


def pair_masks(masks: Sequence[Path], reading: Reading) -> dict[Path, list[Path]]:
    """Each image's masks, one from each observer."""
    # A folder that the images have too mirrors their layout, whatever it is called.
    mirrored = {folded(folder) for image in reading.images for folder in folders_of(image, reading.root)}
    named = {mask: observer_of(mask, reading.root) for mask in masks}
    observers = {mask: name if name and folded(name) not in mirrored else None for mask, name in named.items()}
    drawn: dict[Path, list[Path]] = {}
    for observer in dict.fromkeys(observers.values()):
        pairs, problems = pair(reading.images, (m for m in masks if observers[m] == observer), reading.root, observer)
        reading.problems += problems
        for image, mask in pairs.items():
            drawn.setdefault(image, []).append(mask)
    return drawn


def add_masks(
    drawn: Mapping[Path, Sequence[Path]], records: Mapping[Path, CaptureRecord], reading: Reading, classes: Classes
) -> None:
    """`records` are of the images that are captures."""
    owners = {mask: image for image, masks in drawn.items() if not reading.is_excluded(image) for mask in masks}
    looks = in_order(lambda mask: _survey(mask, records.get(owners[mask]), reading.tags.get(owners[mask])), owners)
    surveys = {mask: survey for mask, survey in zip(owners, looks, strict=True) if survey}
    theirs = {mask: survey for mask, survey in surveys.items() if not survey.ours}
    legend = read_legend(file for file in reading.files if file.name.lower() in LEGENDS)
    meanings = MaskClasses({mask: survey.levels for mask, survey in theirs.items()}, legend, classes, reading.root)
    cervix = meanings.cervix(reading.notes)
    if question := meanings.inversion({mask: survey.surround for mask, survey in theirs.items()}):
        reading.problems.append(Problem(question))
    if theirs and all(level.colour == BLACK for survey in theirs.values() for level in survey.levels):
        reading.notes.append(
            f"Every mask in {reading.root} is empty, which says that no image shows a cervix."
            " If some do, the export has dropped the shapes."
        )
    if resaved := [mask for mask, survey in surveys.items() if survey.maker and survey.resaved]:
        reading.notes.append(
            f"{len(resaved)} of the version 1 masks, such as {resaved[0]}, seem to have been saved again."
            " They count as model-labelled, unless metadata.csv gives their images the source human."
        )

    def chosen(mask: Path) -> list[Level]:
        levels = surveys[mask].levels if mask in surveys else ()
        return [level for level in levels if (level in cervix if mask in theirs else level.colour == WHITE)]

    for image in dict.fromkeys(owners.values()):
        # A model is no observer: its mask counts only where no person has drawn one.
        masks = [mask for mask in drawn[image] if mask not in surveys or not surveys[mask].maker] or drawn[image][:1]
        label: Label | None = Label(masks[0], partial(_union, {mask: chosen(mask) for mask in masks}))
        if label and (survey := surveys.get(masks[0])):
            if survey.maker:
                label = by_model(label, survey.maker, found=bool(chosen(masks[0])), proven=survey.proven)
            elif masks[0] in theirs and all(map(meanings.is_void, survey.levels)):
                label = None
        if label:
            reading.add(image, label)


def read_mask(path: Path, classes: Collection[str], image: Header) -> Mask:
    """One mask by itself, with no dataset to say what its values mean."""
    painted = read_painted(path)
    cervix = MaskClasses({path: painted.levels}, {}, Classes(classes), path).cervix([])
    return _fitted(painted.where(cervix), path, image)


def _survey(path: Path, record: CaptureRecord | None, tag: Tag | None) -> _Survey | None:
    """None for a bad file, which is told when its label is used."""
    try:
        painted = read_painted(path)
    except InputError:
        return None
    mark, maker, proven = painted.mark or (record and _recorded_mark(record)), None, True
    resaved = False
    if mark or record or (tag and tag.model):
        region = painted.where([level for level in painted.levels if level.colour != BLACK])
        if mark:
            maker = mark.model if mark.holds_for(region) else None
        elif record:
            maker, proven = (_recorded_maker(record) if _could_be_the_models(region, record) else None), False
            resaved = read_bytes(path) != encode_png(region * np.uint8(255))  # as version 1 encoded it
        elif tag and tag.covers(region):
            maker = tag.model
    ours = bool(mark or record) and {level.colour for level in painted.levels} <= {BLACK, WHITE}
    return _Survey(painted.levels, painted.surround(), ours, maker, proven, resaved)


def _could_be_the_models(region: Mask, record: CaptureRecord) -> bool:
    """Version 1 kept no digest. But a model's mask was one solid region, or empty if it had found nothing."""
    rings = cv2.findContours(region.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return sum(cv2.contourArea(ring) > _SPECK_PIXELS for ring in rings) <= bool(record.found)


def _recorded_maker(record: CaptureRecord) -> Maker:
    terms = UNRECORDED_TERMS if record.model_terms is None else record.model_terms
    return Maker(name=record.model, sha256=record.model_sha256, terms=terms)


def _recorded_mark(record: CaptureRecord) -> Mark | None:
    if record.mask_digest is None:
        return None
    return Mark(model=_recorded_maker(record), size_wh=record.size_wh, region_sha256=record.mask_digest)


def _union(chosen: Mapping[Path, Collection[Level]], image: Header) -> Mask:
    return reduce(np.logical_or, (_fitted(read_painted(path).where(chosen[path]), path, image) for path in chosen))


def _fitted(mask: Mask, path: Path, image: Header) -> Mask:
    if size_of(mask) == image.size_wh:
        return mask
    if size_of(mask) == image.stored_wh:  # drawn by a tool that ignores EXIF rotation
        return upright(mask, image.orientation)
    raise InputError(
        f"{path} is {mask.shape[1]}×{mask.shape[0]}, but its image is {image.size_wh[0]}×{image.size_wh[1]}."
        " Export it at the image's size."
    )
