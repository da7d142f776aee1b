from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated, Any, get_args, get_type_hints

import typer

from edgecervix.cli import common
from edgecervix.cli.common import ClassOption, DatasetsArgument, ExcludeOption, ModelOutOption, ValOption
from edgecervix.cli.output import say
from edgecervix.core.errors import needs_extra
from edgecervix.training.registry import METHODS, recipe_of, recipes_of, training_request


def train_command() -> Callable[..., None]:
    """`train`, with the options that the registered methods declare."""
    recipes = "; ".join(f"{method}: {', '.join(recipes_of(method))}" for method in METHODS)

    def train(
        method: Annotated[str, typer.Argument(help=f"One of {', '.join(METHODS)}.")],
        datasets: DatasetsArgument,
        out: ModelOutOption,
        val: ValOption = None,
        recipe: Annotated[
            str | None, typer.Option(help=f"A set of defaults. Default: the method's first. {recipes}.")
        ] = None,
        classes: ClassOption = None,
        exclude: ExcludeOption = None,
        **options: Any,
    ) -> None:
        """Train a model on masks, boxes or bare images, export it and gate its precisions."""
        request = training_request(method.lower(), recipe and recipe.lower(), out, **options)
        with needs_extra("train", "Training"):
            from edgecervix.data.splits import VALIDATION_SHARE
            from edgecervix.training import train as training
            from edgecervix.training.output import check_out

        check_out(out)
        say(f"Training {request.method} by the {request.recipe} recipe, in PyTorch")
        chosen, selection = recipe_of(request), common.selection(classes, exclude)
        if chosen.label_free:
            samples, held_out = selection.label_free_split(datasets, val or [])
        else:
            samples, held_out = selection.labelled_split(
                datasets, val or [], VALIDATION_SHARE, request.options.seed, by_image=chosen.splits_by_image
            )
            if unlabelled := sum(not sample.labelled for sample in samples):
                say(f"{request.method} does not learn from the {unlabelled} unlabelled images; edgecervix adapt can.")
        if model := training.train(request, samples, held_out, say):
            common.print_model(model)

    *fixed, _ = signature(train).parameters.values()
    train.__signature__ = signature(train).replace(parameters=[*fixed, *_method_options()])  # type: ignore[attr-defined]
    return train


def _method_options() -> list[Parameter]:
    declared: dict[str, Any] = {}
    takers: dict[str, dict[str, None]] = {}
    for method in METHODS:
        for recipe in recipes_of(method).values():
            for name, annotation in get_type_hints(recipe.options, include_extras=True).items():
                declared[name] = annotation
                takers.setdefault(name, {})[method] = None
    parameters = []
    for name, annotation in declared.items():
        kind, option = get_args(annotation)
        text = option.help if len(takers[name]) == len(METHODS) else f"{option.help} For {', '.join(takers[name])}."
        typed = Annotated[kind | None, typer.Option(help=text, min=option.min, max=option.max, case_sensitive=False)]  # type: ignore[valid-type]
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=typed))
    return parameters
