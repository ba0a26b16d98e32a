"""Times NumPy on the table of workloads, by the method of `cargo bench --bench cpu`.

Usage: python benches/cpu/numpy_times.py [NAME...]

NumPy has no bf16 of its own; those rows run only if `ml_dtypes` is installed.
"""

import csv
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

TABLE = Path(__file__).resolve().parent.parent / "workloads.tsv"
SPELL_SECONDS = 0.3

DTYPES: dict[str, DTypeLike] = {
    "i8": np.int8,
    "u8": np.uint8,
    "i64": np.int64,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "c32": np.complex64,
}
try:
    import ml_dtypes

    DTYPES["bf16"] = ml_dtypes.bfloat16
except ImportError:
    pass

REDUCERS: dict[str, np.ufunc] = {
    "sum": np.add,
    "product": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}


def fastest(call: Callable[[], object]) -> float:
    """The least time of one call, in seconds, over as many calls as fit in a short spell."""
    begin, best = time.perf_counter(), float("inf")
    while time.perf_counter() - begin < SPELL_SECONDS:
        start = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - start)
    return best


def random_input(op: str, element: str, shape: tuple[int, ...]) -> NDArray[Any]:
    generator = np.random.default_rng(1)
    if element in ("i8", "u8"):
        return generator.integers(256, size=shape, dtype=np.uint8).view(DTYPES[element])
    values = generator.random(shape, dtype=np.float32).astype(DTYPES[element], copy=False)
    return 1 + (values - 0.5) * 1e-4 if op == "product" else values


def prepare(row: dict[str, str]) -> Callable[[], object]:
    """The row's call, into an output whose pages are already touched."""
    op = row["op"]
    shape, axes = (tuple(map(int, row[key].split(","))) for key in ("shape", "axes"))
    source = random_input(op, row["in"], shape)
    if op in ("identity", "conjugate"):
        source = source.transpose(axes)
        out = np.ones(source.shape, DTYPES[row["out"]])
        if op == "conjugate":
            return lambda: np.conjugate(source, out=out)
        return lambda: np.copyto(out, source, casting="unsafe")

    kept = [extent for axis, extent in enumerate(shape) if axis not in axes]
    out = np.ones(kept, DTYPES[row["out"]])
    if op == "argmax":
        return lambda: np.argmax(source, axis=axes[0], out=out)
    # Sums of 16-bit floats accumulate in f32, as they do in tilex.
    accumulator = np.float32 if op == "sum" and row["in"] in ("f16", "bf16") else out.dtype
    return lambda: REDUCERS[op].reduce(source, axis=axes, dtype=accumulator, out=out)


def main(names: list[str]) -> None:
    lines = [line for line in TABLE.read_text().splitlines() if not line.startswith("#")]
    print(f"NumPy {np.__version__}, 1 thread; least times in ms")
    print(f"{'workload':<18} {'NumPy':>10} {'GB/s':>7}")
    for row in csv.DictReader(lines, delimiter="\t"):
        if names and not any(name in row["name"] for name in names):
            continue
        missing = {row["in"], row["out"]} - DTYPES.keys()
        if missing:
            print(f"{row['name']:<18} skipped: no {missing.pop()} type")
            continue
        milliseconds = fastest(prepare(row)) * 1e3
        speed = float(row["MB"]) / milliseconds
        print(f"{row['name']:<18} {milliseconds:>10.4f} {speed:>7.1f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
