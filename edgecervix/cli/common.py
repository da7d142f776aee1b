"""The options and steps that several commands share."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgecervix.cli.output import complain, counted, say, table
from edgecervix.core.errors import InputError

if TYPE_CHECKING:
    from edgecervix.api import Segmenter
    from edgecervix.data.selection import Selection
    from edgecervix.formats.model import Model, ModelInfo

_ENGINE_HELP = "An engine's folder, or a model's. Default: the starter model."
DatasetsArgument = Annotated[
    list[Path], typer.Argument(metavar="DATASET...", help="Folders of images, with or without labels.")
]
EngineOption = Annotated[Path | None, typer.Option(help=_ENGINE_HELP)]
EnginesOption = Annotated[list[Path] | None, typer.Option("--engine", help=f"{_ENGINE_HELP} Repeat it to compare.")]
ClassOption = Annotated[
    list[str] | None,
    typer.Option("--class", help="A class that is part of the cervix, where labels have several. Repeatable."),
]
ExcludeOption = Annotated[Path | None, typer.Option(help="A list of files to leave out, as check-data writes it.")]
JsonOption = Annotated[Path | None, typer.Option("--json", help="Write the figures to this JSON file.")]
ReportOption = Annotated[Path | None, typer.Option(help="Write a report to this HTML file.")]
ImagesOption = Annotated[
    bool, typer.Option("--images", help="Put the worst pictures into the report. They are patients' data.")
]
ValOption = Annotated[list[Path] | None, typer.Option(help="Validate on this. Default: hold out whole cases.")]
ModelOutOption = Annotated[Path, typer.Option(help="The new model's folder. Repeat a killed command to resume it.")]
StepsOption = Annotated[int, typer.Option(min=1, max=10**8, help="Training steps.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**31, help="Seeds the split, the weights and the augmentation.")]


def load_segmenter(engine: Path | None) -> "Segmenter":
    from edgecervix.api import Segmenter

    segmenter = Segmenter.load(engine, progress=complain)
    say(f"Running {segmenter.manifest}{terms_note(segmenter.manifest.model)}")
    if engine is None:
        note_other_models()
    note_limits(segmenter.manifest.model)
    note_idle_accelerators()
    return segmenter


def chosen(engines: Sequence[Path] | None) -> Sequence[Path | None]:
    """None stands for the starter."""
    return list(engines or ()) or [None]


def terms_note(model: "ModelInfo") -> str:
    """To end the first line of a command that runs or builds the model."""
    return " (for research and evaluation only)" if model.research_only else ""


def note_limits(model: "ModelInfo") -> None:
    if not model.tells_other_scenes:
        say(f"{model.name} has no presence head: it may outline things that are no cervix.")


def note_idle_accelerators() -> None:
    from edgecervix.backends.registry import BACKENDS

    for notice in filter(None, (backend.idle_notice() for backend in BACKENDS.values())):
        complain(notice)


def selection(classes: Sequence[str] | None, exclude: Path | None) -> "Selection":
    from edgecervix.data.selection import Selection

    return Selection(classes or (), exclude, say, counted)


def note_other_models() -> None:
    from edgecervix.formats.engine import DEFAULT_ROOT, MANIFEST, read_engine_manifest

    for path in sorted(DEFAULT_ROOT.glob(f"*/{MANIFEST}")):
        with suppress(InputError):
            if (manifest := read_engine_manifest(path.parent)).model_arguments:
                say(f"This uses the starter model. {path.parent} holds {manifest.model.name}; name it to use that one.")


def print_model(model: "Model") -> None:
    from edgecervix.formats.gate import Limits

    rows = [
        (
            stored.variant,
            stored.comparison.images,
            None if (mean := stored.comparison.mean_agreement) is None else f"{mean:.4f}",
            len(stored.lifted),
            "; ".join(stored.comparison.failures(Limits())) or "passed",
        )
        for stored in model.manifest.gates.values()
    ]
    if rows:
        table(["graph", "images", "agreement with FP32", "lifted layers", "gate"], rows)
    else:
        say("Too few distinct pictures or cases show a cervix for the gate: FP16 and INT8 need build-engine --data.")
    say(f"Wrote model {model.info}, in FP32. Next:")
    say(f"edgecervix build-engine {shlex.quote(str(model.path))}")
