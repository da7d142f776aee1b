"""Calibrates and gates the shipped starter's graph again, for a change in the path from pixels to outline.

python -m tools.starter.repackage DATA
"""

from dataclasses import replace
from pathlib import Path

import onnx
import typer

from edgecervix.data.dataset import pooled
from edgecervix.data.splits import shuffled
from edgecervix.engines.packaging import new_model, with_gates
from edgecervix.formats.behaviour import Behaviour
from edgecervix.formats.model import Model
from edgecervix.training.behaviour import measured
from tools.starter.parts import parts


def main(data: Path) -> None:
    shipped, sets = Model.open(), parts(data)
    info = shipped.info.model_dump(exclude={"sha256", "size_wh", "behaviour"})

    def packaged(behaviour: Behaviour) -> Model:
        return new_model(onnx.load_from_string(shipped.graph), shipped.path, behaviour=behaviour, **info)

    val = pooled(sets.val.values())
    model = packaged(measured(packaged(Behaviour(zooms=True)), val))
    gate_on = [*val, *(sample for dataset in sets.train.values() for sample in shuffled(dataset)[:135])]
    model = with_gates(model, gate_on, progress=print)
    kept = {"training": shipped.manifest.training, "weights_sha256": shipped.manifest.weights_sha256}
    replace(model, manifest=model.manifest.model_copy(update=kept)).save()


if __name__ == "__main__":
    typer.run(main)
