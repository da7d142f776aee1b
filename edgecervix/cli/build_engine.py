import math
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgecervix.cli import common
from edgecervix.cli.common import ClassOption, ExcludeOption, ImagesOption, ReportOption
from edgecervix.cli.output import activity, say, table, transcript
from edgecervix.core.choices import BackendName, Choice, Precision
from edgecervix.core.errors import InputError

if TYPE_CHECKING:
    from edgecervix.formats.model import Model


class Channels(Choice):
    RGB = "rgb"
    BGR = "bgr"


def build_engine(
    model: Annotated[
        Path | None, typer.Argument(help="A model's folder, or a plain .onnx file. Default: the starter.")
    ] = None,
    backend: Annotated[BackendName, typer.Option(case_sensitive=False)] = BackendName.AUTO,
    precision: Annotated[Precision, typer.Option(case_sensitive=False)] = Precision.AUTO,
    data: Annotated[list[Path] | None, typer.Option(help="Measure the gate on these images. Repeatable.")] = None,
    out: Annotated[Path | None, typer.Option(help="Default: trt_engines/<model>-<backend>-<precision>.")] = None,
    settings_file: Annotated[
        Path | None,
        typer.Option("--settings", "--recipe", help="Gate, calibration and repair settings in a TOML file."),
    ] = None,
    report: ReportOption = None,
    images: ImagesOption = False,
    classes: ClassOption = None,
    exclude: ExcludeOption = None,
    size: Annotated[str | None, typer.Option(help="For an .onnx file: its input, as WIDTHxHEIGHT.")] = None,
    channels: Annotated[
        Channels | None, typer.Option(case_sensitive=False, help="For an .onnx file: its order.")
    ] = None,
    mean: Annotated[str | None, typer.Option(help="For an .onnx file: it takes (pixel / 255 - mean) / std.")] = None,
    std: Annotated[str | None, typer.Option(help="Like --mean: one number, or three with commas.")] = None,
    cervix_channel: Annotated[
        int | None, typer.Option(min=0, help="For an .onnx file with several classes: the cervix's, from 0.")
    ] = None,
    onnx_output: Annotated[str | None, typer.Option(help="For an .onnx file with several outputs: the map's.")] = None,
) -> None:
    """Build the fastest engine that keeps the model's accuracy."""
    from edgecervix.core.files import check_outputs, write_file
    from edgecervix.core.schema import read_settings
    from edgecervix.data.dataset import pooled
    from edgecervix.engines.gate.settings import GateSettings
    from edgecervix.engines.search import BuildRequest, build
    from edgecervix.formats.engine import DEFAULT_ROOT, check_engine_folder
    from edgecervix.reports.build import CANDIDATE_COLUMNS, build_report, candidate_row, gate_summary

    check_engine_folder(out or DEFAULT_ROOT)
    check_outputs([report], [model, settings_file, exclude])
    if images and not (report and data):
        raise InputError("--images puts pictures from --data into a --report. Give both.")
    settings = read_settings(GateSettings, settings_file) if settings_file else GateSettings()
    given = {"--size": size, "--channels": channels, "--mean": mean, "--std": std}
    given |= {"--cervix-channel": None if cervix_channel is None else str(cervix_channel), "--onnx-output": onnx_output}
    import_options = {name: str(value) for name, value in given.items() if value is not None}
    opened = _open_model(model, import_options)
    say(f"Building engines of model {opened.info.name}{common.terms_note(opened.info)}")
    with transcript() as warnings:
        datasets = common.selection(classes, exclude).to_learn_from(data or [])
        if data and not pooled(datasets):
            raise InputError("--data holds no images that may be used. Name another dataset.")
        if report:
            check_outputs([report], (file for dataset in datasets for file in dataset.files))
            _check_report(report, [opened.path, *(data or ())], out)
        if model is None:
            common.note_other_models()
        common.note_limits(opened.info)
        common.note_idle_accelerators()

        arguments = [f"{name}={value}" for name, value in import_options.items()]
        with activity() as progress:
            outcome = build(opened, BuildRequest(backend, precision, pooled(datasets), settings, arguments), progress)
        if outcome.candidates:
            table(CANDIDATE_COLUMNS, [candidate_row(candidate, outcome) for candidate in outcome.candidates])
        for warning in outcome.warnings():
            say(warning)
    if outcome.own_accuracy and not outcome.refusal:
        say(str(outcome.own_accuracy))
    if report:
        names = [f"{dataset.name} ({len(dataset)} files)" for dataset in datasets]
        write_file(report, build_report(outcome, settings.gate, names, warnings, with_images=images))
        say(f"Wrote {report}")
    engine = outcome.require_best()
    engine.save(folder := out or DEFAULT_ROOT / engine.manifest.default_name)
    say(gate_summary(engine.manifest.gate))
    say(f"Wrote {folder}: {engine.manifest}. Run it:")
    say(f"edgecervix stream --engine {shlex.quote(str(folder))} --camera 0")


def _check_report(report: Path, inputs: list[Path], out: Path | None) -> None:
    """A dataset or a model also has files that this command does not read, such as a test split or weights."""
    from edgecervix.formats.engine import MANIFEST

    target = report.resolve()
    if out and target in (out.resolve(), *out.resolve().parents, out.resolve() / MANIFEST):
        raise InputError(f"{report} is where the engine goes. Name another file for --report.")
    if report.exists() and report.suffix.lower() not in (".html", ".htm"):
        for source in inputs:
            if (source if source.is_dir() else source.parent).resolve() in (
                *target.parents,
                *report.absolute().parents,
            ):
                raise InputError(f"{report} lies with {source} and would be overwritten. Name an .html file.")


def _open_model(path: Path | None, options: dict[str, str]) -> "Model":
    from edgecervix.core.sizes import parse_size
    from edgecervix.formats.model import MANIFEST, Model

    if path is None or path.suffix.lower() != ".onnx" or path.is_dir():
        if options:
            raise InputError(
                f"{next(iter(options))} is for a plain .onnx file. A model's folder knows its own; remove it."
            )
        return Model.open(path)
    if not path.is_file():
        raise InputError(f"{path} does not exist. Name a model's folder or an .onnx file.")
    if path.name == "model.onnx" and (path.parent / MANIFEST).exists() and not options:
        return Model.open(path.parent)
    from edgecervix.engines.importing import Preprocessing, import_onnx, missing_options

    if not ("--size" in options and "--channels" in options):
        raise missing_options(
            path, [name for name in ("--size", "--channels", "--mean", "--std") if name not in options]
        )
    channel = int(options["--cervix-channel"]) if "--cervix-channel" in options else None
    mean, std = (_triple(name, options[name]) if name in options else None for name in ("--mean", "--std"))
    size_wh, rgb = parse_size(options["--size"]), options["--channels"] == "rgb"
    return import_onnx(path, Preprocessing(size_wh, rgb, mean, std, channel, options.get("--onnx-output")))


def _triple(option: str, text: str) -> tuple[float, ...]:
    try:
        values = tuple(float(part) for part in text.replace(",", " ").split())
    except ValueError:
        values = ()
    if len(values) not in (1, 3) or not all(
        math.isfinite(v) and v <= 1 and (v > 0 or (v == 0 and option == "--mean")) for v in values
    ):
        raise InputError(
            f"{option} {text} is not one or three numbers up to 1. Divide values of the 0 to 255 scale by 255."
        )
    return values * (3 // len(values))
