"""Pretrained weights: from the hub, or from the user's file, and never a silent random start."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgecervix.core.errors import InputError
from edgecervix.formats.model import Ancestor
from edgecervix.networks.edgenet import ENCODER, EdgeNet

IMAGENET = "Apache-2.0; trained on ImageNet-1k"


def ancestor(timm_name: str, weights_file: Path | None, terms: str = IMAGENET) -> Ancestor:
    if weights_file:
        return Ancestor(name=weights_file.name, terms="unknown")
    return Ancestor(name=f"timm/{timm_name}", terms=terms)


@contextmanager
def loading(timm_name: str, weights_file: Path | None, option: str = "--encoder-weights") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub, the file system and the loaders each raise their own
        raise InputError(
            f"The pretrained weights cannot be loaded from {weights_file or 'huggingface.co'}: {str(error)[:300]}\n"
            f"Download model.safetensors of timm/{timm_name}, and name it with {option}."
        ) from error


def pretrained_edgenet(weights_file: Path | None = None) -> EdgeNet:
    with loading(ENCODER, weights_file):
        return EdgeNet(pretrained=True, weights_file=str(weights_file) if weights_file else None)
