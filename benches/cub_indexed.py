"""Builds cub_indexed.cu, and calls it on PyTorch's tensors."""

import ctypes
import subprocess
from pathlib import Path

import torch
from torch import Tensor


def build(library: Path) -> None:
    flags = ["-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC"]
    subprocess.run(["nvcc", *flags, Path(__file__).with_suffix(".cu"), "-o", library], check=True)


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

    def call(self, name: str, tensors: list[Tensor], numbers: list[int]) -> None:
        stream, size = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream), ctypes.c_size_t()
        pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors]

        def run(scratch: int | None) -> None:
            if status := self.library[name](ctypes.c_void_p(scratch), ctypes.byref(size), stream, *pointers, *numbers):
                raise RuntimeError(f"CUB failed with status {status}")

        run(None)
        scratch = tensors[0].new_empty(max(size.value, 1), dtype=torch.uint8)
        run(scratch.data_ptr())
