"""What a kit holds for the code around its graphs: the model's figures, and synthetic pictures to test against."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

import cv2
import numpy as np

from edgecervix.backends.onnxruntime import OnnxRunner
from edgecervix.core.types import Array, Image
from edgecervix.data.phantom import phantom
from edgecervix.data.synthetic.scenes import scene
from edgecervix.formats.model import Model, ModelInfo
from edgecervix.imaging import outlines, sampling, zoom
from edgecervix.imaging.overlap import dice
from edgecervix.imaging.result import Result
from edgecervix.inference import outliner, self_test

LEAST_DICE = 0.99
_STEADY_DICE = 0.995


def settings_file(model: ModelInfo) -> bytes:
    calibration = model.behaviour.dice_calibration
    return _json(
        width=model.size_wh[0],
        height=model.size_wh[1],
        interlaced_from=sampling.INTERLACED_FROM,
        sparse_from=sampling.SPARSE_FROM,
        sparse_up_to=sampling.SPARSE_UP_TO,
        presence_threshold=outlines.PRESENCE_THRESHOLD,
        min_area_share=outlines.MIN_AREA_SHARE,
        zooms=model.behaviour.zooms,
        worth_a_look=outliner.WORTH_A_LOOK,
        small_below=zoom.SMALL_BELOW,
        crop_over_box=zoom.CROP_OVER_BOX,
        least_side=zoom.LEAST_SIDE,
        first_weight=zoom.FIRST_WEIGHT,
        clearance=zoom.CLEARANCE,
        dice_calibration=calibration and calibration.model_dump(),
    )


def probe_files(model: Model, tolerances: Mapping[str, float]) -> Iterator[tuple[str, bytes]]:
    """The self-test's own probes. `tolerances` is by graph."""
    images, maps, scores = self_test.read_probes(model.probes)
    probes = []
    for number, (image, expected, presence) in enumerate(zip(images, maps, scores, strict=True)):
        yield (name := f"probe-{number}.ppm"), _ppm(image)
        probes.append({"file": name, "presence": float(presence), "map": expected.tolist()})
    yield (
        "probes.json",
        _json(
            tolerances=dict(tolerances),
            spread=self_test.spread(maps),
            presence_tolerance=self_test.PRESENCE_TOLERANCE,
            shift_pixels=self_test.SHIFT_PIXELS,
            better_fit=self_test.BETTER_FIT,
            least_misfit=self_test.LEAST_MISFIT,
            least_probability=self_test.LEAST_PROBABILITY,
            probes=probes,
        ),
    )


def frame_files(model: Model) -> Iterator[tuple[str, bytes]]:
    """Whole frames with FP32's results, which test the path around the network."""
    frames, noise = [], np.random.default_rng(0)
    with closing(OnnxRunner(model.graph)) as runner:
        outline = outliner.Outliner(runner, model.info.behaviour)
        for name, frame in _frames():
            result = outline(frame)
            # Libraries round differently as they resize. Where that is enough to move the result, it would test luck.
            if _agree(result, outline((frame + noise.integers(-1, 2, frame.shape)).clip(0, 255).astype(np.uint8))):
                yield (file := f"frame-{name}.ppm"), _ppm(frame)
                frames.append(
                    {
                        "file": file,
                        "confidence": result.confidence,
                        **({} if result.expected_dice is None else {"expected_dice": result.expected_dice}),
                        "outline": result.outline.astype(float).round(2).tolist(),
                    }
                )
    yield "frames.json", _json(least_dice=LEAST_DICE, frames=frames)


def _frames() -> Iterator[tuple[str, Image]]:
    """One for each way of sampling, one for a second look, one whose outline meets the edge, and one with none."""
    for seed, size_wh in enumerate([(160, 120), (480, 360), (640, 480), (1280, 720)]):
        yield "{}x{}".format(*size_wh), phantom(seed, size_wh)[0]
    yield "far", cv2.copyMakeBorder(phantom(4, (320, 240))[0], 170, 130, 90, 310, cv2.BORDER_REPLICATE)
    yield "cut", phantom(5, (480, 360))[0][:260, 150:]
    yield "no-cervix", scene(1)


def _agree(one: Result, other: Result) -> bool:
    return one.found == other.found and (not one.found or dice(one.mask, other.mask) >= _STEADY_DICE)


def _ppm(image: Array) -> bytes:
    return cv2.imencode(".ppm", image)[1].tobytes()


def _json(**fields: Any) -> bytes:
    """A line for each field, and no nulls, which OpenCV's reader refuses."""
    lines = (f'  "{name}": {json.dumps(value)}' for name, value in fields.items() if value is not None)
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()
