"""The jobs of benches/gpu/jobs/order, as a user of PyTorch would write them."""

import math
from functools import partial

import addresses
import torch
from indexed_jobs import Input, Job, Size, ids, of, sums_at
from torch import Tensor
from torch import bfloat16 as bf16
from torch import float32 as f32
from torch import int32 as i32
from torch._higher_order_ops import associative_scan

VOCABULARY, TEMPERATURE, TOP_K, TOP_P = 128_256, 0.8, 50, 0.9
LONGEST_ROW = 1 << 26
# The elements in all of a sweep's rows, unless one row has more.
SWEEP_ELEMENTS = {"cumsum": 1 << 26, "sort": 1 << 24, "top_8": 1 << 25, "top_1024": 1 << 25}

# For sweeps, and for jobs in which torch.compile would only call eager's kernels.
uncompiled = partial(Job, compiles=False, budget_seconds=0.05)


def fractions(*shape: int) -> Input:
    return Input(f32, shape, lambda: torch.rand(shape, device=addresses.DEVICE))


def repeatable_sums(x: Input, places: int, skew: int) -> Job:
    def eager(x: Tensor, place: Tensor) -> Tensor:
        torch.use_deterministic_algorithms(True)
        try:
            return sums_at(places, place, x)
        finally:
            torch.use_deterministic_algorithms(False)

    return uncompiled([x, ids(i32, x.shape[0], below=places, skew=skew)], eager)


def recurrence(a: Tensor, b: Tensor) -> Tensor:
    def compose(first: tuple[Tensor, Tensor], then: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        return first[0] * then[0], first[1] * then[0] + then[1]

    h: Tensor = associative_scan(compose, (a, b), 1)[1]
    return h


def sample(k: int, logits: Tensor, draw: Tensor) -> Tensor:
    top, tokens = (logits / TEMPERATURE).topk(k)
    p = top.softmax(-1)
    running = (p * (p.cumsum(-1) - p < TOP_P)).cumsum(-1)
    return tokens.gather(1, (running <= draw * running[:, -1:]).sum(-1, keepdim=True).clamp(max=k - 1))


def argsort(length: int) -> Job:
    """Only CUB needs the places as an input."""
    places = Input(i32, (length,), lambda: torch.arange(length, device=addresses.DEVICE))
    return uncompiled([of(f32, length), places], lambda x, _: x.argsort(stable=True), cub=("sort_values", ()))


def along_axis(family: str, x: Input, axis: int) -> Job:
    length = x.shape[axis]
    rows = math.prod(x.shape) // length
    cub = (family, (rows, length)) if rows == 1 or axis == len(x.shape) - 1 else None
    if family == "cumsum":
        return uncompiled([x], lambda x: x.cumsum(axis), cub=cub)
    if family == "sort":
        return uncompiled([x], lambda x: x.sort(dim=axis, stable=True).values, cub=cub, cub_waits=rows > 1)
    k = min(int(family.removeprefix("top_")), length)
    return uncompiled([x], lambda x: x.topk(k, axis).values)


def order(size: Size) -> dict[str, Job]:
    length, steps, rows = size(1 << 26), (size(8192), 4096), (size(65536), 1000)
    requests = [of(f32, size(64), VOCABULARY), fractions(size(64), 1)]
    return {
        "add_rows": repeatable_sums(of(f32, size(65536), 1024), size(50257), skew=4),
        "group_sum": repeatable_sums(of(f32, size(1 << 25)), 1000, skew=1),
        "cumsum": Job([of(f32, length)], lambda x: x.cumsum(0), cub=("cumsum", (1, length))),
        "cumsum_rows": Job([of(f32, *rows)], lambda x: x.cumsum(1), cub=("cumsum", rows)),
        "cumsum_columns": Job([of(f32, size(16384), 4096)], lambda x: x.cumsum(0)),
        "recurrence": Job([fractions(*steps), of(f32, *steps)], recurrence),
        "compact": uncompiled([of(f32, length)], lambda x: x[x > 0], eager_waits=True, cub=("positives", ())),
        "sort": along_axis("sort", ids(i32, length, below=1 << 31), 0),
        "argsort": argsort(size(1 << 24)),
        "sort_rows": along_axis("sort", of(f32, size(32768), 1000), 1),
        "top_50": along_axis("top_50", of(f32, size(256), VOCABULARY), 1),
        "top_8_of_256": along_axis("top_8", of(bf16, size(262_144), 256), 1),
        "median_rows": uncompiled([of(f32, size(16384), 4095)], lambda x: x.median(1).values),
        "sample_top_k": Job(requests, lambda logits, draw: sample(TOP_K, logits, draw)),
        # PyTorch finds a nucleus by sorting the whole vocabulary.
        "sample_top_p": uncompiled(requests, partial(sample, VOCABULARY)),
    }


def sweep_point(family: str, series: str, length: int, size: Size) -> Job:
    rows, length = math.ceil(size(SWEEP_ELEMENTS[family]) / length), min(length, size(LONGEST_ROW))
    if series == "last_axis":
        return along_axis(family, of(f32, rows, length), 1)
    return along_axis(family, of(f32, length, rows), 0)
