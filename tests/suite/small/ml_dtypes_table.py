"""Prints ml_dtypes.tsv: each code's value, and the least f16, bf16, f32 and f64 that converts to it or above.

usage: python ml_dtypes_table.py > ml_dtypes.tsv
"""

from bisect import bisect_left

import ml_dtypes
import numpy as np

TYPES = {
    "e4m3": (ml_dtypes.float8_e4m3fn, 256),
    "e5m2": (ml_dtypes.float8_e5m2, 256),
    "e8m0": (ml_dtypes.float8_e8m0fnu, 256),
    "e2m1": (ml_dtypes.float4_e2m1fn, 16),
    "u4": (ml_dtypes.uint4, 16),
    "i4": (ml_dtypes.int4, 16),
}
# Not e8m0, which ml_dtypes rounds to nearest, nor the integers, which it wraps.
ROUNDED = ["e4m3", "e5m2", "e2m1"]
SOURCES = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]


def threshold(source: type, target: type, value: float) -> int:
    """The bits of the least `source` that becomes `value` or more."""
    unsigned = f"u{np.dtype(source).itemsize}"

    def converted(bits: int) -> float:
        return float(np.array(bits, unsigned).view(source).astype(target))

    return bisect_left(range(int(np.array(value, source).view(unsigned))), value, key=converted)


def main() -> None:
    print(f"# ml_dtypes {ml_dtypes.__version__}: type, code, value, and the thresholds in f16, bf16, f32 and f64")
    for name, (target, count) in TYPES.items():
        for code, value in enumerate(np.arange(count, dtype=np.uint8).view(target).astype(np.float64).tolist()):
            sources = SOURCES if name in ROUNDED and 0 < value < np.inf else []
            print(name, code, value, *(f"{threshold(source, target, value):x}" for source in sources), sep="\t")


if __name__ == "__main__":
    main()
