"""The gate's limits, and the stored result of one comparison with FP32."""

from typing import Literal

from pydantic import Field

from edgecervix.core.schema import Settings
from edgecervix.formats.stored import Record


class Limits(Settings):
    """A settings file can tighten these, and never loosen them."""

    min_images: int = Field(default=20, ge=20)
    min_mean_agreement: float = Field(default=0.985, ge=0.985, le=1)
    min_agreement: float = Field(default=0.94, ge=0.94, le=1)
    max_mean_dice_drop: float = Field(default=0.005, ge=0, le=0.005)
    max_dice_drop: float = Field(default=0.05, ge=0, le=0.05)


class Comparison(Record):
    """Figures only, in no order that could be traced to an image."""

    ran_on: str
    images: int
    synthetic_images: int
    found_images: int  # on which FP32 finds a cervix
    not_finite: int
    found_differs: int
    agreements: list[float]  # Dice with FP32, where either finds a cervix
    dice_drops: list[float]  # where there is a true mask
    fp32_dice: float | None

    @property
    def mean_agreement(self) -> float | None:
        return sum(self.agreements) / len(self.agreements) if self.agreements else None

    @property
    def mean_dice_drop(self) -> float | None:
        return sum(self.dice_drops) / len(self.dice_drops) if self.dice_drops else None

    def failures(self, limits: Limits) -> list[str]:
        mean, worst = self.mean_agreement, min(self.agreements, default=1.0)
        drop, worst_drop = self.mean_dice_drop or 0.0, max(self.dice_drops, default=0.0)
        mean = 1.0 if mean is None else mean
        checks = [
            (self.not_finite > 0, f"outputs are not finite on {self.not_finite} of {self.images} images"),
            (
                self.found_images < limits.min_images,
                f"FP32 finds a cervix on {self.found_images} images, and the gate needs {limits.min_images}",
            ),
            (self.found_differs > 0, f"found differs from FP32 on {self.found_differs} of {self.images} images"),
            (mean < limits.min_mean_agreement, f"mean agreement {mean:.4f} is under {limits.min_mean_agreement}"),
            (worst < limits.min_agreement, f"one image's agreement {worst:.4f} is under {limits.min_agreement}"),
            (drop > limits.max_mean_dice_drop, f"mean Dice drop {drop:.4f} is over {limits.max_mean_dice_drop}"),
            (
                worst_drop > limits.max_dice_drop,
                f"one image's Dice drop {worst_drop:.4f} is over {limits.max_dice_drop}",
            ),
        ]
        return [message for failed, message in checks if failed]


class Gate(Record):
    source: Literal["measured", "inherited", "reference"]  # FP32 is the reference, and needs no comparison
    passed: bool
    failures: list[str] = Field(default_factory=list)
    limits: Limits | None = None
    comparison: Comparison | None = None

    @classmethod
    def judge(cls, source: Literal["measured", "inherited"], comparison: Comparison, limits: Limits) -> "Gate":
        failures = comparison.failures(limits)
        return cls(source=source, passed=not failures, failures=failures, limits=limits, comparison=comparison)
