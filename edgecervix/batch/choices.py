"""Imports nothing heavy, because the command line's help needs it."""

from edgecervix.core.choices import Choice


class LabelFormat(Choice):
    MASKS = "masks"
    COCO = "coco"
    LABELME = "labelme"
