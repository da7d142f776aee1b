"""The guided recipe's training images: each with a mask from the guide. No label is read."""

from collections.abc import Sequence

from edgecervix.core.errors import CollapseError, InputError
from edgecervix.core.progress import Progress
from edgecervix.data.dataset import Sample
from edgecervix.data.splits import shuffled
from edgecervix.formats.model import Ancestor
from edgecervix.imaging.outlines import trace
from edgecervix.training.data.pseudo_labels import model_labelled
from edgecervix.training.label_free.guide import GUIDE, GUIDE_TERMS, guide_maps
from edgecervix.training.label_free.plan import GuidedOptions
from edgecervix.training.pretrained import ancestor

_LEAST_IMAGES = 20


def guide_ancestor(options: GuidedOptions) -> Ancestor:
    return ancestor(GUIDE, options.guide_weights, GUIDE_TERMS)


def guided_samples(options: GuidedOptions, samples: Sequence[Sample], progress: Progress) -> list[Sample]:
    if len(samples) < _LEAST_IMAGES:
        raise InputError(
            f"Learning without labels needs {_LEAST_IMAGES} images, and there are {len(samples)}. Add more."
        )
    progress(f"Guessing masks for {len(samples)} images")
    samples = shuffled(samples)
    maps = guide_maps(samples, options.share, options.guide_weights)
    results = (trace(logits, 1.0, (256, 256)) for logits in maps)
    guessed = [model_labelled(s, result) for s, result in zip(samples, results, strict=True) if result.found]
    if len(guessed) < len(samples) / 2:
        raise CollapseError(
            "The guide collapsed: it finds no region in most pictures, so there is no model."
            " Train on one device's pictures at a time, each with a cervix near its middle."
        )
    return guessed
