"""Writes a model's variants and says whether each is accurate: by measuring on images, or by a stored result."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, islice

import onnx
from onnx import ModelProto

from edgecervix.backends.base import Runner
from edgecervix.backends.onnxruntime import OnnxRunner
from edgecervix.core.choices import Variant
from edgecervix.core.errors import InputError
from edgecervix.core.progress import Progress, silent
from edgecervix.core.types import Image
from edgecervix.data.dataset import Sample
from edgecervix.data.synthetic.scenes import scene
from edgecervix.engines.gate.choosing import TooFewImagesError
from edgecervix.engines.gate.images import RANKING_IMAGES, Finding, GateImages
from edgecervix.engines.gate.repair import lift_fewest, rank_layers
from edgecervix.engines.gate.settings import GateSettings
from edgecervix.engines.rewrite.calibration import Calibration, calibrate
from edgecervix.engines.rewrite.stored_keys import stored_key
from edgecervix.engines.rewrite.variants import AS_WRITTEN, run_as_written, write_variant
from edgecervix.formats.gate import Gate
from edgecervix.formats.model import Model
from edgecervix.inference.self_test import probe_error, tolerance_for

_SCENES_FOR_CALIBRATION = 16
Vary = Callable[[Iterable[Image]], Iterable[Image]]


class NoGateError(InputError):
    """A model holds no gate result for a graph, and there are no images to measure one on."""


@dataclass(frozen=True)
class Verdict:
    variant: Variant
    graph: ModelProto
    lifted: list[str]
    gate: Gate
    findings: Sequence[Finding] = ()  # worst first, where the gate was measured
    probe_error: float | None = None  # of the graph as it is written

    @property
    def tolerance(self) -> float:
        """For the self-test of an engine of this graph."""
        return tolerance_for(self.variant.precision, self.probe_error)

    def probed(self, probes: bytes) -> "Verdict":
        """With its `probe_error`, which version 1 models do not store. Measuring it needs ONNX Runtime."""
        if self.probe_error is not None or self.variant is Variant.FP32:
            return self
        with closing(run_as_written(self.graph)) as runner:
            error = probe_error(runner, probes)
        return replace(self, probe_error=round(error, 6) if math.isfinite(error) else None)


class Evidence:
    def __init__(
        self,
        model: Model,
        samples: Sequence[Sample],
        settings: GateSettings,
        progress: Progress = silent,
        vary: Vary = iter,
    ) -> None:
        """`vary` may add to the pictures that are kept for calibration, which also sees them in other light."""
        self._model, self._settings, self._progress = model, settings, progress
        self._graph = onnx.load_from_string(model.graph)
        self.ranges = model.manifest.ranges
        self.images: GateImages | None = None
        self._rankings: dict[Variant, list[str]] = {}
        if not samples:
            if settings.calibration:
                raise InputError("The gate's settings ask for calibration, which needs images. Add --data DATASET.")
            return
        calibrates = settings.calibration is not None or not self.ranges
        progress("Running FP32 on the gate's images")
        images = self.images = GateImages(
            OnnxRunner(model.graph), samples, settings, calibrates=calibrates, behaviour=model.info.behaviour
        )

        def pictures() -> Iterator[Image]:
            return chain(
                vary(images.spare_inputs(in_other_light=False)),
                images.spare_inputs(in_other_light=True),
                map(scene, range(_SCENES_FOR_CALIBRATION * model.info.tells_other_scenes)),
            )

        if calibrates:
            progress(f"Calibrating on {len(images.spare)} images")
            self.ranges = (
                calibrate(self._graph, pictures, settings.calibration or Calibration()) if images.spare else {}
            )

    def verdict(
        self, variant: Variant, run: Callable[[ModelProto], Runner] = run_as_written, ran_on: str = AS_WRITTEN
    ) -> Verdict:
        """`run` makes what is measured from a graph: the real engine, where one can run."""
        images, limits, repair = self.images, self._settings.gate, self._settings.repair
        if images is None or (variant is Variant.FP32 and not images.enough):
            return self._inherited(variant)
        if variant is not Variant.FP32 and not self.ranges:
            raise TooFewImagesError(
                f"FP32 finds a cervix on {images.found_images} of {len(images.views)} distinct images. The gate needs"
                f" {limits.min_images}, in whole cases, and none is left for calibration."
                " Give more images, of more cases."
            )
        tried: dict[tuple[str, ...], Verdict] = {}

        def judge(lifted: list[str]) -> Gate:
            self._progress(f"Gating {variant}" + (f" with {len(lifted)} layers lifted" if lifted else ""))
            with closing(run(graph := write_variant(self._graph, variant, self.ranges, lifted))) as runner:
                comparison, findings = images.compare(runner, ran_on)
            gate = Gate.judge("measured", comparison, limits)
            if gate.passed or not lifted:
                tried[tuple(lifted)] = Verdict(variant, graph, lifted, gate, findings)
            return gate

        gate = judge([])
        if gate.passed or variant is Variant.FP32 or not (repair.enabled and images.enough and images.spare):
            return tried[()].probed(self._model.probes)
        if repaired := lift_fewest(self._ranking(variant, images), repair.max_share, judge):
            return tried[tuple(repaired[0])].probed(self._model.probes)
        failures = [*gate.failures, f"lifting {repair.max_share:.0%} of the convolutions did not repair it"]
        return replace(tried[()], gate=gate.model_copy(update={"failures": failures}))

    def _ranking(self, variant: Variant, images: GateImages) -> list[str]:
        if variant not in self._rankings:
            halves = (islice(images.spare_inputs(in_other_light=other), RANKING_IMAGES // 2) for other in (False, True))
            pictures = list(chain.from_iterable(halves))
            self._rankings[variant] = rank_layers(self._graph, variant, self.ranges, pictures, self._progress)
        return self._rankings[variant]

    def _inherited(self, variant: Variant) -> Verdict:
        if variant is Variant.FP32:
            return Verdict(variant, self._graph, [], Gate(source="reference", passed=True))
        results = {key: stored for key, stored in self._model.manifest.gates.items() if stored.variant is variant}
        for key, stored in results.items():
            graph = write_variant(self._graph, variant, self.ranges, stored.lifted, stored.rewriting)
            if stored_key(graph, self._graph, stored.rewriting) == key:
                gate = Gate.judge("inherited", stored.comparison, self._settings.gate)
                return Verdict(variant, graph, stored.lifted, gate, probe_error=stored.probe_error)
        cause = (
            f"has lost its gate: its stored result is for another {variant} graph than the one that is written now"
            if results
            else f"holds no gate result for its {variant} graph"
        )
        raise NoGateError(
            f"{self._model.path} {cause}, so that graph's accuracy is unknown."
            " Add --data DATASET to measure it, or use --precision fp32."
        )
