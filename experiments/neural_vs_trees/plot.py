"""Draw quality against CPU time, with one panel for the result folders of each name."""

import argparse
import math
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from neurank import compare
from neurank.evaluation.metrics import Metric
from neurank.report.plots import COLOURS
from neurank.results.selection import grouped

MARKERS = "osD^vP"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("picture")
parser.add_argument("results", type=Path, nargs="+")
arguments = parser.parse_args()

panels = {
    name: [board for folder in folders for board in compare(folder).boards]
    for name, folders in grouped(arguments.results, lambda folder: folder.name).items()
}
first = next(iter(panels.values()))[0]
rankers = sorted({(row.summary.family, row.summary.ranker) for row in first.configurations})
figure = Figure((10, 6), layout="constrained")
*places, spare = figure.subplots(2, math.ceil((len(panels) + 1) / 2)).flat
for axes, (name, boards) in zip(places, panels.items(), strict=False):
    metric = boards[0].metric
    title = Metric.parse(metric).title
    rows = [row for board in boards for row in board.configurations]
    for (family, ranker), marker in zip(rankers, MARKERS, strict=False):
        for row in (row for row in rows if row.summary.ranker == ranker):
            tuned = bool(row.summary.trials)
            axes.errorbar(
                row.cpu_seconds,
                row.test[metric],
                row.spread(metric),
                marker=marker,
                color=COLOURS[family],
                markerfacecolor="white" if tuned else None,
                lw=1,
                label=None if tuned else ranker,
            )
    axes.set(title=name, xscale="log", xlabel="CPU seconds per seed", ylabel=f"Test {title}")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(which="minor", labelbottom=False)
spare.axis("off")
spare.legend(*places[0].get_legend_handles_labels(), loc="center", title="Hollow: tuned")
figure.savefig(arguments.picture, dpi=110)
