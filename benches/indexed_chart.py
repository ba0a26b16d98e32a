"""Draws the sweeps of gathers, ragged sums, histograms, scans and sorts, with their peers if the table has them."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

Row = dict[str, str]
# Each family's title, and what its number is.
FAMILIES = {
    "gather": ("Gathered rows", "bytes in a row"),
    "ragged_sum": ("Ragged sums", "mean length of a row"),
    "histogram": ("Histograms", "bins"),
    "cumsum": ("Running sums", "length of a row"),
    "sort": ("Sorts", "length of a row"),
    "top_8": ("The top 8", "length of a row"),
    "top_1024": ("The top 1,024", "length of a row"),
}
# Their speeds differ by factors of hundreds.
LOGARITHMIC = {"cumsum", "sort", "top_8", "top_1024"}


def is_point(row: Row) -> bool:
    return row["name"].count("/") == 2 and row["name"].split("/")[0] in FAMILIES


def draw(rows: list[Row], peers: dict[str, tuple[str, str]]) -> Figure:
    """A panel for each series. `peers` has the label and the marker of each column of times."""
    panels: dict[str, dict[str, list[tuple[int, Row]]]] = {}
    for row in filter(is_point, rows):
        family, series, number = row["name"].split("/")
        panels.setdefault(family, {}).setdefault(series, []).append((int(number), row))
    # A share is rounded, so the greatest says most about the copy.
    fastest = max(filter(is_point, rows), key=lambda row: float(row["share"]))
    copy_speed = float(fastest["MB"]) / float(fastest["us"]) / float(fastest["share"])
    figure = plt.figure(figsize=(10, 2.8 * len(panels) + 0.3), layout="constrained")
    strips = figure.subfigures(len(panels), squeeze=False)[:, 0]
    lines = {}
    for strip, (family, all_series) in zip(strips, panels.items(), strict=True):
        title, meaning = FAMILIES[family]
        strip.suptitle(title)
        all_axes = strip.subplots(1, len(all_series), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (series, points) in zip(all_axes, all_series.items(), strict=True):
            for index, (column, (label, marker)) in enumerate({"us": ("tilex", "."), **peers}.items()):
                timed = [(number, row) for number, row in points if row.get(column, "-") != "-"]
                if timed:
                    shares = [float(row["MB"]) / float(row[column]) / copy_speed for _, row in timed]
                    style = {"marker": marker, "ms": 4, "lw": 0.6 if index else 1.8, "color": f"C{index}"}
                    (lines[label],) = axes.plot([number for number, _ in timed], shares, **style)
            axes.set(title=series.replace("_", " "), xscale="log", xlabel=meaning)
            axes.grid(axis="y", alpha=0.4)
        all_axes[0].set(ylabel="share of a copy's speed", yscale="log" if family in LOGARITHMIC else "linear")
        all_axes[0].set_ylim(None if family in LOGARITHMIC else 0, max(1.1, all_axes[0].get_ylim()[1]))
    figure.legend(list(lines.values()), list(lines), loc="outside lower center", ncols=len(lines))
    return figure
