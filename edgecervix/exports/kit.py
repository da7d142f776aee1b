"""A kit for embedding a model in other software: its gated graphs, its terms, test vectors and a C++ reference."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from edgecervix.core.choices import Precision, Variant
from edgecervix.core.errors import CheckError, InputError, bullets, needs_extra
from edgecervix.core.files import check_output_folder, read_bytes, sha256, write_file
from edgecervix.core.identity import software_version
from edgecervix.core.progress import Progress, silent
from edgecervix.data.dataset import Sample
from edgecervix.engines.gate.evidence import Evidence
from edgecervix.engines.gate.settings import GateSettings
from edgecervix.engines.rewrite.variants import run_as_written
from edgecervix.exports.vectors import frame_files, probe_files, settings_file
from edgecervix.formats.gate import Gate
from edgecervix.formats.model import Model, ModelInfo
from edgecervix.formats.stored import Record, Stored, read_stored
from edgecervix.inference.self_test import self_test

MANIFEST = "kit.json"
_CARD = "MODEL_CARD.md"
_SOURCES = Path(__file__).with_name("reference")


class KitGraph(Record):
    gate: Gate
    self_test_error: float
    self_test_tolerance: float


class KitManifest(Stored):
    software_version: str
    model: ModelInfo
    graphs: dict[str, KitGraph]
    left_out: dict[str, str]  # why, by graph
    files: dict[str, str]  # SHA-256, by path


@dataclass(frozen=True)
class Kit:
    manifest: KitManifest
    files: Mapping[str, bytes]

    def save(self, folder: Path) -> None:
        """It replaces an earlier kit, but never a file that a person has written or edited. The manifest goes last."""
        earlier = _earlier_files(folder)
        present = {
            name: sha256(read_bytes(folder / name))
            for name in earlier | self.manifest.files
            if (folder / name).exists()
        }
        theirs = [
            name for name, held in present.items() if held not in (earlier.get(name), self.manifest.files.get(name))
        ]
        if theirs:
            raise InputError(
                f"{folder} holds files that are not as export wrote them, and they would be lost:\n{bullets(theirs)}\n"
                "Name another --out, or move them away."
            )
        for name, data in self.files.items():
            write_file(folder / name, data)
        for name in present.keys() - self.files.keys():
            (folder / name).unlink()
        write_file(folder / MANIFEST, self.manifest.to_json())


def check_kit_folder(folder: Path, model: Model) -> None:
    check_output_folder(folder)
    if folder.resolve() == model.path.resolve():
        raise InputError(f"{folder} holds the model. Give the kit a folder of its own with --out.")


def make_kit(model: Model, samples: Sequence[Sample] = (), *, ncnn: bool = False, progress: Progress = silent) -> Kit:
    """With `samples` the gate is measured on them, and without it is inherited. A graph that fails it is left out."""
    evidence = Evidence(model, samples, GateSettings(), progress)
    graphs, left_out, files = {}, {}, {}
    for variant in Variant:
        try:
            verdict = evidence.verdict(variant).probed(model.probes)
            _require(verdict.gate)
            with closing(run_as_written(verdict.graph)) as runner:
                error = self_test(runner, model.probes, variant.precision, verdict.tolerance)
        except (InputError, CheckError) as refusal:
            if variant is Variant.FP32:
                raise CheckError(f"The FP32 graph of {model.path} is unfit: {refusal}") from refusal
            left_out[str(variant)] = str(refusal)
            continue
        graphs[str(variant)] = KitGraph(gate=verdict.gate, self_test_error=error, self_test_tolerance=verdict.tolerance)
        files[f"graphs/{variant}.onnx"] = verdict.graph.SerializeToString()
    if ncnn:
        progress("Converting for ncnn")
        graphs["ncnn"], converted = _for_ncnn(model, evidence)
        files |= {f"ncnn/{name}": data for name, data in converted.items()}
    files |= _support(model, {name: graph.self_test_tolerance for name, graph in graphs.items()})
    checksums = {name: sha256(data) for name, data in files.items()}
    manifest = KitManifest(
        software_version=software_version(), model=model.info, graphs=graphs, left_out=left_out, files=checksums
    )
    return Kit(manifest, files)


def _require(gate: Gate) -> None:
    if not gate.passed:
        raise CheckError(f"the {gate.source} gate failed: {'; '.join(gate.failures)}")


def _for_ncnn(model: Model, evidence: Evidence) -> tuple[KitGraph, dict[str, bytes]]:
    size_wh = model.info.size_wh
    with needs_extra("ncnn", "--ncnn"):
        from edgecervix.exports.ncnn import RAN_ON, NcnnRunner, convert

        files = convert(model.graph, size_wh)
    verdict = evidence.verdict(Variant.FP32, lambda _: NcnnRunner(files, size_wh), RAN_ON)
    with closing(NcnnRunner(files, size_wh)) as runner:
        try:
            _require(verdict.gate)
            error = self_test(runner, model.probes, Precision.FP32)
        except CheckError as refusal:
            raise CheckError(f"In ncnn, {refusal}. Nothing was written. Leave out --ncnn.") from refusal
    return KitGraph(gate=verdict.gate, self_test_error=error, self_test_tolerance=verdict.tolerance), files


def _support(model: Model, tolerances: Mapping[str, float]) -> Iterator[tuple[str, bytes]]:
    yield "TERMS.md", _terms(model.info).encode()
    if (card := model.path / _CARD).is_file():
        yield _CARD, read_bytes(card)
    yield "settings.json", settings_file(model.info)
    for name, data in (*probe_files(model, tolerances), *frame_files(model)):
        yield f"vectors/{name}", data
    for source in sorted(filter(Path.is_file, _SOURCES.glob("[!.]*"))):
        yield source.name if source.suffix == ".md" else f"reference/{source.name}", read_bytes(source)


def _terms(model: ModelInfo) -> str:
    lines = [f"# Terms of the model {model.name}", ""]
    if model.research_only:
        lines += ["**For research and evaluation only.** It may not go into a product.", ""]
    lines += ["It finds a region and diagnoses nothing. Its graphs carry the terms of all that it was made from:", ""]
    lines += [f"- {ancestor.name}: {ancestor.terms}" for ancestor in model.ancestry] or ["- Nothing is recorded."]
    return "\n".join([*lines, "", "The code in `reference/` is under the Apache License 2.0.", ""])


def _earlier_files(folder: Path) -> dict[str, str]:
    if not (folder / MANIFEST).exists():
        return {}
    listed = read_stored(KitManifest, folder / MANIFEST, "Name another --out.").files
    return {name: held for name, held in listed.items() if (folder / name).resolve().is_relative_to(folder.resolve())}
