#!/usr/bin/env python3
"""Prints a table of random jobs, for `cargo bench --bench gpu -- --drawn FILE` and for drawn_peers.py.

Each job reads about 256 MiB. The columns are:

  extents   the shape of the first input, and of any other large operand
  order     the first input's axes in memory, slowest first; the other operands are row-major
  axes      the reduced axes, which have extent 1 in an output of results
  shared    the axes that have extent 1 in a weight, a bias or a mask
  least_MB  the traffic that no kernel can avoid
"""

import argparse
import math
import random
from dataclasses import dataclass

INPUT_BYTES = 2**28
SECTOR_BYTES = 32
# A longer row cannot wait on the chip for its reduction to end.
HELD_BYTES = 2**20
SIZES = {"bf16": 2, "f32": 4, "f64": 8}

# A seed names its jobs for good, so the order of these lists, and of the random choices, must not change.
TYPES = 4 * ["bf16"] + 5 * ["f32"] + ["f64"]
RANKS = [2, 3, 3, 4]
EXTENTS = [
    2, 3, 3, 4, 5, 7, 8, 10, 12, 16, 21, 24, 29, 32, 32, 40, 56, 64, 64, 77, 80, 96, 100, 128, 128, 197, 224, 256,
    320, 384, 512, 577, 640, 768, 1000, 1024, 1080, 1536, 2048, 3072, 4096, 5120, 11008, 32000, 50257,
]  # fmt: skip
MAPS = ["copy", "scale_shift", "gated", "blend"]
REDUCTIONS = ["sum", "argmax", "variance", "log_sum_exp", "dot", "distance"]
ROW_FORMULAS = ["softmax", "standardise", "rms_norm", "quantise", "softmax_backward"]


def large_inputs(formula: str) -> int:
    return 2 if formula in ("gated", "blend", "distance", "softmax_backward") else 1


@dataclass(frozen=True)
class Drawn:
    formula: str
    element: str
    extents: list[int]
    order: list[int]
    axes: list[int]
    shared: list[int]

    def least_bytes(self) -> int:
        size, count, inputs = SIZES[self.element], math.prod(self.extents), large_inputs(self.formula)
        row = math.prod(self.extents[axis] for axis in self.axes)
        weights, results = count // math.prod(self.extents[axis] for axis in self.shared), count // row
        # Across the fastest axis, each element of a row comes with a whole sector.
        row_bytes = inputs * row * (size if self.order[-1] in self.axes else SECTOR_BYTES)
        passes = 2 if self.formula in ROW_FORMULAS and row_bytes > HELD_BYTES else 1
        weight_bytes = {"scale_shift": 2 * size, "blend": 1, "dot": size, "rms_norm": size}.get(self.formula, 0)
        usual_output = size * (results if self.formula in REDUCTIONS else count)
        output = {"argmax": 8 * results, "quantise": count + 4 * results}.get(self.formula, usual_output)
        return passes * inputs * count * size + weights * weight_bytes + output


def some_axes(source: random.Random, rank: int) -> list[int]:
    """Never none or all, and most often one."""
    count = source.choice([1, *range(1, rank)])
    return sorted(source.sample(range(rank), count))


def shape_of(source: random.Random, rank: int, count: int) -> list[int]:
    """Extents that are common in models, and one of 8 or more, usually the first, that makes up `count` elements."""
    while True:
        common = source.choices(EXTENTS, k=rank - 1)
        filler = count // math.prod(common)
        if filler >= 8:
            place = 0 if source.random() < 0.8 else source.randrange(rank)
            return [*common[:place], filler, *common[place:]]


def draw(source: random.Random) -> Drawn:
    formula = source.choice(MAPS + REDUCTIONS + ROW_FORMULAS)
    element = source.choice(TYPES)
    rank = source.choice(RANKS)
    extents = shape_of(source, rank, INPUT_BYTES // (SIZES[element] * large_inputs(formula)))
    row_major, order = list(range(rank)), list(range(rank))
    is_permuted = formula == "copy" or source.random() < 0.15
    while is_permuted and order == row_major:
        source.shuffle(order)
    if formula in MAPS:
        axes = []
    elif formula == "argmax":
        axes = [source.randrange(rank)]
    else:
        axes = some_axes(source, rank)
    kept = [axis for axis in row_major if axis not in axes]
    shared = kept if formula in ("dot", "rms_norm") else some_axes(source, rank)
    return Drawn(formula, element, extents, order, axes, shared)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seed", type=int)
    parser.add_argument("count", type=int, nargs="?", default=300, help="default: 300")
    arguments = parser.parse_args()
    source = random.Random(arguments.seed)
    print("name", "formula", "type", "extents", "order", "axes", "shared", "least_MB", sep="\t")
    for number in range(arguments.count):
        job = draw(source)
        lists = [",".join(map(str, numbers)) or "-" for numbers in (job.extents, job.order, job.axes, job.shared)]
        megabytes = f"{job.least_bytes() / 1e6:.1f}"
        print(f"s{arguments.seed}_{number}", job.formula, job.element, *lists, megabytes, sep="\t")


if __name__ == "__main__":
    main()
