"""The grid as a chart."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

# Told apart by shape as well as by colour.
STYLES = [("#0072b2", "o"), ("#e69f00", "s"), ("#009e73", "^"), ("#cc79a7", "D")]


def draw(path: Path, gains: Mapping[tuple[str, str, str, int], float]) -> None:
    """`gains` is by operator, dtype, size and threads."""
    operators, dtypes, sizes = (list(dict.fromkeys(str(key[i]) for key in gains)) for i in range(3))
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "opkiln", "font.size": 9})
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    panels = figure.subplots(2, len(sizes), sharex=True, sharey=True)
    for threads, row in enumerate(panels, 1):
        for size, panel in zip(sizes, row, strict=True):
            panel.axvline(1, color="black", linewidth=0.8)
            for k, (dtype, (colour, marker)) in enumerate(zip(dtypes, STYLES, strict=True)):
                xs = [gains[operator, dtype, size, threads] for operator in operators]
                ys = [i + (k - 1.5) * 0.16 for i in range(len(operators))]
                panel.scatter(xs, ys, s=16, color=colour, marker=marker, label=dtype, zorder=2)
            panel.set_title(f"{size} elements, {threads} thread{'s' * (threads > 1)}", fontsize=9)
            panel.set_xscale("log")
            panel.set_xticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
            panel.xaxis.set_minor_locator(NullLocator())
            panel.set_yticks(range(len(operators)), operators)
            panel.set_ylim(len(operators) - 0.5, -0.5)
            panel.grid(axis="x", color="#dddddd")
            panel.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *panels[0][0].get_legend_handles_labels(), loc="outside upper right", ncols=4, frameon=False
    )
    figure.supxlabel("times faster than the faster of NumPy and PyTorch", fontsize=9)
    figure.savefig(
        path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None
    )
