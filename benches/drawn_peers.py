#!/usr/bin/env python3
"""Times the jobs of a table from draw.py in PyTorch eager and torch.compile, and compares tilex's times with those."""

import argparse
import statistics
import sys
from functools import partial
from pathlib import Path

import torch
from job_peers import time_jobs
from peers import TYPES, Row, numbers, read_table
from torch import Tensor
from torch.nn import functional
from torch_jobs import Function, Job, Operand, Tensors

PEERS = ["eager", "compile"]
BAKINGS = ["baked", "run_time"]


def softmax(x: Tensor, axes: list[int]) -> Tensor:
    # PyTorch's own takes one axis.
    return torch.softmax(x, axes[0]) if len(axes) == 1 else torch.exp(x - torch.logsumexp(x, axes, keepdim=True))


def standardise(x: Tensor, axes: list[int]) -> Tensor:
    variance, mean = torch.var_mean(x, dim=axes, correction=0, keepdim=True)
    return torch.rsqrt(variance + 1e-5) * (x - mean)


def quantise(x: Tensor, axes: list[int]) -> Tensors:
    scale = torch.amax(x.abs(), axes, keepdim=True).float().clamp_min(1e-12) / 127
    return torch.round(x / scale).to(torch.int8), scale


def job_of(row: Row) -> Job:
    """The twin of a job of benches/gpu/drawn/formulas.rs."""
    extents, order, axes, shared = (
        [] if row[column] == "-" else numbers(row[column]) for column in ("extents", "order", "axes", "shared")
    )
    dtype = TYPES[row["type"]]
    small = tuple(1 if axis in shared else extent for axis, extent in enumerate(extents))
    whole, weight, mask = (dtype, tuple(extents)), (dtype, small), (torch.uint8, small)
    # The inputs after the first, and the formula.
    formulas: dict[str, tuple[list[Operand], Function]] = {
        "copy": ([], lambda x: x),
        "scale_shift": ([weight, weight], lambda x, w, b: x * w + b),
        "gated": ([whole], lambda x, z: functional.silu(x) * z),
        "blend": ([whole, mask], lambda x, z, m: torch.where(m < 50, x, z)),
        "sum": ([], lambda x: torch.sum(x, axes, keepdim=True)),
        "argmax": ([], lambda x: torch.argmax(x, axes[0], keepdim=True)),
        "variance": ([], lambda x: torch.var(x, axes, correction=0, keepdim=True)),
        "log_sum_exp": ([], lambda x: torch.logsumexp(x, axes, keepdim=True)),
        "dot": ([weight], lambda x, w: torch.sum(x * w, axes, keepdim=True)),
        "distance": ([whole], lambda x, z: torch.sum(torch.square(x - z), axes, keepdim=True)),
        "softmax": ([], lambda x: softmax(x, axes)),
        "standardise": ([], lambda x: standardise(x, axes)),
        "rms_norm": ([weight], lambda x, w: x * torch.rsqrt(torch.mean(x * x, axes, keepdim=True) + 1e-6) * w),
        "quantise": ([], lambda x: quantise(x, axes)),
        "softmax_backward": ([whole], lambda x, z: x * (z - torch.sum(x * z, axes, keepdim=True))),
    }
    others, formula = formulas[row["formula"]]
    places = [order.index(axis) for axis in range(len(order))]

    def run(stored: Tensor, *rest: Tensor) -> Tensors:
        outputs = formula(stored.permute(places), *rest)
        return tuple(y.contiguous() for y in (outputs if isinstance(outputs, tuple) else (outputs,)))

    return Job([(dtype, tuple(extents[axis] for axis in order)), *others], run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="what draw.py printed")
    parser.add_argument("--tilex", type=Path, metavar="FILE", help="what the GPU benchmark printed for that table")
    parser.add_argument("--count", type=int, help="only this many jobs, from the top")
    parser.add_argument("--workers", type=int, default=12, help="processes that compile (default: 12)")
    arguments = parser.parse_args()
    rows = read_table(arguments.table.read_text())[: arguments.count]
    if any("access" in row for row in rows):
        parser.error("the jobs of `draw.py --indexed` have no peers")
    jobs = {row["name"]: partial(job_of, row) for row in rows}
    if not jobs:
        parser.error("the table has no jobs")
    ours = {row["name"]: row for row in read_table(arguments.tilex.read_text())} if arguments.tilex else {}

    print("name", *(f"{peer}_us" for peer in PEERS), *(f"{baking}_vs_best" for baking in BAKINGS), sep="\t")
    ratios: dict[str, dict[str, float]] = {baking: {} for baking in BAKINGS}
    timed = 0
    for name, _, times in time_jobs(jobs, arguments.workers):
        timed += 1
        for baking, column in ratios.items():
            if (mine := ours.get(name, {}).get(f"{baking}_us", "-")) != "-":
                column[name] = min(times.values()) / float(mine)
        cells = [f"{times[peer]:.2f}" if peer in times else "-" for peer in PEERS]
        cells += [f"{column[name]:.3f}" if name in column else "-" for column in ratios.values()]
        print(name, *cells, sep="\t", flush=True)
    for baking, column in ratios.items():
        if column:
            mean, behind = statistics.geometric_mean(column.values()), sum(ratio < 0.9 for ratio in column.values())
            print(f"# {baking}: {mean:.3f} times the best peer, and 10% behind on {behind} of {len(column)} jobs")
    if timed < len(jobs):
        sys.exit(f"error: {len(jobs) - timed} jobs failed")


if __name__ == "__main__":
    main()
