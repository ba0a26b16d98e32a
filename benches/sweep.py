#!/usr/bin/env python3
"""Prints a table for the GPU benchmark that sweeps one extent from 1 to 100,000, over 256 MB of dense input."""

INPUT_BYTES = 256 * 10**6
EXTENTS = [1, 2, 3, 5, 8, 13, 17, 24, 33, 64, 67, 100, 131, 257, 521, 1000, 2053, 4096, 8209, 20_011, 50_257, 100_000]
# These also run with the input and the output starting one element late.
MISALIGNED = [3, 64, 1000, 100_000]
# One type of each size, with the operator and the result's type of its reductions.
TYPES = {"u8": (1, "max", "u8"), "f16": (2, "sum", "f32"), "f32": (4, "sum", "f32"), "f64": (8, "sum", "f64"),
         "c64": (16, "sum", "c64")}  # fmt: skip


def main() -> None:
    print("name", "op", "in", "out", "shape", "axes", "offset", sep="\t")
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
                print(f"{family}/{element}/{extent}/{offset}", op, element, out, shape, axes, offset, sep="\t")


if __name__ == "__main__":
    main()
