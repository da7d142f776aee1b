"""Dividing images so that no patient lies on both sides."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence

from edgecervix.core.errors import InputError
from edgecervix.data.dataset import Dataset, Sample, pooled

VALIDATION_SHARE = 0.15


def shuffled(samples: Iterable[Sample], seed: int = 0) -> list[Sample]:
    """A random order that keeps cases together, and depends on neither a library's version nor the dataset's path."""
    return sorted(samples, key=lambda s: hashlib.sha256(f"{seed}:{s.case or s.name}".encode(errors="replace")).digest())


def split(datasets: Sequence[Dataset], share: float, seed: int = 0) -> tuple[list[Dataset], list[Dataset]]:
    """Hold out about `share` of each dataset, in whole cases. A case in several datasets lands on one side."""
    held: dict[str, bool] = {}
    for dataset in datasets:
        # Images with true labels are split by themselves, so that both sides get some.
        for part in (dataset.where(lambda s: s.has_truth), dataset.where(lambda s: not s.has_truth)):
            sizes = Counter(sample.group for sample in shuffled(part, seed))
            wanted = max(1, round(share * len(part))) - sum(n for group, n in sizes.items() if held.get(group))
            undecided = [group for group in sizes if group not in held]
            for group in undecided:
                held[group] = wanted > 0 and group != undecided[-1]
                wanted -= sizes[group]
    return (
        [dataset.where(lambda s: not held[s.group]) for dataset in datasets],
        [dataset.where(lambda s: held[s.group]) for dataset in datasets],
    )


def training_split(
    datasets: Sequence[Dataset], val: Sequence[Dataset], share: float, seed: int, *, by_image: bool = True
) -> tuple[list[Sample], list[Sample], list[str]]:
    """Images to train on, images to judge by, and what the user should know of the split."""
    val = [*val, *(dataset for dataset in datasets if dataset.split == "val")]
    datasets = [dataset for dataset in datasets if dataset.split != "val"]
    if not val:
        nameless = [dataset for dataset in datasets if any(sample.case is None for sample in dataset)]
        whole = [] if by_image else nameless
        outcome = "split by image: a patient may lie on both sides" if by_image else "not split: all of it trains"
        notes = [f"{dataset.name} lacks case ids, so it is {outcome}." for dataset in nameless]
        kept = {sample.group for sample in pooled(whole)}
        # Holding out images that nothing can be judged by would only waste them.
        train, held_out = map(pooled, split(datasets, share, seed))
        judged = {sample.group for sample in held_out if sample.has_truth} - kept
        return (
            [*train, *(s for s in held_out if s.group not in judged)],
            [s for s in held_out if s.group in judged],
            notes,
        )
    train, held_out = pooled(datasets), pooled(val)
    cases, files = {sample.case for sample in train} - {None}, {sample.image.resolve() for sample in train}
    if shared := [sample for sample in held_out if sample.case in cases or sample.image.resolve() in files]:
        raise InputError(
            f"{shared[0].image} is to validate on, but it or its case is also in the training data, which would flatter"
            " the scores. Keep each case on one side, and give different patients different case ids."
        )
    return train, held_out, []
