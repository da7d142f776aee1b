"""The share of a training step that is spent on making its examples."""

import tempfile
from pathlib import Path
from time import perf_counter

from edgecervix.data.readers.layouts import open_dataset
from edgecervix.networks.edgenet import EdgeNet
from edgecervix.training.data.batches import Examples, pools_of
from edgecervix.training.loop import Schedule, fit


def waiting_share(dataset: Path, steps: int = 60) -> float:
    """On a CPU the examples are made between steps, so the same ones are timed alone, and then within training."""
    pools, plan = pools_of(open_dataset(dataset).samples), Schedule(steps)
    examples = Examples(pools, plan.size_wh, plan.seed, range(steps * plan.batch))
    for _ in ("fills the cache of decoded pictures", "is timed"):
        started = perf_counter()
        for index in range(len(examples)):
            examples[index]
        alone = perf_counter() - started
    with tempfile.TemporaryDirectory() as folder:
        network, started = EdgeNet(), perf_counter()
        fit(network, pools, [], plan, Path(folder))
        return alone / (perf_counter() - started)
