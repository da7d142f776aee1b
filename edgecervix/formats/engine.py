"""An engine's folder. Files are named by their checksums and the manifest is replaced last, so it is always whole."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from edgecervix.core.choices import BackendName, Precision
from edgecervix.core.errors import InputError
from edgecervix.core.files import check_output_folder, write_file
from edgecervix.formats.gate import Gate
from edgecervix.formats.model import ModelInfo, read_checked
from edgecervix.formats.stored import Stored, read_stored

MANIFEST = "engine.json"
DEFAULT_ROOT = Path("trt_engines")
_OUR_FILES = re.compile(r"(engine-[0-9a-f]{12}\.bin|probes-[0-9a-f]{12}\.npz|\.[0-9a-f]{12}\.partial)")
_SHA256 = "^[0-9a-f]{64}$"


class EngineManifest(Stored):
    format_version: int = 2
    backend: BackendName
    precision: Precision
    gate: Gate
    lifted_layers: list[str]
    has_run: bool  # false where it was built with no device to run it on
    self_test_error: float | None
    self_test_tolerance: float | None = Field(default=None, gt=0, lt=1)
    latency_ms: float | None
    threads: int = Field(ge=1)
    runtime: str
    device: str | None
    sha256: str = Field(pattern=_SHA256)
    probes_sha256: str = Field(pattern=_SHA256)
    graph_hash: str
    model: ModelInfo
    model_arguments: list[str]  # what names the model to build-engine; none for the starter
    shortfalls: list[str] = Field(default_factory=list)  # why `auto` settled for less; said whenever it loads
    try_again: list[BackendName] = Field(default_factory=list)  # for a cached engine: those that may yet do better

    @property
    def engine_file(self) -> str:
        return f"engine-{self.sha256[:12]}.bin"

    @property
    def probes_file(self) -> str:
        return f"probes-{self.probes_sha256[:12]}.npz"

    @property
    def default_name(self) -> str:
        return "-".join([re.sub(r"[^\w.-]+", "_", self.model.name), self.backend, self.precision])

    def rebuild_advice(self, folder: Path) -> str:
        options = ["--backend", self.backend, "--precision", self.precision, "--out", str(folder)]
        data = " --data DATASET" if self.gate.source == "measured" else ""
        return f"Rebuild it: {shlex.join(['edgecervix', 'build-engine', *self.model_arguments, *options])}{data}"

    def __str__(self) -> str:
        return f"model {self.model}, backend {self.backend}, precision {self.precision}"


@dataclass(frozen=True)
class Engine:
    manifest: EngineManifest
    data: bytes
    probes: bytes

    @classmethod
    def open(cls, folder: Path) -> "Engine":
        manifest = read_engine_manifest(folder)
        advice = manifest.rebuild_advice(folder)
        try:
            data = read_checked(folder / manifest.engine_file, manifest.sha256, advice)
            return cls(manifest, data, read_checked(folder / manifest.probes_file, manifest.probes_sha256, advice))
        except InputError:
            if read_engine_manifest(folder) == manifest:
                raise
        return cls.open(folder)  # a build replaced it while it was being read

    def save(self, folder: Path) -> None:
        from filelock import FileLock

        check_engine_folder(folder)
        folder.mkdir(parents=True, exist_ok=True)
        files = {self.manifest.engine_file: self.data, self.manifest.probes_file: self.probes}
        with FileLock(folder / ".lock"):
            for name, data in files.items():
                write_file(folder / name, data)
            write_file(folder / MANIFEST, self.manifest.to_json())
            for old in folder.iterdir():
                if _OUR_FILES.fullmatch(old.name) and old.name not in files:
                    old.unlink()


def read_engine_manifest(folder: Path) -> EngineManifest:
    advice = f"Rebuild it: edgecervix build-engine MODEL --out {shlex.quote(str(folder))}"
    return read_stored(EngineManifest, folder / MANIFEST, advice)


def engine_files_in(folder: Path) -> list[str]:
    names = sorted(path.name for path in folder.iterdir())
    return [name for name in names if name == MANIFEST or (_OUR_FILES.fullmatch(name) and name[0] != ".")]


def check_engine_folder(folder: Path) -> None:
    check_output_folder(folder)
    if (folder / "model.json").exists():
        raise InputError(f"{folder} holds a model. Give the engine a folder of its own with --out.")
