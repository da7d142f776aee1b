"""Opens an engine for use, or finds a model's in the cache. Imports onnx only when it has to build."""

from dataclasses import replace
from pathlib import Path

from edgecervix.backends.base import DeviceLostError, Runner
from edgecervix.backends.registry import BACKENDS
from edgecervix.core.cache import cache_folder
from edgecervix.core.choices import BackendName
from edgecervix.core.errors import CheckError, EdgeCervixError, InputError
from edgecervix.core.files import sha256
from edgecervix.core.hardware import cpu_kind
from edgecervix.core.progress import Progress
from edgecervix.formats import engine as engine_files
from edgecervix.formats import model as model_files
from edgecervix.formats.engine import Engine, EngineManifest
from edgecervix.formats.model import Model
from edgecervix.inference.self_test import self_test


def load(folder: Path | None, progress: Progress, warn: Progress | None = None) -> tuple[Runner, EngineManifest]:
    """An engine's folder, a model's, or None for the starter.

    `progress` hears only what a user should know. Why the engine is slower than it could be goes to `warn`, if given.
    """
    if folder is None or (folder / model_files.MANIFEST).is_file():
        model = Model.open(folder)
        _check_for_engines(model.path, warn or progress)
        runner, manifest = _cached(model, progress)
    elif (folder / engine_files.MANIFEST).is_file():
        runner, manifest = _start(Engine.open(folder), folder)
    elif folder.suffix.lower() == ".onnx" and folder.is_file():
        raise InputError(f"{folder} is a graph, not an engine. Build one first: edgecervix build-engine {folder}")
    else:
        cause = "holds neither engine.json nor model.json" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {cause}. Name a folder from edgecervix build-engine, train or adapt.")
    for shortfall in manifest.shortfalls:
        (warn or progress)(shortfall)
    return runner, manifest


def _check_for_engines(folder: Path, warn: Progress) -> None:
    if strays := engine_files.engine_files_in(folder):
        raise InputError(
            f"{folder} holds both a model and an engine, so it is unclear which should run."
            f" Move {', '.join(strays)} to a folder of their own, and name that to run the engine."
        )
    for inner in sorted(folder.glob(f"*/{engine_files.MANIFEST}")):
        warn(f"This runs the model in {folder}, not the engine in {inner.parent}. Name that folder to run it.")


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
    except DeviceLostError:
        raise
    except InputError as error:
        raise InputError(f"{folder} cannot run here. {error}") from error
    except EdgeCervixError as error:
        raise InputError(f"{folder} cannot run here. {error}\n{advice}") from error
    try:
        self_test(runner, engine.probes, manifest.precision, manifest.self_test_tolerance)
    except CheckError as error:
        runner.close()
        raise CheckError(f"{folder} does not compute what its model does: {error}.\n{advice}") from error
    except EdgeCervixError:
        runner.close()
        raise
    return runner, manifest


def _cached(model: Model, progress: Progress) -> tuple[Runner, EngineManifest]:
    # A new runtime or GPU may change which engine is best, so it changes the key.
    machine = [cpu_kind(), *(backend.fingerprint() for backend in BACKENDS.values())]
    key = f"{model.manifest.to_json()}{machine}{model_files.REWRITING}"
    folder, retrying = cache_folder() / "engines" / sha256(key.encode())[:16], False
    if (folder / engine_files.MANIFEST).exists():
        try:
            cached = Engine.open(folder)
            if not (ready := [name for name in cached.manifest.try_again if _has_device(name)]):
                return _start(cached, folder)
            progress(f"Trying {' and '.join(ready)} again")
            retrying = cached.manifest.backend in ready
        except DeviceLostError:
            raise  # the engine is sound, and a new process will run it
        except EdgeCervixError as error:
            progress(f"The cached engine is stale: {str(error).splitlines()[0]}")

    from edgecervix.engines.search import BuildRequest, build

    progress(f"Building the fastest engine of {model.info.name} for this machine, once")
    outcome = build(model, BuildRequest())
    engine = outcome.require_best()
    # A better backend is tried at every start until it works. One that lacks only a precision gets one more try.
    least = BACKENDS[engine.manifest.backend].priority + retrying
    again = {c.backend for c in outcome.setbacks if BACKENDS[c.backend].priority >= least}
    again |= {name for name in outcome.unavailable if not BACKENDS[name].on_cpu}
    engine = replace(engine, manifest=engine.manifest.model_copy(update={"try_again": sorted(again)}))
    try:
        engine.save(folder)
    except (OSError, InputError) as error:
        progress(f"The cached engine cannot be written ({error}). Set EDGECERVIX_CACHE to a writable folder.")
    return _start(engine, folder)


def _has_device(name: BackendName) -> bool:
    try:
        return BACKENDS[name].probe().device is not None
    except InputError:
        return False
