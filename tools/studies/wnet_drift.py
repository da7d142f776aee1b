"""What encoder-weighted learning does to the clusters, epoch by epoch. Masks are read to score, and never to train.

python -m tools.studies.wnet_drift DATASET...
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
import typer

from edgecervix.data.dataset import pooled
from edgecervix.data.readers.layouts import open_datasets
from edgecervix.imaging.images import read_image
from edgecervix.imaging.outlines import raw_mask
from edgecervix.imaging.overlap import dice
from edgecervix.imaging.sampling import shrink
from edgecervix.training.label_free.clustering import networks
from edgecervix.training.label_free.clusters import review
from edgecervix.training.label_free.loop import ClusterTask
from edgecervix.training.label_free.plan import ENCODER_RATE, Clustering, Plan
from edgecervix.training.trainer import run_task
from tools.markdown import print_table


def main(datasets: list[Path], seed: int = 0, epochs: int = 16, whole_encoder_rate: float = ENCODER_RATE) -> None:
    plan = Plan(Clustering.EW_WNET, epochs, size=32, seed=seed, whole_encoder_rate=whole_encoder_rate)
    samples, size_wh = [s for s in pooled(open_datasets(datasets)) if s.has_truth and s.mask_from], (plan.size,) * 2
    images = [shrink(read_image(sample.image), size_wh) for sample in samples]
    masks = np.array([raw_mask(sample.mask() - np.float32(0.5), size_wh) for sample in samples])
    brightness, rows = np.mean(images, 3), []

    class Watched(ClusterTask):
        def on_train_epoch_end(self) -> None:
            maps = np.array(list(self.second_cluster()))
            found = review(zip(images, maps, strict=True))
            cervix = (maps > 0.5) == found.second_is_cervix
            likeness = np.corrcoef(cervix.ravel(), brightness.ravel())[0, 1]
            figures = found.confidence, np.mean(list(map(dice, cervix, masks))), likeness
            rows.append((self.current_epoch + 1, *plan.updates(self.current_epoch, 0), *(f"{x:.2f}" for x in figures)))

    torch.manual_seed(seed)
    with tempfile.TemporaryDirectory() as folder:
        run_task(Watched(*networks(plan.method), images, plan), epochs, Path(folder), one_device=True)
    print_table(["Epoch", "Learning", "Confidence", "Dice", "Correlation with brightness"], rows)


if __name__ == "__main__":
    typer.run(main)
