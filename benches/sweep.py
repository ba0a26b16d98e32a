#!/usr/bin/env python3
"""Prints a table for the GPU benchmark, over 256 MB of dense input: a sweep of one extent, or random shapes."""

import argparse
import math
import random
from collections.abc import Iterator

INPUT_BYTES = 256 * 10**6
EXTENTS = [1, 2, 3, 5, 8, 13, 17, 24, 33, 64, 67, 100, 131, 257, 521, 1000, 2053, 4096, 8209, 20_011, 50_257, 100_000]
# These also run with the input and the output starting one element late.
MISALIGNED = [3, 64, 1000, 100_000]
# One type of each size, with the operator and the result's type of its reductions.
TYPES = {"u8": (1, "max", "u8"), "f16": (2, "sum", "f32"), "f32": (4, "sum", "f32"), "f64": (8, "sum", "f64"),
         "c64": (16, "sum", "c64")}  # fmt: skip
RANDOM_EXTENTS = [2, 3, 4, 5, 7, 8, 12, 14, 16, 17, 28, 32, 49, 56, 64, 77, 96, 127, 128, 197, 224, 300, 512, 1000, 4096]

Row = tuple[object, ...]


def random_shapes(count: int) -> Iterator[Row]:
    """Reductions and permutations in turn, of rank 3 to 6."""
    draw = random.Random(1)
    for index in range(count):
        element, (size, reduction, result) = draw.choice(list(TYPES.items())[:4])
        rank, length = draw.randint(3, 6), INPUT_BYTES // size
        while math.prod(shape := draw.choices(RANDOM_EXTENTS, k=rank - 1)) > length // 8:
            pass
        shape.insert(draw.randrange(rank), length // math.prod(shape))
        if index % 2:
            op, out, axes = "identity", element, draw.sample(range(rank), rank)
        else:
            op, out = ("argmax", "i64") if index % 10 == 0 else (reduction, result)
            axes = sorted(draw.sample(range(rank), draw.randrange(1, rank)))
        yield f"random/{index}", op, element, out, ",".join(map(str, shape)), ",".join(map(str, axes)), 0


def sweep() -> Iterator[Row]:
    for element, (size, reduction, result) in TYPES.items():
        for extent, offset in [(extent, 0) for extent in EXTENTS] + [(extent, 1) for extent in MISALIGNED]:
            other = INPUT_BYTES // size // extent
            wide, tall = f"{extent},{other}", f"{other},{extent}"
            families = {
                "row_length": (reduction, result, tall, "1"),
                "column_count": (reduction, result, tall, "0"),
                "column_length": (reduction, result, wide, "0"),
                "transpose_tall": ("identity", element, tall, "1,0"),
                "transpose_wide": ("identity", element, wide, "1,0"),
            }
            for family, (op, out, shape, axes) in families.items():
                yield f"{family}/{element}/{extent}/{offset}", op, element, out, shape, axes, offset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--random", type=int, metavar="COUNT", help="this many random shapes, in place of the sweep")
    count = parser.parse_args().random
    print("name", "op", "in", "out", "shape", "axes", "offset", sep="\t")
    for row in sweep() if count is None else random_shapes(count):
        print(*row, sep="\t")


if __name__ == "__main__":
    main()
