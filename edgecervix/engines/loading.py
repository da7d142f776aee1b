"""Opens an engine for use, or finds a model's in the cache. Imports onnx only when it has to build."""

from pathlib import Path

from edgecervix.backends.base import Runner
from edgecervix.backends.registry import BACKENDS
from edgecervix.core.cache import cache_folder
from edgecervix.core.errors import CheckError, EdgeCervixError, InputError
from edgecervix.core.files import sha256
from edgecervix.core.hardware import cpu_kind
from edgecervix.core.progress import Progress
from edgecervix.formats import engine as engine_files
from edgecervix.formats import model as model_files
from edgecervix.formats.engine import Engine, EngineManifest
from edgecervix.formats.model import Model
from edgecervix.inference.self_test import self_test


def load(folder: Path | None, progress: Progress) -> tuple[Runner, EngineManifest]:
    """An engine's folder, a model's, or None for the starter. `progress` hears only what a user should know."""
    if folder is None or (folder / model_files.MANIFEST).is_file():
        return _cached(Model.open(folder), progress)
    if (folder / engine_files.MANIFEST).is_file():
        return _start(Engine.open(folder), folder)
    if folder.suffix.lower() == ".onnx" and folder.is_file():
        raise InputError(f"{folder} is a graph, not an engine. Build one first: edgecervix build-engine {folder}")
    cause = "holds neither engine.json nor model.json" if folder.exists() else "does not exist"
    raise InputError(f"{folder} {cause}. Name a folder from edgecervix build-engine, train or adapt.")


def _start(engine: Engine, folder: Path) -> tuple[Runner, EngineManifest]:
    manifest, advice = engine.manifest, engine.manifest.rebuild_advice(folder)
    if manifest.backend not in BACKENDS or not manifest.gate.passed:
        raise InputError(f"{folder} has not passed a gate on any backend.\n{advice}")
    backend = BACKENDS[manifest.backend]
    runtime = backend.runtime()
    if manifest.runtime != str(runtime):
        raise InputError(f"{folder} was built with {manifest.runtime}, but {runtime} is installed.\n{advice}")
    if runtime.device and manifest.device not in (None, runtime.device):
        raise InputError(f"{folder} was built for {manifest.device}, but this is {runtime.device}.\n{advice}")
    try:
        runner = backend.load(engine.data, manifest.precision, manifest.threads)
    except InputError as error:
        raise InputError(f"{folder} cannot run here. {error}") from error
    except EdgeCervixError as error:
        raise InputError(f"{folder} cannot run here. {error}\n{advice}") from error
    try:
        self_test(runner, engine.probes, manifest.precision)
    except CheckError as error:
        runner.close()
        raise CheckError(f"{folder} does not compute what its model does: {error}.\n{advice}") from error
    return runner, manifest


def _cached(model: Model, progress: Progress) -> tuple[Runner, EngineManifest]:
    # A new runtime or GPU may change which engine is best, so it changes the key.
    machine = [cpu_kind(), *(backend.fingerprint() for backend in BACKENDS.values())]
    folder = cache_folder() / "engines" / sha256(f"{model.manifest.to_json()}{machine}".encode())[:16]
    if (folder / engine_files.MANIFEST).exists():
        try:
            return _start(Engine.open(folder), folder)
        except EdgeCervixError as error:
            progress(f"The cached engine is stale: {str(error).splitlines()[0]}")

    from edgecervix.engines.search import BuildRequest, build

    progress(f"Building the fastest engine of {model.info.name} for this machine, once")
    engine = build(model, BuildRequest()).require_best()
    try:
        engine.save(folder)
    except (OSError, InputError) as error:
        progress(f"The cached engine cannot be written ({error}). Set EDGECERVIX_CACHE to a writable folder.")
    return _start(engine, folder)
