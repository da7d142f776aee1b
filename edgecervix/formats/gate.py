"""The gate's limits, and the stored result of one comparison with FP32."""

import math
from statistics import fmean
from typing import Literal

from pydantic import Field

from edgecervix.core.schema import Settings
from edgecervix.formats.stored import Record

_LEAST_IN_A_LIGHT = 5


class Limits(Settings):
    """A settings file can tighten these, and never loosen them."""

    min_images: int = Field(default=20, ge=20)
    min_cases: int = Field(default=3, ge=3)
    min_mean_agreement: float = Field(default=0.985, ge=0.985, le=1)
    min_agreement: float = Field(default=0.94, ge=0.94, le=1)
    max_mean_dice_drop: float = Field(default=0.005, ge=0, le=0.005)
    max_dice_drop: float = Field(default=0.05, ge=0, le=0.05)
    min_agreement_in_other_light: float = Field(default=0.975, ge=0.975, le=1)


class Comparison(Record):
    """Figures only, in no order that could be traced to an image."""

    ran_on: str
    images: int
    synthetic_images: int
    found_images: int  # on which FP32 finds a cervix
    found_cases: int | None = None  # of those images; version 1 did not count them
    not_finite: int
    found_differs: int
    agreements: list[float]  # Dice with FP32, where either finds a cervix
    dice_drops: list[float]  # where there is a true mask
    fp32_dice: float | None
    other_lights: dict[str, list[float]] = Field(default_factory=dict)  # agreements, where FP32 itself is steady

    @property
    def mean_agreement(self) -> float | None:
        return sum(self.agreements) / len(self.agreements) if self.agreements else None

    @property
    def mean_dice_drop(self) -> float | None:
        return sum(self.dice_drops) / len(self.dice_drops) if self.dice_drops else None

    @property
    def agreement_by_light(self) -> dict[str, float]:
        """Means without the worst tenth: a model that never trained in a light may waver on a picture or two."""
        return {
            light: fmean(sorted(agreements)[math.ceil(len(agreements) / 10) :])
            for light, agreements in self.other_lights.items()
            if len(agreements) >= _LEAST_IN_A_LIGHT
        }

    def failures(self, limits: Limits) -> list[str]:
        mean, drop = self.mean_agreement, self.mean_dice_drop or 0.0
        mean = 1.0 if mean is None else mean
        low = [value for value in self.agreements if value < limits.min_agreement]
        dropped = [value for value in self.dice_drops if value > limits.max_dice_drop]
        least_in_light = limits.min_agreement_in_other_light
        checks = [
            (self.not_finite > 0, f"outputs are not finite on {self.not_finite} of {self.images} images"),
            (
                self.found_images < limits.min_images,
                f"FP32 finds a cervix on {self.found_images} images, and the gate needs {limits.min_images}",
            ),
            (
                self.found_cases is not None and self.found_cases < limits.min_cases,
                f"FP32 finds a cervix in {self.found_cases} cases, and the gate needs {limits.min_cases}",
            ),
            (self.found_differs > 0, f"found differs from FP32 on {self.found_differs} of {self.images} images"),
            (mean < limits.min_mean_agreement, f"mean agreement {mean:.4f} is under {limits.min_mean_agreement}"),
            (
                bool(low),
                f"agreement is under {limits.min_agreement} on {len(low)} of {len(self.agreements)} images"
                f" (worst {min(low, default=0):.4f})",
            ),
            (drop > limits.max_mean_dice_drop, f"mean Dice drop {drop:.4f} is over {limits.max_mean_dice_drop}"),
            (
                bool(dropped),
                f"Dice drops by over {limits.max_dice_drop} on {len(dropped)} of {len(self.dice_drops)} images"
                f" (worst {max(dropped, default=0):.4f})",
            ),
            *(
                (value < least_in_light, f"with {light}, agreement {value:.4f} is under {least_in_light}")
                for light, value in self.agreement_by_light.items()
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
