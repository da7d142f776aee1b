"""What a training method declares: its recipes, and the options that each takes.

A recipe is a named set of training defaults. Declarations import no PyTorch, so that help and refusals are immediate.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar

from edgecervix.core.progress import Progress

if TYPE_CHECKING:
    from edgecervix.data.dataset import Sample
    from edgecervix.formats.model import Model

QUICK, PAPER, GUIDED = "quick", "paper", "guided"


@dataclass(frozen=True)
class Option:
    """Annotates a field of `Options`, which `train` then offers as `--its-name`."""

    help: str
    min: float | None = None
    max: float | None = None


Steps = Annotated[int | None, Option("Training steps.", 1, 10**8)]
EncoderWeights = Annotated[Path | None, Option("The encoder's pretrained weights, for use offline.")]


@dataclass(frozen=True)
class Options:
    """What every recipe takes. A subclass adds its own, and None leaves a setting to the recipe."""

    seed: Annotated[int, Option("Seeds the split, the weights and the augmentation.", 0, 2**31)] = 0
    size: Annotated[int | None, Option("The shorter side of the network's input.", 32, 1024)] = None
    batch: Annotated[int | None, Option("Images in a step, on each device.", 2, 4096)] = None

    def given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}


@dataclass(frozen=True)
class StepOptions(Options):
    steps: Steps = None

    def schedule(self) -> dict[str, Any]:
        """What the user changes of a recipe's `Schedule`."""
        return self.given("steps", "size", "batch", "seed")


OptionsT = TypeVar("OptionsT", bound=Options)


@dataclass(frozen=True)
class TrainingRequest(Generic[OptionsT]):
    method: str
    recipe: str
    out: Path
    options: OptionsT
    gated: bool = True  # without it, the model is FP32 only until build-engine gets --data


@dataclass(frozen=True)
class Recipe:
    """`train` takes the request, images to learn from and images to report on, and imports PyTorch itself."""

    train: Callable[[TrainingRequest[Any], Sequence["Sample"], Sequence["Sample"], Progress], "Model | None"]
    options: type[Options]
    label_free: bool = False
    splits_by_image: bool = True  # a dataset without case ids; otherwise all of it trains
    size_multiple: int = 2


Method = dict[str, Recipe]  # by name, the default first
