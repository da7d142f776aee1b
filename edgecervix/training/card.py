"""A model card, from what the manifest holds."""

import re

from edgecervix.formats.gate import Limits
from edgecervix.formats.model import ModelManifest

CARD = "MODEL_CARD.md"


def model_card(manifest: ModelManifest) -> str:
    info, behaviour = manifest.model, manifest.model.behaviour
    lines = [
        f"# {_text(info.name)}",
        "",
        "It outlines the cervix in a colposcope's picture. It finds a region and diagnoses nothing, and is not a",
        "medical device.",
        "",
        "## Terms",
        "",
        *(["**It is for research and evaluation only.**", ""] if info.research_only else []),
        "The terms of the images that it was trained on apply, and those of all that it descends from:",
        "",
        *([f"- {_text(one.name)}: {_text(one.terms)}" for one in info.ancestry] or ["- No pretrained weights."]),
        "",
        "## Training",
        "",
        "| Setting | Value |",
        "|---|---|",
        f"| method | {info.method} |",
        f"| recipe | {info.recipe or 'fine-tuned from its parent'} |",
        "| input | {}×{} |".format(*info.size_wh),
        f"| graph's SHA-256 | {info.sha256} |",
        *(f"| {key.replace('_', ' ')} | {_text(value)} |" for key, value in manifest.training.items()),
        "",
        "## Gate",
        "",
        "The gate compares each lower precision with FP32. It is no measure of accuracy: run `edgecervix evaluate` on",
        "images of other patients for that.",
        "",
    ]
    for stored in manifest.gates.values():
        verdict = "; ".join(stored.comparison.failures(Limits())) or "passed"
        lines.append(f"- {stored.variant}, on {stored.comparison.images} images: {verdict}")
    if not manifest.gates:
        lines.append("None was measured, so FP16 and INT8 need `build-engine --data`.")
    limits = {
        "It has no presence head, so it may outline things that are no cervix.": not info.tells_other_scenes,
        "It gives no `expected_dice`.": behaviour.dice_calibration is None,
        "It takes no second look at a small cervix.": not behaviour.zooms,
        "It is untried on devices other than those of its training images.": True,
    }
    return "\n".join([*lines, "", "## Limits", "", *(f"- {limit}" for limit, holds in limits.items() if holds), ""])


def _text(value: object) -> str:
    """A folder's or a file's name must not become markup."""
    return re.sub(r"([\\`*_<>\[\]|&])", r"\\\1", " ".join(str(value).split()))
