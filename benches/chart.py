"""Draw the README's chart from the output of the peers benchmark: chart.py OUTPUT CHART.svg."""

import itertools
import sys
from pathlib import Path

import matplotlib.pyplot as plt

PEERS = {"torch tuned": "PyTorch, tuned", "torch": "PyTorch .cpu()", "cupy": "CuPy .get()"}
COLOURS = ["#0b6bcb", "#e08a1e", "#8a8f98", "#c9cdd3"]


def shares(lines: list[str]) -> dict[str, list[float]]:
    """For each strided view of the `read` table, our share of the link and then each peer's."""
    start = next(i for i, line in enumerate(lines) if line.startswith("| read "))
    table = itertools.takewhile(bool, lines[start:])
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table)
    result = {}
    for row in (dict(zip(header, cells, strict=True)) for cells in rows):
        if not row["read"].startswith(("dense", "odd")):
            ours = float(row["link"].rstrip("%"))
            result[row["read"]] = [ours, *(ours / float(row[it].rstrip("x")) for it in PEERS)]
    return result


def main() -> None:
    """Read the output, and write the chart."""
    lines = Path(sys.argv[1]).read_text().splitlines()
    views = shares(lines)
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "pitchline"})
    figure, axes = plt.subplots(figsize=(9, 3.6), layout="constrained")
    for i, name in enumerate(["pitchline", *PEERS.values()]):
        places = [view + (i - 1.5) * 0.2 for view in range(len(views))]
        axes.bar(places, [it[i] for it in views.values()], 0.2, label=name, color=COLOURS[i])
    axes.set_xticks(range(len(views)), list(views), rotation=30, ha="right")
    axes.set_ylabel("% of the link's speed")
    axes.set_title(f"Reading strided views on {lines[0].partition(',')[0]}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(sys.argv[2], metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
