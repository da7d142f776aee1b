"""A run's folder: claimed at its start, and a finished model at its end."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
from torch import nn

from edgecervix.core.errors import InputError
from edgecervix.core.files import check_output_folder, read_json, sha256, write_file, write_json
from edgecervix.core.progress import Progress
from edgecervix.core.types import Image, Size
from edgecervix.data.dataset import Sample
from edgecervix.data.phantom import phantom
from edgecervix.engines.packaging import new_model, with_gates
from edgecervix.evaluation.scores import mean_mask
from edgecervix.formats.behaviour import Behaviour
from edgecervix.formats.model import MANIFEST, Ancestor, Model, mean_mask_rows
from edgecervix.training.behaviour import measured
from edgecervix.training.card import CARD, model_card
from edgecervix.training.data.augment import random_look
from edgecervix.training.export import export
from edgecervix.training.loop import deployed
from edgecervix.training.method import PAPER, TrainingRequest
from edgecervix.training.trainer import CHECKPOINT

FIRST_STAGE = "first-stage"
_RUN = "run.json"


@dataclass(frozen=True)
class Output:
    folder: Path
    method: str
    recipe: str | None
    ancestry: Sequence[Ancestor]
    gate_on: Sequence[Sample]
    tells_other_scenes: bool = False
    name: str | None = None
    held_out: Sequence[Sample] = ()  # to calibrate `expected_dice` on
    behaviour: Behaviour = field(default_factory=Behaviour)

    @classmethod
    def of(
        cls,
        request: TrainingRequest[Any],
        ancestry: Sequence[Ancestor],
        gate_on: Sequence[Sample],
        *,
        tells_other_scenes: bool = False,
    ) -> "Output":
        return cls(
            request.out, request.method, request.recipe, ancestry, gate_on if request.gated else [], tells_other_scenes
        )

    def claim(self, settings: Mapping[str, Any], samples: Iterable[Sample]) -> None:
        """A checkpoint is resumed only by the run that wrote it."""
        check_out(self.folder)
        identity = {
            **settings,
            "method": self.method,
            "recipe": self.recipe,
            "data": sha256(json.dumps([(s.name, s.mask_from is None) for s in samples]).encode()),
            "start": [ancestor.name for ancestor in self.ancestry],
        }
        if any(path.exists() for path in self._checkpoints()) and (self.folder / _RUN).exists():
            earlier = read_json(self.folder / _RUN)
            if changed := [key for key in identity if earlier.get(key) != identity[key]]:
                raise InputError(
                    f"{self.folder} holds an unfinished run with other settings ({', '.join(changed)})."
                    " Repeat its command to resume it, or name another folder with --out."
                )
        write_json(self.folder / _RUN, identity)

    def finish(
        self, network: nn.Module, size_wh: Size, samples: Sequence[Sample], notes: Mapping[str, Any], progress: Progress
    ) -> Model:
        """Export, calibrate, gate and save. `samples` were trained on, and `notes` say how."""
        # Stored in 16 bits, where they fit. Rounding first makes the graph and the weights the same network.
        state = {
            key: value.half() if value.is_floating_point() and value.ndim > 1 else value
            for key, value in network.state_dict().items()
        }
        network.load_state_dict(state)
        weights = safetensors.torch.save({key: value.contiguous() for key, value in state.items()})

        def varied(images: Iterable[Image]) -> Iterator[Image]:
            """So that the ranges also cover the stains and instruments that a device will show."""
            rng = np.random.default_rng(notes["seed"])
            for image in images:
                yield image
                yield random_look(rng, image, np.zeros(image.shape[:2], np.uint8))

        progress("Exporting")
        model = new_model(
            export(deployed(network, size_wh), size_wh, [phantom(seed)[0] for seed in range(3)]),
            self.folder,
            name=self.name or self.folder.resolve().name,
            method=self.method,
            recipe=self.recipe,
            tells_other_scenes=self.tells_other_scenes,
            ancestry=[*self.ancestry, *_labellers(samples)],
            behaviour=self.behaviour,
            mean_mask=mean_mask_rows(mean_mask([s for s in samples if not s.synthetic] or samples)),
        )
        info = model.info.model_copy(update={"behaviour": measured(model, self.held_out)})
        model = replace(model, manifest=model.manifest.model_copy(update={"model": info}))
        if self.gate_on:
            # The papers' recipes never train on such pictures, which would only widen the ranges.
            model = with_gates(model, self.gate_on, iter if self.recipe == PAPER else varied, progress)
        stored = {"training": {**notes, "images": len(samples)}, "weights_sha256": sha256(weights)}
        model = replace(model, manifest=model.manifest.model_copy(update=stored))
        write_file(self.folder / CARD, model_card(model.manifest))
        model.save(weights)
        for path in (*self._checkpoints(), self.folder / _RUN):
            path.unlink(missing_ok=True)
        if (self.folder / FIRST_STAGE).is_dir():
            (self.folder / FIRST_STAGE).rmdir()
        return model

    def _checkpoints(self) -> list[Path]:
        return [self.folder / CHECKPOINT, self.folder / FIRST_STAGE / CHECKPOINT]


def _labellers(samples: Iterable[Sample]) -> list[Ancestor]:
    """A model that learns from another's labels inherits its terms."""
    makers = dict.fromkeys(sample.made_by for sample in samples if sample.labelled)
    return [
        Ancestor(name=f"labels from {maker.name} ({maker.sha256[:12]})", terms=maker.terms) for maker in makers if maker
    ]


def check_out(out: Path) -> None:
    check_output_folder(out)
    if (out / MANIFEST).exists():
        raise InputError(f"{out} already holds a model, which is never overwritten. Name another folder with --out.")
