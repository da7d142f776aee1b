"""Latency against Dice, for the performance page."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from tools.bench.outline import ORT, Figures


def write_plot(contenders: Mapping[str, Figures], path: Path) -> None:
    figure = Figure((7, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, found in contenders.items():
        if found.dices and name != ORT:
            mean, low, high, _ = found.dices[0]
            axes.errorbar(found.p50_ms, mean, [[mean - low], [high - mean]], fmt="o", capsize=3, label=name)
    axes.set(xscale="log", xlabel="Frame to outline at 1080p, median ms", ylabel="Dice on iarc/test, with 95% interval")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.legend(loc="lower left", fontsize="small")
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)
