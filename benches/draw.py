#!/usr/bin/env python3
"""Prints a table of random jobs, for `cargo bench --bench gpu -- --drawn FILE` and for drawn_peers.py.

Each job reads about 256 MiB. The columns are:

  extents   the shape of the first input, and of any other large operand
  order     the first input's axes in memory, slowest first; the other operands are row-major
  axes      the reduced axes, which have extent 1 in an output of results
  shared    the axes that have extent 1 in a weight, a bias or a mask
  least_MB  the traffic that no kernel can avoid

With --indexed it prints the second table, of gathers, ragged rows, scans and 8-bit types. A copy is the limit of each:
a gather takes runs of 128 bytes or more, none of them twice; ragged rows have a sector or more on average; and no
elementary function is applied to 8-bit elements. The inputs or the output, whichever is more, have about 256 MiB.
Weights are f32. The further columns are:

  output    the output's type
  access    how the first input is reached
              plain
              gather_N  by distinct ids along axis N, from a table that is twice as long there
              ragged    the first two extents are the number of rows and their mean length
              bags      as ragged, where each place has an id, which names a row of such a table
  lengths   how the lengths of ragged rows are distributed; see benches/gpu/addresses.rs
"""

import argparse
import math
import random
from collections.abc import Callable
from dataclasses import dataclass

INPUT_BYTES = 2**28
SECTOR_BYTES = 32
# A longer row cannot wait on the chip for its reduction to end.
HELD_BYTES = 2**20
SIZES = {"u8": 1, "i8": 1, "e4m3": 1, "e5m2": 1, "f16": 2, "bf16": 2, "i32": 4, "f32": 4, "i64": 8, "f64": 8}
LEAST_RUN_BYTES = 128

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

# Of the second table.
WIDE = ["f16", "bf16", "f32", "f32"]
NARROW = ["u8", "i8", "e4m3", "e5m2"]
LENGTHS = ["even", "near_mean", "heavy_tailed", "mostly_empty"]
WITH_WEIGHTS = ["scale", "dot", "rms_norm"]
WITH_SECOND_INPUT = ["average", "distance", "recurrence"]
WITH_RESULTS = ["sum", "total", "max", "argmax", "largest", "dot", "distance"]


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


@dataclass(frozen=True)
class Indexed(Drawn):
    output: str
    access: str = "plain"
    lengths: str = "-"

    def run_bytes(self) -> int:
        """What one id fetches from neighbouring addresses."""
        axis = 1 if self.access == "bags" else int(self.access.removeprefix("gather_"))
        return SIZES[self.element] * math.prod(self.extents[each] for each in self.order[self.order.index(axis) + 1 :])

    def ids(self) -> int:
        if self.access.startswith("gather_"):
            return self.extents[int(self.access.removeprefix("gather_"))]
        return self.extents[0] * self.extents[1] if self.access == "bags" else 0

    def is_bound_by_a_copy(self) -> bool:
        row = math.prod(self.extents[axis] for axis in self.axes)
        # A ragged row may be twice the mean.
        row_bytes = 2 * row * (SIZES[self.element] if self.order[-1] in self.axes else SECTOR_BYTES)
        is_even = self.lengths not in ("heavy_tailed", "mostly_empty")
        is_read_once = self.formula not in ROW_FORMULAS or (row_bytes <= HELD_BYTES and is_even)
        if self.access == "ragged" and SIZES[self.element] * math.prod(self.extents[1:]) < SECTOR_BYTES:
            return False
        return is_read_once and (self.ids() == 0 or self.run_bytes() >= LEAST_RUN_BYTES)

    def least_bytes(self) -> int:
        count = math.prod(self.extents)
        first = count * SIZES[self.element]
        second = first if self.formula in WITH_SECOND_INPUT else 0
        if self.ids():
            # A run that starts or ends inside a sector brings all of that sector.
            run = self.run_bytes()
            first = first // run * (run + SECTOR_BYTES - math.gcd(run, SECTOR_BYTES))
        weights = count // math.prod(self.extents[axis] for axis in self.shared) if self.formula in WITH_WEIGHTS else 0
        offsets = 0 if self.lengths == "-" else self.extents[0] + 1
        written = count // math.prod(self.extents[axis] for axis in self.axes) if self.formula in WITH_RESULTS else count
        return first + second + 4 * (weights + self.ids() + offsets) + written * SIZES[self.output]


def count_of(formula: str, element: str, output: str) -> int:
    read = SIZES[element] * (2 if formula in WITH_SECOND_INPUT else 1)
    return INPUT_BYTES // max(read, 0 if formula in WITH_RESULTS else SIZES[output])


def float_types(source: random.Random, formula: str) -> tuple[str, str]:
    """An input's and an output's. An 8-bit input is widened."""
    if formula != "softmax" and source.random() < 0.2:
        return source.choice(NARROW), "f32" if formula in WITH_RESULTS else "bf16"
    element = source.choice(WIDE)
    # A long sum would overflow an f16.
    return element, "f32" if formula in WITH_RESULTS and element == "f16" else element


