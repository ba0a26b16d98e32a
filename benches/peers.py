#!/usr/bin/env python3
"""Times a table of workloads in tilex, PyTorch eager, torch.compile and CUB on one card, and prints the ratios.

Every time is the median of 9 replays of a CUDA graph that rotates over up to 1 GiB of random inputs.
It needs PyTorch, and nvcc for CUB. With --groups it times other jobs, and Liger takes the place of CUB.
"""

import argparse
import csv
import ctypes
import math
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

import indexed_peers
import job_peers
from timing import in_graph

BENCHES = Path(__file__).resolve().parent
MOST_INPUTS = 256
TYPES = {
    "i8": torch.int8, "u8": torch.uint8, "i16": torch.int16, "i32": torch.int32, "i64": torch.int64,
    "f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64,
    "c32": torch.complex64, "c64": torch.complex128,
}  # fmt: skip

Row = dict[str, str]
Operation = Callable[[torch.Tensor], torch.Tensor]


def read_table(text: str) -> list[Row]:
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    return list(csv.DictReader(lines, delimiter="\t"))


def numbers(cell: str) -> list[int]:
    return [int(number) for number in cell.split(",")]


def random_inputs(row: Row) -> list[torch.Tensor]:
    shape, dtype = numbers(row["shape"]), TYPES[row["in"]]
    count = max(1, min(MOST_INPUTS, 2**30 // (math.prod(shape) * dtype.itemsize)))
    if dtype.is_floating_point or dtype.is_complex:
        inputs = [torch.rand(shape, dtype=dtype, device="cuda") for _ in range(count)]
        return [1 + (x - 0.5) * 2e-4 for x in inputs] if row["op"] == "product" else inputs
    limits = torch.iinfo(dtype)
    return [torch.randint(limits.min, limits.max, shape, dtype=dtype, device="cuda") for _ in range(count)]


def operation(row: Row) -> Operation:
    axes, out = numbers(row["axes"]), TYPES[row["out"]]

    def dense(x: torch.Tensor) -> torch.Tensor:
        return torch.empty(x.shape, dtype=out, device="cuda").copy_(x)

    operations: dict[str, Operation] = {
        "sum": lambda x: x.sum(axes, dtype=out),
        "mean": lambda x: x.mean(axes, dtype=out),
        "max": lambda x: x.amax(axes).to(out),
        "min": lambda x: x.amin(axes).to(out),
        "product": lambda x: x.prod(*axes, dtype=out),
        "argmax": lambda x: x.argmax(*axes),
        "argmin": lambda x: x.argmin(*axes),
        "identity": lambda x: dense(x.permute(axes)),
        "conjugate": lambda x: dense(x.permute(axes).conj()),
    }
    return operations[row["op"]]


def cub_operation(library: ctypes.CDLL, row: Row) -> Operation | None:
    """CUB's f32 sum, of everything or of rows."""
    shape = numbers(row["shape"])
    if (row["op"], row["in"], row["out"]) != ("sum", "f32", "f32") or numbers(row["axes"]) != [len(shape) - 1]:
        return None
    rows = math.prod(shape[:-1])
    offsets = torch.arange(rows + 1, dtype=torch.int32, device="cuda") * shape[-1]
    scratch = torch.empty(1 << 20, dtype=torch.uint8, device="cuda")

    def run(x: torch.Tensor) -> torch.Tensor:
        sums = torch.empty(rows, device="cuda")
        pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in (x, sums, offsets, scratch)]
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        if status := library.sum_rows(*pointers, scratch.numel(), rows, shape[-1], stream):
            raise RuntimeError(f"CUB failed with status {status}")
        return sums

    return run


def time_peers(row: Row, cub: ctypes.CDLL) -> dict[str, float]:
    inputs, eager = random_inputs(row), operation(row)
    peers = {"eager": eager}
    # Inductor has no kernels for complex numbers.
    if not inputs[0].is_complex():
        torch.compiler.reset()
        peers["compile"] = torch.compile(eager, dynamic=False)
    if run := cub_operation(cub, row):
        peers["cub"] = run
    expected = eager(inputs[0])
    for run in list(peers.values())[1:]:
        torch.testing.assert_close(run(inputs[0]).reshape(expected.shape), expected, rtol=1e-2, atol=0)
    return {name: in_graph(run, inputs) for name, run in peers.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", type=Path, help="default: benches/workloads.tsv")
    parser.add_argument("--tilex", default="cargo bench --bench gpu --", help="the command of tilex's benchmark")
    indexed_groups = indexed_peers.GROUPS + indexed_peers.ORDER_GROUPS
    choices = ["fused", "views", "fused,views", "reuse", *indexed_groups]
    parser.add_argument("--groups", choices=choices, help="these jobs, and no table")
    indexed = parser.add_argument_group("for tables, gathers, ragged, histograms, order and order-sweeps")
    indexed.add_argument("--peers", type=indexed_peers.peer_list, default="eager,compile,cub", help="default: %(default)s")
    indexed.add_argument("--shrink", type=int, default=1, metavar="N", help="make the jobs about N times smaller")
    parser.add_argument("--workers", type=int, default=12, help="processes that compile those jobs (default: 12)")
    parser.add_argument("names", nargs="*", help="only the job of each name, or else those whose names contain it")
    arguments = parser.parse_args()
    if arguments.groups and arguments.table:
        parser.error("--table does not go with --groups")
    groups = ["--groups", arguments.groups or "workloads,costs"]
    table = ["--table", str(arguments.table.resolve())] if arguments.table else []
    command = shlex.split(arguments.tilex) + (table or groups) + arguments.names
    if arguments.groups in indexed_groups:
        sys.exit(indexed_peers.compare(command, arguments.groups, arguments.peers, arguments.shrink, arguments.workers))
    if arguments.peers != indexed_peers.PEERS or arguments.shrink != 1:
        parser.error("--peers and --shrink do not go with these jobs")
    # A job that fails in tilex is named in the report, and the others are still compared.
    tilex = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True)
    report = tilex.stdout
    ours = {row["name"]: row for row in read_table(report)}
    print(*(line for line in report.splitlines() if line.startswith("#")), sep="\n")
    if not ours:
        sys.exit("error: tilex timed no job")
    print(f"# PyTorch {torch.__version__}, {time.strftime('%Y-%m-%d')}")
    if arguments.groups:
        job_peers.compare(list(ours.values()), arguments.workers)
        sys.exit(tilex.returncode)
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "cub_sum.so"
        flags = ["-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC"]
        subprocess.run(["nvcc", *flags, str(BENCHES / "cub_sum.cu"), "-o", str(library)], check=True)
        cub = ctypes.CDLL(str(library))

    columns = ["name", "MB", "GB/s", "first_ms", "us", "leading_us", "run_time_us"]
    print(*columns, "eager_us", "compile_us", "cub_us", "vs_best", "vs_eager", sep="\t")
    ratios = []
    for row in read_table((arguments.table or BENCHES / "workloads.tsv").read_text()):
        if row["name"].lower() not in ours:
            continue
        mine, peers = ours[row["name"].lower()], time_peers(row, cub)
        ratios.append([peer / float(mine["us"]) for peer in (min(peers.values()), peers["eager"])])
        times = [f"{peers[name]:.2f}" if name in peers else "-" for name in ("eager", "compile", "cub")]
        print(*(mine[column] for column in columns), *times, *(f"{ratio:.3f}" for ratio in ratios[-1]), sep="\t")
        sys.stdout.flush()
        torch.cuda.empty_cache()
    best, eager = (statistics.geometric_mean(column) for column in zip(*ratios))
    print(f"# geometric mean: {best:.3f} times the best peer, {eager:.2f} times eager")
    sys.exit(tilex.returncode)


if __name__ == "__main__":
    main()
