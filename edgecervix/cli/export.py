from pathlib import Path
from typing import Annotated

import typer

from edgecervix.cli import common
from edgecervix.cli.common import ClassOption, ExcludeOption
from edgecervix.cli.output import activity, say, table
from edgecervix.core.errors import InputError


def export(
    out: Annotated[Path, typer.Option(help="The kit's folder.")],
    model: Annotated[Path | None, typer.Argument(help="A model's folder. Default: the starter.")] = None,
    data: Annotated[list[Path] | None, typer.Option(help="Measure the gate on these images. Repeatable.")] = None,
    ncnn: Annotated[bool, typer.Option("--ncnn", help="Also convert it for ncnn. Needs the ncnn extra.")] = False,
    classes: ClassOption = None,
    exclude: ExcludeOption = None,
) -> None:
    """Write a kit for embedding a model: its gated graphs, terms, test vectors and a C++ reference."""
    from edgecervix.data.dataset import pooled
    from edgecervix.exports.kit import check_kit_folder, make_kit
    from edgecervix.formats.model import Model

    opened = Model.open(model)
    check_kit_folder(out, opened)
    say(f"Exporting model {opened.info.name}{common.terms_note(opened.info)}")
    if model is None:
        common.note_other_models()
    common.note_limits(opened.info)
    samples = pooled(common.selection(classes, exclude).to_learn_from(data or []))
    if data and not samples:
        raise InputError("--data holds no images that may be used. Name another dataset.")
    with activity() as progress:
        kit = make_kit(opened, samples, ncnn=ncnn, progress=progress)
    kit.save(out)
    rows = []
    for name, graph in kit.manifest.graphs.items():
        seen = graph.gate.comparison
        agreement = seen and f"{seen.mean_agreement:.4f} on {seen.images} images"
        rows.append((name, graph.gate.source, agreement, f"{graph.self_test_error:.4f}"))
    table(["graph", "gate", "agreement with FP32", "self-test error"], rows)
    for name, reason in kit.manifest.left_out.items():
        say(f"Left out {name}: {reason}")
    say(f"Wrote {out}. To build its C++ reference, see {out / 'README.md'}")
