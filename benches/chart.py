#!/usr/bin/env python3
"""Draws the output of peers.py, or of the benchmark on drawn jobs, `--groups rows` or sweep.py's table. Needs matplotlib."""

import argparse
import csv
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import indexed_chart

Row = dict[str, str]
PEERS = {
    "eager_us": ("PyTorch eager", "s"),
    "compile_us": ("torch.compile", "o"),
    "cub_us": ("CUB", "^"),
    "liger_us": ("Liger", "^"),
}
DRAWN = {"s": "maps, reductions and row formulas", "i": "gathers, ragged rows, scans and 8-bit jobs"}


def draw_peers(rows: list[Row]) -> Figure:
    figure, axes = plt.subplots(figsize=(8, 9), layout="constrained")
    axes.barh([row["name"] for row in rows], [float(row["GB/s"]) for row in rows], color="#c6dbef", label="tilex")
    for column, (label, marker) in PEERS.items():
        timed = [row for row in rows if row.get(column, "-") != "-"]
        if not timed:
            continue
        speeds = [float(row["GB/s"]) * float(row["us"]) / float(row[column]) for row in timed]
        axes.scatter(speeds, [row["name"] for row in timed], marker=marker, s=22, label=label)
    axes.set(xlabel="GB/s, read plus written", ylim=(len(rows) - 0.3, -0.7))
    figure.legend(loc="outside upper center", ncols=4)
    return figure


def draw_sweep(rows: list[Row]) -> Figure:
    points: dict[str, dict[str, list[tuple[int, float, bool]]]] = {}
    for row in rows:
        family, element, extent, offset = row["name"].split("/")
        points.setdefault(family, {}).setdefault(element, []).append((int(extent), float(row["GB/s"]), offset != "0"))
    size = (8, 2.5 * len(points))
    figure, panels = plt.subplots(len(points), figsize=size, sharex=True, sharey=True, layout="constrained")
    for axes, (family, elements) in zip(panels, points.items()):
        for index, (element, found) in enumerate(elements.items()):
            for late, style in [(False, ".-"), (True, "x")]:
                extents = [extent for extent, _, misaligned in found if misaligned == late]
                speeds = [speed for _, speed, misaligned in found if misaligned == late]
                axes.plot(extents, speeds, style, lw=1, color=f"C{index}", label=None if late else element)
        axes.set(title=family.replace("_", " "), xscale="log", ylabel="GB/s")
        axes.grid(axis="y", alpha=0.4)
    panels[0].set_ylim(bottom=0)
    panels[-1].set_xlabel("extent; a cross starts one element late")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def draw_shares(rows: list[Row]) -> Figure:
    """A panel for each table of drawn jobs, which the first letter of their names tells."""
    tables = {title: own for letter, title in DRAWN.items() if (own := [row for row in rows if row["name"][0] == letter])}
    figure, panels = plt.subplots(1, len(tables), figsize=(9, 3.4), sharey=True, squeeze=False, layout="constrained")
    for axes, (title, own) in zip(panels[0], tables.items(), strict=True):
        for column, label in [("baked_share", "static extents"), ("run_time_share", "run-time extents")]:
            shares = sorted(float(row[column]) for row in own)
            axes.plot([100 * (rank + 0.5) / len(shares) for rank in range(len(shares))], shares, label=label)
        axes.set(title=f"{len(own)} {title}", xlabel="centile", xlim=(0, 100), ylim=(0, 1.15))
        axes.grid(alpha=0.4)
    panels[0, 0].set_ylabel("share of a copy's speed")
    panels[0, 0].legend(loc="lower right")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path, help="an .svg or a .png")
    arguments = parser.parse_args()
    lines = [line for line in arguments.results.read_text().splitlines() if not line.startswith("#")]
    rows = list(csv.DictReader(lines, delimiter="\t"))
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tilex", "font.size": 9})
    if any(map(indexed_chart.is_point, rows)):
        indexed_chart.draw(rows, PEERS).savefig(arguments.picture)
        return
    draw = draw_shares if "baked_share" in rows[0] else draw_peers if "eager_us" in rows[0] else draw_sweep
    draw(rows).savefig(arguments.picture)


if __name__ == "__main__":
    main()
