"""Builds cub_indexed.cu or cub_order.cu, and calls it on PyTorch's tensors."""

import ctypes
import subprocess
from pathlib import Path

import torch
from torch import Tensor


def build(source: str, library: Path) -> None:
    flags = ["-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC"]
    subprocess.run(["nvcc", *flags, Path(__file__).with_name(source), "-o", library], check=True)


class Cub:
    def __init__(self, library: Path) -> None:
        self.library = ctypes.CDLL(str(library))

    def histogram(self, x: Tensor, bins: int, low: int, high: int) -> Tensor:
        counts = x.new_empty(bins, dtype=torch.int32)
        self.call(f"histogram_{str(x.dtype).removeprefix('torch.')}", [x, counts], [len(x), bins, low, high])
        return counts

    def ragged_sums(self, x: Tensor, offsets: Tensor) -> Tensor:
        sums = x.new_empty(len(offsets) - 1)
        self.call("ragged_sums", [x, offsets, sums], [len(sums)])
        return sums

    def cumsum(self, x: Tensor, rows: int, length: int) -> Tensor:
        y = torch.empty_like(x)
        self.call("cumsum", [x, y], [rows, length])
        return y

    def positives(self, x: Tensor) -> Tensor:
        y, kept = torch.empty_like(x), x.new_empty(1, dtype=torch.int32)
        self.call("positives", [x, y, kept], [len(x)])
        return y

    def sort(self, x: Tensor, rows: int, length: int) -> Tensor:
        y = torch.empty_like(x)
        self.call(f"sort_{str(x.dtype).removeprefix('torch.')}", [x, y], [rows, length])
        return y

    def sort_values(self, keys: Tensor, values: Tensor) -> Tensor:
        sorted_values = torch.empty_like(values)
        self.call("sort_pairs", [keys, torch.empty_like(keys), values, sorted_values], [len(keys)])
        return sorted_values

    def call(self, name: str, tensors: list[Tensor], numbers: list[int]) -> None:
        stream, size = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream), ctypes.c_size_t()
        pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors]

        def run(scratch: int | None) -> None:
            if status := self.library[name](ctypes.c_void_p(scratch), ctypes.byref(size), stream, *pointers, *numbers):
                raise RuntimeError(f"CUB failed with status {status}")

        run(None)
        scratch = tensors[0].new_empty(max(size.value, 1), dtype=torch.uint8)
        run(scratch.data_ptr())
