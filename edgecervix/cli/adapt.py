from pathlib import Path
from typing import Annotated

import typer

from edgecervix.cli import common
from edgecervix.cli.common import (
    ClassOption,
    DatasetsArgument,
    ExcludeOption,
    ModelOutOption,
    SeedOption,
    StepsOption,
    ValOption,
)
from edgecervix.cli.output import say, table
from edgecervix.core.errors import needs_extra


def adapt(
    datasets: DatasetsArgument,
    out: ModelOutOption,
    val: ValOption = None,
    model: Annotated[Path | None, typer.Option(help="The model to start from. Default: the starter.")] = None,
    steps: StepsOption = 600,
    seed: SeedOption = 0,
    classes: ClassOption = None,
    exclude: ExcludeOption = None,
) -> None:
    """Fine-tune a model on a site's own masks, boxes or unlabelled images."""
    from edgecervix.formats.model import Model

    with needs_extra("train", "Adapting"):
        from edgecervix.training import adapt as adapting
        from edgecervix.training.output import check_out

    check_out(out)
    parent = Model.open(model)
    say(f"Adapting model {parent.info.name}{common.terms_note(parent.info)}, judged in FP32 on ONNX Runtime")
    if model is None:
        common.note_other_models()
    samples, held_out = common.selection(classes, exclude).labelled_split(datasets, val or [], adapting.HELD_OUT, seed)
    if not (adapted := adapting.adapt(parent, samples, held_out, out, steps, seed, say)):
        return
    if adapted.unlabelled_used or adapted.unlabelled_left_out:
        say(
            f"The parent labelled {adapted.unlabelled_used} images,"
            f" and was unsure of {adapted.unlabelled_left_out}, which were left out."
        )
    if adapted.changes:
        rows = [(change.metric, change.gain.n, change.before, change.after, change.gain) for change in adapted.changes]
        table(["measure", "images", "before", "after", "paired gain (95% interval)"], rows)
    say(adapted.verdict)
    common.print_model(adapted.model)
