"""Finds the layers that a lower precision harms, and lifts the fewest that pass the gate."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing

import numpy as np
from onnx import ModelProto

from edgecervix.core.choices import Variant
from edgecervix.core.progress import Progress
from edgecervix.core.types import Array, Image
from edgecervix.engines.rewrite.variants import run_as_written, write_variant
from edgecervix.formats import graphs
from edgecervix.formats.gate import Gate
from edgecervix.formats.model import Range
from edgecervix.imaging.images import size_of
from edgecervix.imaging.outlines import probabilities
from edgecervix.imaging.sampling import shrink


def rank_layers(
    model: ModelProto, variant: Variant, ranges: Mapping[str, Range], pictures: Sequence[Image], progress: Progress
) -> list[str]:
    """Most harmful first. Each is lowered alone, so that one culprit cannot hide behind another."""

    def outputs(graph: ModelProto) -> tuple[Array, Array]:
        maps, scores = [], []
        with closing(run_as_written(graph)) as runner:
            for picture in pictures:
                shrink(picture, size_of(runner.image), runner.image)
                logits, presence = runner.infer()
                maps.append(np.where(np.isfinite(logits), probabilities(logits), np.nan))
                scores.append(presence)
        return np.array(maps), np.array(scores)

    layers, expected, harm = graphs.convolutions(model), outputs(model), {}
    progress(f"Ranking {len(layers)} layers by the harm that {variant} does them")
    for layer in layers:
        got = outputs(write_variant(model, variant, ranges, set(layers) - {layer}))
        error = sum(float(np.mean((a - b) ** 2)) for a, b in zip(got, expected, strict=True))
        harm[layer] = error if np.isfinite(error) else np.inf
    return sorted(layers, key=lambda layer: -harm[layer])


def lift_fewest(
    ranking: Sequence[str], max_share: float, judge: Callable[[list[str]], Gate]
) -> tuple[list[str], Gate] | None:
    """None where lifting `max_share` of the layers is not enough."""
    for count in range(1, int(max_share * len(ranking) + 1e-9) + 1):
        lifted = list(ranking[:count])
        if (gate := judge(lifted)).passed:
            # The last was needed; those before it may only have ranked higher.
            for layer in lifted[-2::-1]:
                if (without := judge(fewer := [name for name in lifted if name != layer])).passed:
                    lifted, gate = fewer, without
            return lifted, gate
    return None
