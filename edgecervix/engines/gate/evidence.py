"""Writes a model's variants and says whether each is accurate: by measuring on images, or by a stored result."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass

import onnx
from onnx import ModelProto

from edgecervix.backends.base import Runner
from edgecervix.backends.onnxruntime import OnnxRunner
from edgecervix.core.choices import Variant
from edgecervix.core.errors import InputError
from edgecervix.core.progress import Progress, silent
from edgecervix.core.types import Image
from edgecervix.data.dataset import Sample
from edgecervix.engines.gate.images import GateImages
from edgecervix.engines.gate.repair import lift_fewest, rank_layers
from edgecervix.engines.gate.settings import GateSettings
from edgecervix.engines.rewrite.calibration import Calibration, calibrate
from edgecervix.engines.rewrite.variants import AS_WRITTEN, run_as_written, write_variant
from edgecervix.formats import graphs
from edgecervix.formats.gate import Gate
from edgecervix.formats.model import Model


@dataclass(frozen=True)
class Verdict:
    graph: ModelProto
    lifted: list[str]
    gate: Gate


class Evidence:
    def __init__(
        self,
        model: Model,
        samples: Sequence[Sample],
        settings: GateSettings,
        progress: Progress = silent,
        vary: Callable[[Iterable[Image]], Iterable[Image]] = iter,
    ) -> None:
        """`vary` may add altered and synthetic pictures to those kept for calibration."""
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
        images = self.images = GateImages(OnnxRunner(model.graph), samples, settings, calibrates=calibrates)
        if calibrates:
            progress(f"Calibrating on {len(images.spare)} images")
            self.ranges = calibrate(
                self._graph, lambda: vary(images.spare_images()), settings.calibration or Calibration()
            )

    def verdict(
        self, variant: Variant, run: Callable[[ModelProto], Runner] = run_as_written, ran_on: str = AS_WRITTEN
    ) -> Verdict:
        """`run` makes what is measured from a graph: the real engine, where one can run."""
        images = self.images
        if images is None:
            return self._inherited(variant)
        if variant is not Variant.FP32 and not self.ranges:
            raise InputError(
                f"The gate took all {len(images.cases)} images to get {self._settings.gate.min_images} with a cervix,"
                " in whole cases, and none is left for calibration. Give more images, of more cases."
            )

        def judge(lifted: list[str]) -> Gate:
            self._progress(f"Gating {variant}" + (f" with {len(lifted)} layers lifted" if lifted else ""))
            with closing(run(self._write(variant, lifted))) as runner:
                return Gate.judge("measured", images.compare(runner, ran_on), self._settings.gate)

        gate, repair = judge([]), self._settings.repair
        enough = sum(case.reference.found for case in images.cases) >= self._settings.gate.min_images
        if variant is Variant.FP32 and not enough:
            return self._inherited(variant)
        if gate.passed or variant is Variant.FP32 or not (repair.enabled and enough and images.spare):
            return Verdict(self._write(variant, []), [], gate)
        if variant not in self._rankings:
            self._rankings[variant] = rank_layers(
                self._graph, variant, self.ranges, images.spare_images(), self._progress
            )
        if repaired := lift_fewest(self._rankings[variant], repair.max_share, judge):
            return Verdict(self._write(variant, repaired[0]), *repaired)
        failures = [*gate.failures, f"lifting {repair.max_share:.0%} of the convolutions did not repair it"]
        return Verdict(self._write(variant, []), [], gate.model_copy(update={"failures": failures}))

    def _inherited(self, variant: Variant) -> Verdict:
        if variant is Variant.FP32:
            return Verdict(self._graph, [], Gate(source="reference", passed=True))
        for stored_hash, stored in self._model.manifest.gates.items():
            if (
                stored.variant is variant
                and graphs.graph_hash(graph := self._write(variant, stored.lifted)) == stored_hash
            ):
                return Verdict(graph, stored.lifted, Gate.judge("inherited", stored.comparison, self._settings.gate))
        raise InputError(
            f"{self._model.path} holds no gate result for its {variant} graph, so its accuracy is unknown."
            " Add --data DATASET to measure it, or use --precision fp32."
        )

    def _write(self, variant: Variant, lifted: list[str]) -> ModelProto:
        return write_variant(self._graph, variant, self.ranges, lifted)