def dense_job(source: random.Random, formula: str, types: tuple[str, str], rank: int, access: str = "plain") -> Indexed:
    element, output = types
    extents = shape_of(source, rank, count_of(formula, element, output))
    row_major, order = list(range(rank)), list(range(rank))
    is_permuted = rank > 1 and ((formula == "move" and access == "plain") or source.random() < 0.15)
    while is_permuted and order == row_major:
        source.shuffle(order)
    if formula in ("copy", "move", "scale", "average"):
        axes = []
    else:
        axes = [source.randrange(rank)] if rank == 1 or formula == "argmax" else some_axes(source, rank)
    kept = [axis for axis in row_major if axis not in axes]
    shared = some_axes(source, rank) if formula == "scale" else kept
    return Indexed(formula, element, extents, order, axes, shared, output, access)


def draw_gather(source: random.Random) -> Indexed:
    formula = source.choice(["copy", "copy", "move", "scale", "average", "dot", "distance", "rms_norm", "softmax"])
    types = ("u8", "u8") if formula == "move" else float_types(source, formula)
    rank, axis = source.choice([(2, 0), (2, 0), (3, 0), (3, 1)])
    return dense_job(source, formula, types, rank, f"gather_{axis}")


def draw_ragged(source: random.Random) -> Indexed:
    access = source.choice(4 * ["ragged"] + ["bags"])
    formulas = ["sum", "largest", "distance", "scale", "rms_norm", "softmax", "cumsum"]
    formula = "sum" if access == "bags" else source.choice(formulas)
    element, output = float_types(source, formula)
    rank = 3 if access == "bags" else source.choice([2, 2, 3])
    inner = source.choices(EXTENTS, k=rank - 1)
    while (rows := count_of(formula, element, output) // math.prod(inner)) < 8:
        inner = source.choices(EXTENTS, k=rank - 1)
    # A weight is for a row, or for a channel.
    shared = [1] if rank == 2 else source.choice([[0, 1], [1, 2]])
    lengths = source.choice(LENGTHS)
    return Indexed(formula, element, [rows, *inner], list(range(rank)), [1], shared, output, access, lengths)


def draw_scan(source: random.Random) -> Indexed:
    formula = source.choice(["cumsum", "cumsum", "cummax", "decay", "recurrence", "offsets", "count_before"])
    element = source.choice(WIDE)
    types = {"offsets": ("i32", "i32"), "count_before": ("u8", "i32")}.get(formula, (element, element))
    return dense_job(source, formula, types, source.choice([1, 2, 2, 2, 3, 3, 4]))


def draw_narrow(source: random.Random) -> Indexed:
    narrow, wide, small_float = source.choice(NARROW), source.choice(WIDE), source.choice(["e4m3", "e5m2"])
    choices = [
        ("move", "u8", "u8"), ("total", "u8", "i64"), ("max", "u8", "u8"), ("argmax", "u8", "i64"),
        ("copy", narrow, wide), ("scale", narrow, wide), ("scale", wide, small_float), ("average", narrow, narrow),
        ("sum", small_float, "f32"), ("largest", narrow, "f32"), ("dot", narrow, "f32"), ("distance", narrow, "f32"),
        ("rms_norm", wide, small_float), ("rms_norm", narrow, wide),
    ]  # fmt: skip
    formula, element, output = source.choice(choices)
    return dense_job(source, formula, (element, output), source.choice(RANKS))


FAMILIES: list[Callable[[random.Random], Indexed]] = [draw_gather, draw_ragged, draw_scan, draw_narrow]


def draw_indexed(source: random.Random, number: int) -> Indexed:
    """The families take turns."""
    while True:
        job = FAMILIES[number % len(FAMILIES)](source)
        if job.is_bound_by_a_copy():
            return job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seed", type=int)
    parser.add_argument("count", type=int, nargs="?", help="default: 300, or 120 with --indexed")
    parser.add_argument("--indexed", action="store_true", help="draw the second table")
    arguments = parser.parse_args()
    source = random.Random(arguments.seed)
    letter, count, further = ("i", 120, ["output", "access", "lengths"]) if arguments.indexed else ("s", 300, [])
    print("name", "formula", "type", "extents", "order", "axes", "shared", "least_MB", *further, sep="\t")
    for number in range(count if arguments.count is None else arguments.count):
        job = draw_indexed(source, number) if arguments.indexed else draw(source)
        lists = [",".join(map(str, numbers)) or "-" for numbers in (job.extents, job.order, job.axes, job.shared)]
        cells = [f"{job.least_bytes() / 1e6:.1f}", *(getattr(job, column) for column in further)]
        print(f"{letter}{arguments.seed}_{number}", job.formula, job.element, *lists, *cells, sep="\t")


if __name__ == "__main__":
    main()
