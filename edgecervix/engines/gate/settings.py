"""The settings that `build-engine --settings` reads."""

from pydantic import Field

from edgecervix.core.schema import Settings
from edgecervix.engines.rewrite.calibration import Calibration
from edgecervix.formats.gate import Limits


class Repair(Settings):
    enabled: bool = True
    max_share: float = Field(default=0.2, ge=0, le=0.2)  # of the convolutions


class GateSettings(Settings):
    gate: Limits = Limits()
    gate_images: int = Field(default=500, ge=20, le=10_000)
    calibration: Calibration | None = None  # without it, a model's stored ranges serve
    repair: Repair = Repair()
