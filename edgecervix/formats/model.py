"""A model: one portable FP32 graph, with what a device needs to build and check an engine from it."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import Field

from edgecervix.core.choices import Variant
from edgecervix.core.errors import InputError
from edgecervix.core.files import read_bytes, sha256, write_file
from edgecervix.core.types import Array, Size
from edgecervix.formats.behaviour import Behaviour
from edgecervix.formats.gate import Comparison
from edgecervix.formats.stored import Record, Stored, read_stored

STARTER = Path(__file__).parent.parent / "starter"
MANIFEST, GRAPH, PROBES, WEIGHTS = "model.json", "model.onnx", "probes.npz", "weights.safetensors"
INPUT, LOGITS, PRESENCE = "image", "logits", "presence"
IMPORTED = "imported"  # the method of a plain ONNX file
OPSET, IR_VERSION = 19, 9
# The rules by which FP16 and INT8 graphs are written. A change in what they compute takes the next number, and the
# earlier rules stay, for the gate results that were measured under them.
REWRITING = 2
_COPY_AGAIN = "Copy the model's folder again, whole."


class Range(NamedTuple):
    low: float
    high: float
    peak: float  # the largest magnitude seen; a percentile may have put `low` and `high` within it


class Ancestor(Record):
    name: str
    terms: str


class StoredGate(Record):
    variant: Variant
    lifted: list[str]
    comparison: Comparison
    rewriting: int = 1
    probe_error: float | None = None  # of this graph as it is written; it sets the self-test's tolerance


class ModelInfo(Record):
    """What an engine carries along from its model."""

    name: str
    method: str
    recipe: str | None = None
    sha256: str  # of the graph's file
    size_wh: Size
    tells_other_scenes: bool  # false without a presence head: it may outline things that are no cervix
    ancestry: list[Ancestor]
    mean_mask: list[str] | None = None  # rows of hexadecimal bytes, for the baseline in `evaluate`
    behaviour: Behaviour = Behaviour()

    def __str__(self) -> str:
        return f"{self.name} ({self.method}, {self.recipe} recipe)" if self.recipe else self.name

    @property
    def research_only(self) -> bool:
        return any("research" in ancestor.terms.lower() for ancestor in self.ancestry)

    @property
    def terms(self) -> str:
        """Those of all its ancestors, each once."""
        return "; ".join(dict.fromkeys(term for ancestor in self.ancestry for term in ancestor.terms.split("; ")))

    def mean_mask_array(self) -> Array | None:
        rows = [list(bytes.fromhex(row)) for row in self.mean_mask or []]
        return np.array(rows, np.float32) / 255 if rows else None


def mean_mask_rows(mean: Array | None) -> list[str] | None:
    return None if mean is None else [row.tobytes().hex() for row in np.rint(mean * 255).astype(np.uint8)]


class ModelManifest(Stored):
    format_version: int = 2
    model: ModelInfo
    probes_sha256: str
    weights_sha256: str | None = None
    training: dict[str, int | float | str | bool] = Field(default_factory=dict)
    ranges: dict[str, Range] = Field(default_factory=dict)
    gates: dict[str, StoredGate] = Field(default_factory=dict)  # by the hash of the graph that was measured


@dataclass(frozen=True)
class Model:
    manifest: ModelManifest
    graph: bytes
    probes: bytes
    path: Path

    @property
    def info(self) -> ModelInfo:
        return self.manifest.model

    @classmethod
    def open(cls, folder: Path | None = None) -> "Model":
        """The starter, without a folder."""
        folder = folder or STARTER
        manifest = read_model_manifest(folder)
        graph = read_checked(folder / GRAPH, manifest.model.sha256, _COPY_AGAIN)
        return cls(manifest, graph, read_checked(folder / PROBES, manifest.probes_sha256, _COPY_AGAIN), folder)

    def weights(self) -> bytes:
        if self.manifest.weights_sha256 is None:
            raise InputError(f"{self.path} holds no trainable weights. Start from a model that edgecervix trained.")
        return read_checked(self.path / WEIGHTS, self.manifest.weights_sha256, _COPY_AGAIN)

    def save(self, weights: bytes | None = None) -> None:
        """The manifest goes last: a folder without one is no model."""
        write_file(self.path / GRAPH, self.graph)
        write_file(self.path / PROBES, self.probes)
        if weights:
            write_file(self.path / WEIGHTS, weights)
        write_file(self.path / MANIFEST, self.manifest.to_json())


def read_model_manifest(folder: Path) -> ModelManifest:
    if not (folder / MANIFEST).is_file():
        cause = f"has no {MANIFEST}" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {cause}. Name a folder that edgecervix train or adapt finished.")
    return read_stored(ModelManifest, folder / MANIFEST, _COPY_AGAIN)


def read_checked(path: Path, checksum: str, way_out: str) -> bytes:
    if not path.is_file():
        raise InputError(f"{path} is missing.\n{way_out}")
    data = read_bytes(path)
    if sha256(data) != checksum:
        raise InputError(f"{path} is cut off or changed: its checksum differs from the manifest's.\n{way_out}")
    return data
