"""What training found out about a model, for use at inference. Version 1 models have none of it."""

from edgecervix.formats.stored import Record


class Validation(Record):
    """The model's own figures on its validation images, for `review` to set a new device against."""

    images: int
    found_share: float
    expected_dice_deciles: list[float]  # the 10th to the 90th percentile, where a cervix was found


class DiceCalibration(Record):
    """`expected_dice` is a logistic function of the signs in `inference.expected_dice`."""

    weights: dict[str, float]
    bias: float


class Behaviour(Record):
    zooms: bool = False  # whether it was trained to take a second look, at a crop around a small cervix
    dice_calibration: DiceCalibration | None = None
    validation: Validation | None = None
