"""The training methods by name."""

from dataclasses import fields
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from edgecervix.core.errors import InputError
from edgecervix.training.method import Method, Recipe, TrainingRequest

METHODS = {
    "edgenet": "edgecervix.training.methods.edgenet:EDGENET",
    "unet": "edgecervix.training.methods.unet:UNET",
    "mask-rcnn": "edgecervix.training.methods.rcnn:MASK_RCNN",
    "maskx-rcnn": "edgecervix.training.methods.rcnn:MASKX_RCNN",
    "ew-wnet": "edgecervix.training.methods.wnet:EW_WNET",
    "ct-wnet": "edgecervix.training.methods.wnet:CT_WNET",
    "ncut-wnet": "edgecervix.training.methods.wnet:NCUT_WNET",
    "feature-clustering": "edgecervix.training.methods.wnet:FEATURE_CLUSTERING",
}


def recipes_of(method: str) -> Method:
    if method not in METHODS:
        raise InputError(f"There is no method '{method}'. Use one of {', '.join(METHODS)}.")
    return resolve_name(METHODS[method])


def recipe_of(request: TrainingRequest[Any]) -> Recipe:
    return recipes_of(request.method)[request.recipe]


def training_request(
    method: str, recipe: str | None, out: Path, *, gated: bool = True, **options: Any
) -> TrainingRequest[Any]:
    """Refuses a recipe that the method lacks, and an option that means nothing to the recipe."""
    recipes = recipes_of(method)
    recipe = recipe or next(iter(recipes))
    if recipe not in recipes:
        raise InputError(f"{method} has no {recipe} recipe. Use {' or '.join(recipes)}.")
    takes = {name: {field.name for field in fields(one.options)} for name, one in recipes.items()}
    given = {name: value for name, value in options.items() if value is not None}
    for name in sorted(given.keys() - takes[recipe]):
        other = next((other for other, names in takes.items() if name in names), None)
        raise InputError(
            f"--{name.replace('_', '-')} means nothing to {method} by the {recipe} recipe."
            f" Leave it out{f', or add --recipe {other}' if other else ''}."
        )
    if (size := given.get("size")) and size % (multiple := recipes[recipe].size_multiple):
        raise InputError(f"--size {size} is not a multiple of {multiple}. Try {size - size % multiple}.")
    return TrainingRequest(method, recipe, out, recipes[recipe].options(**given), gated)
