"""Renders a template, with users' text escaped, and lays out the plots that templates draw as SVG."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from edgecervix.core.types import Image
from edgecervix.imaging.images import encode_jpeg

_LONGEST_WORD = 13  # that a table keeps in one piece


def render(template: str, **values: Any) -> str:
    import jinja2

    loader = jinja2.PackageLoader("edgecervix.reports")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.tests["long_worded"] = lambda cell: any(len(word) > _LONGEST_WORD for word in str(cell).split())
    return environment.get_template(template).render(**values)


def today() -> str:
    return datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")


def embedded(image: Image) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(encode_jpeg(image)).decode()


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: list[float]

    @classmethod
    def around(cls, title: str, values: Sequence[float]) -> "Axis":
        low, high = min(values, default=0.0), max(values, default=1.0)
        rough = max(high - low, 1e-3) / 4
        power = 10 ** math.floor(math.log10(rough))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
        first = math.floor(low / step)
        return cls(title, [round(n * step, 9) for n in range(first, max(first + 1, math.ceil(high / step)) + 1)])

    def share(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
