"""Compares what the `weights` example saved with NumPy, bit for bit. Needs only NumPy.

usage: python weights_check.py MODEL.safetensors SAVED.safetensors
"""

import json
import sys
from pathlib import Path

import numpy as np
import numpy.typing as npt

Tensors = dict[str, npt.NDArray[np.floating]]
DTYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def load(path: str) -> Tensors:
    """The F32, F16 and BF16 tensors of a safetensors file. NumPy has no BF16, so that becomes F32."""
    content = Path(path).read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    tensors: Tensors = {}
    for name, entry in json.loads(content[8:start]).items():
        if name != "__metadata__" and entry["dtype"] in DTYPES:
            first, end = entry["data_offsets"]
            flat = np.frombuffer(content[start + first : start + end], DTYPES[entry["dtype"]])
            if entry["dtype"] == "BF16":
                flat = (flat.astype(np.uint32) << 16).view(np.float32)
            tensors[name] = flat.reshape(entry["shape"])
    return tensors


def expected(model: Tensors) -> Tensors:
    results: Tensors = {}
    for name, oihw in model.items():
        if oihw.ndim == 4 and oihw.size > 0:
            results[f"{name}.min"] = oihw.min(axis=(1, 2, 3)).astype(np.float32)
            results[f"{name}.max"] = oihw.max(axis=(1, 2, 3)).astype(np.float32)
            results[f"{name}.ohwi"] = oihw.transpose(0, 2, 3, 1).astype(np.float16)
    return results


def fault(name: str, wanted: Tensors, saved: Tensors) -> str | None:
    if name not in wanted or name not in saved:
        return "missing" if name in wanted else "not expected"
    ours, theirs = saved[name], wanted[name]
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return f"{ours.dtype}{ours.shape}, expected {theirs.dtype}{theirs.shape}"
    same = ours == theirs
    # NumPy does not order -0 and +0 in a minimum or a maximum.
    if name.endswith(".ohwi"):
        same &= np.signbit(ours) == np.signbit(theirs)
    wrong = np.count_nonzero(~(same | np.isnan(ours) & np.isnan(theirs)))
    return f"{wrong} of {ours.size} values differ" if wrong else None


def main() -> int:
    if len(sys.argv) != 3:
        print(__doc__, file=sys.stderr)
        return 2
    wanted, saved = expected(load(sys.argv[1])), load(sys.argv[2])
    names = sorted(wanted.keys() | saved.keys())
    faults = [f"{name}: {text}" for name in names if (text := fault(name, wanted, saved))]
    if faults or not names:
        print("\n".join(faults) or "there is nothing to compare")
        return 1
    values = sum(tensor.size for tensor in saved.values())
    print(f"All {len(names)} tensors ({values} values) equal NumPy {np.__version__}'s.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
