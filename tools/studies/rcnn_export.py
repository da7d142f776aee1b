"""An R-CNN's exported graph against torchvision's own inference, which has NMS and RoIAlign.

python -m tools.studies.rcnn_export MODEL DATASET...
"""

from pathlib import Path

import safetensors.torch
import torch
import typer
from torchvision.models.detection.roi_heads import paste_masks_in_image

from edgecervix.core.types import Size
from edgecervix.data.dataset import Sample
from edgecervix.data.readers.layouts import open_datasets
from edgecervix.evaluation.scores import Score, paired_gain, score, summarise
from edgecervix.formats.model import Model
from edgecervix.imaging.images import read_picture
from edgecervix.imaging.sampling import doubled, shrink
from edgecervix.networks.rcnn import RCNN, SHAPES, Detector
from edgecervix.training.torch_runner import as_input
from tools.markdown import print_table
from tools.studies.runs import scored


def rcnn_of(model: Model) -> RCNN:
    """The PyTorch network that a model was exported from."""
    shape = SHAPES[model.info.recipe]
    detector = Detector(str(model.manifest.training["backbone"]), shape, model.info.size_wh, False, None)
    network = RCNN(detector, shape, transfer=model.info.method == "maskx-rcnn")
    network.load_state_dict(safetensors.torch.load(model.weights()))
    return network.eval()


@torch.no_grad()
def detect(network: RCNN, image: torch.Tensor, size_wh: Size) -> torch.Tensor:
    """torchvision's own inference: one image's probabilities at `size_wh`."""
    detector = network.detector
    images, features = detector.features(image)
    (found,), _ = detector.heads(features, detector.rpn(images, features)[0], images.image_sizes)
    mask = network.masks(network.mask_pool(features, [found["boxes"]], images.image_sizes)).sigmoid()
    scale = torch.tensor([size_wh[0] / image.shape[3], size_wh[1] / image.shape[2]] * 2)
    return paste_masks_in_image(mask, found["boxes"] * scale, size_wh[::-1])[0, 0]


def main(folder: Path, datasets: list[Path]) -> None:
    model = Model.open(folder)
    network, size_wh = rcnn_of(model), model.info.size_wh

    def in_pytorch(sample: Sample) -> Score:
        picture = read_picture(sample.image, doubled(size_wh))
        image = as_input(torch.from_numpy(shrink(picture.pixels, size_wh)[None]))
        return score(sample, detect(network, image, picture.size_wh).numpy() > 0.5, sample.mask())

    rows = []
    for dataset in open_datasets(datasets):
        samples = [sample for sample in dataset if sample.has_truth]
        own, exported = list(map(in_pytorch, samples)), scored(model, samples, raw=True)
        rows.append(
            (dataset.name, *(summarise(s, "dice") for s in (own, exported)), paired_gain(own, exported, "dice"))
        )
    print_table(["Dataset", "PyTorch", "Exported", "Difference"], rows)


if __name__ == "__main__":
    typer.run(main)
