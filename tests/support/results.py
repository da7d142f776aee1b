import csv
from dataclasses import replace
from pathlib import Path

from edgecervix import Segmenter
from edgecervix.formats.behaviour import Validation


def rows(folder="out"):
    with Path(folder, "results.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def results(folder="out"):
    return {row["file"]: row for row in rows(folder)}


def stand_in_dice(pixels):
    return min(1.0, 0.5 + float(pixels.mean()) / 300)


def calibrate(monkeypatch, deciles=None):
    """Makes any model report `stand_in_dice`, and carry these validation figures or none."""
    outline, load = Segmenter.__call__, Segmenter.load.__func__

    def calibrated(self, frame):
        result = outline(self, frame)
        return replace(result, expected_dice=stand_in_dice(getattr(frame, "pixels", frame)) * result.found)

    def loaded(cls, *arguments, **options):
        segmenter = load(cls, *arguments, **options)
        validation = deciles and Validation(images=100, found_share=1, expected_dice_deciles=deciles)
        behaviour = segmenter.manifest.model.behaviour.model_copy(update={"validation": validation})
        model = segmenter.manifest.model.model_copy(update={"behaviour": behaviour})
        segmenter.manifest = segmenter.manifest.model_copy(update={"model": model})
        return segmenter

    monkeypatch.setattr(Segmenter, "__call__", calibrated)
    monkeypatch.setattr(Segmenter, "load", classmethod(loaded))
