from pathlib import Path
from typing import Annotated, Any

import typer

from edgecervix.cli import common
from edgecervix.cli.common import ClassOption, DatasetsArgument, ExcludeOption, ModelOutOption, SeedOption, ValOption
from edgecervix.cli.output import say
from edgecervix.core.choices import Backbone, Method, Stages, TrainingRecipe, WholeStep
from edgecervix.core.errors import needs_extra
from edgecervix.training.request import Request, default_recipe

_RCNN, _LABEL_FREE = "Mask and MaskX R-CNN", "Without labels"


def _option(text: str, panel: str | None = None, **limits: Any) -> Any:
    return typer.Option(help=text, rich_help_panel=panel, case_sensitive=False, show_default=False, **limits)


def train(
    method: Annotated[Method, typer.Argument(case_sensitive=False, help="The kind of network.")],
    datasets: DatasetsArgument,
    out: ModelOutOption,
    val: ValOption = None,
    recipe: Annotated[
        TrainingRecipe | None, _option("Sets every default. Default: guided for ew-wnet, else quick, else paper.")
    ] = None,
    steps: Annotated[int | None, _option("Training steps.", min=1, max=10**8)] = None,
    size: Annotated[int | None, _option("The shorter side of the network's input.", min=32, max=1024)] = None,
    batch: Annotated[int | None, _option("Images in a step, on each device.", min=2, max=4096)] = None,
    seed: SeedOption = 0,
    encoder_weights: Annotated[Path | None, _option("The encoder's pretrained weights, for use offline.")] = None,
    classes: ClassOption = None,
    exclude: ExcludeOption = None,
    backbone: Annotated[Backbone | None, _option("The ResNet under the pyramid.", _RCNN)] = None,
    stages: Annotated[Stages | None, _option("How maskx-rcnn learns its mask head.", _RCNN)] = None,
    relax_boxes: Annotated[
        str | None,
        _option("Widen box-only labels by so many pixels, or by a random 0 to 35.", _RCNN, metavar="N|random"),
    ] = None,
    epochs: Annotated[int | None, _option("Epochs of the paper's recipe.", _LABEL_FREE, min=1, max=500)] = None,
    encoder_epochs: Annotated[
        int | None, _option("The paper's i: epochs of the encoder alone, in each cycle.", _LABEL_FREE, min=1, max=500)
    ] = None,
    whole_step: Annotated[WholeStep | None, _option("What the whole network's step spans.", _LABEL_FREE)] = None,
    whole_encoder_rate: Annotated[
        float | None, _option("The encoder's learning rate in that step.", _LABEL_FREE, min=0, max=1)
    ] = None,
    cervix_share: Annotated[
        float | None, _option("How much of your usual picture the cervix fills (0.5).", _LABEL_FREE, min=0.05, max=0.9)
    ] = None,
    guide_weights: Annotated[Path | None, _option("The guide's DINOv2 weights, for use offline.", _LABEL_FREE)] = None,
) -> None:
    """Train a model on masks, boxes or bare images, export it and gate its precisions."""
    request = Request(
        method,
        recipe or default_recipe(method),
        out,
        seed,
        size=size,
        batch=batch,
        steps=steps,
        encoder_weights=encoder_weights,
        backbone=backbone,
        stages=stages,
        relax_boxes=relax_boxes,
        epochs=epochs,
        encoder_epochs=encoder_epochs,
        whole_step=whole_step,
        whole_encoder_rate=whole_encoder_rate,
        cervix_share=cervix_share,
        guide_weights=guide_weights,
    )
    with needs_extra("train", "Training"):
        from edgecervix.data.splits import VALIDATION_SHARE
        from edgecervix.training import train as training
        from edgecervix.training.output import check_out

    check_out(out)
    say(f"Training {method} by the {request.recipe} recipe, in PyTorch")
    if request.label_free:
        samples, held_out = common.bare_training_data(datasets, val, classes, exclude)
    else:
        by_image = request.recipe is not TrainingRecipe.PAPER
        samples, held_out = common.training_data(
            datasets, val, classes, exclude, VALIDATION_SHARE, seed, by_image=by_image
        )
        if unlabelled := sum(not sample.labelled for sample in samples):
            say(f"{method} does not learn from the {unlabelled} images without labels; edgecervix adapt can.")
    if model := training.train(request, samples, held_out, say):
        common.print_model(model)
