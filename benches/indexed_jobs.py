"""The jobs of benches/gpu/jobs/indexed, as a user of PyTorch would write them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import addresses
import torch
from addresses import Rows, owners
from torch import Tensor
from torch import bfloat16 as bf16
from torch import float16 as f16
from torch import float32 as f32
from torch import int32 as i32
from torch import int64 as i64
from torch import uint8 as u8
from torch.nn import functional

Function = Callable[..., Tensor]
# From the extent that a job is defined with to the one that it runs with.
Size = Callable[[int], int]


@dataclass
class Input:
    dtype: torch.dtype
    shape: tuple[int, ...]
    # Without this, the elements are random.
    draw: Callable[[], Tensor] | None = None
    # Elements by which it starts after its buffer does.
    late: int = 0


@dataclass
class Job:
    inputs: list[Input]
    # What torch.compile gets.
    formula: Function
    # PyTorch's own kernel for the job, where the formula is not that already.
    eager: Function | None = None
    # Whether that kernel may wait for the host, which a graph cannot.
    eager_waits: bool = False
    # A function of cub_indexed.py, and what it takes after the inputs.
    cub: tuple[str, tuple[int, ...]] | None = None
    cub_waits: bool = False
    is_random: bool = False
    compiles: bool = True
    # What may be spent on timing one peer.
    budget_seconds: float = 0.3


def of(dtype: torch.dtype, *shape: int) -> Input:
    return Input(dtype, shape)


def ids(dtype: torch.dtype, *shape: int, below: int, skew: int = 1) -> Input:
    return Input(dtype, shape, partial(addresses.ids, math.prod(shape), below, skew))


def distinct_ids(*shape: int, below: int) -> Input:
    return Input(i64, shape, partial(addresses.distinct_ids, math.prod(shape), below))


def offsets_of(rows: Rows) -> Input:
    return Input(i32, (rows.count + 1,), rows.offsets)


def dense_attention(requests: int, tokens: int) -> Job:
    """PyTorch has no paged cache, so it gets the same bytes in a dense one, at equal lengths."""
    cache = of(bf16, requests, 8, tokens, 128)
    return Job(
        [of(bf16, requests, 32, 1, 128), cache, cache],
        lambda q, keys, values: functional.scaled_dot_product_attention(q, keys, values, enable_gqa=True),
    )


def gathered_rows(count: int, table: Input) -> Job:
    return Job([ids(i32, count, below=table.shape[0]), table], lambda row, table: functional.embedding(row, table))


def embed_and_norm(word: Tensor, table: Tensor, place: Tensor, weight: Tensor) -> Tensor:
    return functional.layer_norm(table[word] + place, weight.shape, weight)


def rope_at(x: Tensor, place: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    front, back, cos, sin = x[..., :64].float(), x[..., 64:].float(), cos[place, None], sin[place, None]
    return torch.cat((front * cos - back * sin, back * cos + front * sin), dim=-1).to(x.dtype)


def stencil_5_wrapped(u: Tensor) -> Tensor:
    return u.roll(1, 0) + u.roll(-1, 0) + u.roll(1, 1) + u.roll(-1, 1) - 4 * u


def stencil_7_clamped(u: Tensor) -> Tensor:
    wide = functional.pad(u[None, None], [1] * 6, mode="replicate")[0, 0]
    planes = wide[:-2, 1:-1, 1:-1] + wide[2:, 1:-1, 1:-1]
    return planes + wide[1:-1, :-2, 1:-1] + wide[1:-1, 2:, 1:-1] + wide[1:-1, 1:-1, :-2] + wide[1:-1, 1:-1, 2:] - 6 * u


def gathers(size: Size) -> dict[str, Job]:
    tokens, angles = size(16384), of(f32, 8192, 64)
    return {
        "embedding": gathered_rows(size(32768), of(bf16, size(128_256), 4096)),
        "rows_of_16": gathered_rows(size(1 << 22), of(f32, size(1 << 23), 16)),
        "elements": Job([ids(i32, size(1 << 24), below=size(1 << 26)), of(f32, size(1 << 26))], lambda place, x: x[place]),
        "lookup_256": Job([ids(u8, size(1 << 27), below=256), of(f16, 256)], lambda code, table: table[code.int()]),
        "take_along": Job(
            [of(f32, size(32768), 1024), ids(i64, size(32768), 1024, below=1024)], lambda x, column: x.gather(1, column)
        ),
        "embed_and_norm": Job(
            [ids(i32, size(128), 1024, below=size(200_000)), of(f16, size(200_000), 768), of(f16, 1024, 768), of(f16, 768)],
            embed_and_norm,
        ),
        "combine_experts": Job(
            [of(bf16, 2 * tokens, 4096), distinct_ids(tokens, 2, below=2 * tokens), of(f32, tokens, 2, 1)],
            lambda x, row, weight: (x[row] * weight).sum(1).to(x.dtype),
        ),
        "rope_at": Job([of(bf16, size(32768), 32, 128), ids(i32, size(32768), below=8192), angles, angles], rope_at),
        "stencil_5_wrapped": Job([of(f32, size(8192), 8192)], stencil_5_wrapped),
        "stencil_7_clamped": Job([of(f32, size(400), 400, 400)], stencil_7_clamped),
        "resize": Job(
            [of(f32, 16, 3, 3 * size(360), 1920)],
            lambda x: functional.interpolate(x, (x.shape[2] // 3 * 2, 1280), mode="bilinear"),
        ),
    }


def sums_at(places: int, place: Tensor, x: Tensor) -> Tensor:
    return x.new_zeros(places, *x.shape[1:]).index_add_(0, place, x)


def counts_at(bins: int, place: Tensor) -> Tensor:
    return sums_at(bins, place, torch.ones_like(place))


def scattered_sums(x: Input, places: int, skew: int) -> Job:
    return Job([x, ids(i32, x.shape[0], below=places, skew=skew)], lambda x, place: sums_at(places, place, x))


def histogram(bin_ids: Input, bins: int) -> Job:
    def eager(x: Tensor) -> Tensor:
        return torch.bincount(x, minlength=bins) if x.dtype == u8 else torch.histc(x, bins, 0, bins)

    return Job([bin_ids], lambda x: counts_at(bins, x.int()), eager, eager_waits=True, cub=("histogram", (bins, 0, bins)))


def scatters(size: Size) -> dict[str, Job]:
    rows = size(131_072)
    return {
        "put_rows": Job(
            [of(bf16, rows, 1024), distinct_ids(rows, below=2 * rows), of(bf16, 2 * rows, 1024)],
            lambda x, slot, pool: pool.index_copy_(0, slot, x),
        ),
        "histogram_u8": histogram(ids(u8, size(1 << 28), below=256, skew=4), 256),
        "histogram_4096": Job(
            [of(f32, size(1 << 26))],
            lambda x: counts_at(4096, (x * 512 + 2048).clamp(0, 4095).int()),
            lambda x: torch.histc(x, 4096, -4, 4),
            eager_waits=True,
            cub=("histogram", (4096, -4, 4)),
        ),
        "add_rows_unordered": scattered_sums(of(f32, size(65536), 1024), size(50257), skew=4),
        "group_sum_unordered": scattered_sums(of(f32, size(1 << 25)), 1000, skew=1),
    }


def ragged_sums(rows: Rows, capacity: int) -> Job:
    """The peers are told how much of the buffer is in use, which tilex is not."""
    count, used = rows.count, rows.elements
    return Job(
        [of(f32, capacity), offsets_of(rows)],
        lambda x, offsets: sums_at(count, owners(offsets, used), x[:used]),
        lambda x, offsets: torch.segment_reduce(x[:used], "sum", offsets=offsets, unsafe=True),
        cub=("ragged_sums", ()),
    )


def ragged_softmax(x: Tensor, offsets: Tensor) -> Tensor:
    rows, row = len(offsets) - 1, owners(offsets, len(x))
    greatest = x.new_zeros(rows).scatter_reduce(0, row, x, "amax", include_self=False)
    powers = (x - greatest[row]).exp()
    return powers / sums_at(rows, row, powers)[row]


def ragged(size: Size) -> dict[str, Job]:
    length, words = size(1 << 26), size(1 << 22)
    bags, matrix = Rows(size(32768), size(1 << 20), "even"), Rows(size(1 << 21), size(1 << 25), "heavy_tailed")
    columns = Input(i32, (matrix.elements,), matrix.banded_columns)
    return {
        "ragged_sum_short": ragged_sums(Rows(size(5_000_000), length, "even"), length),
        "ragged_sum_skewed": ragged_sums(Rows(size(100_000), length, "heavy_tailed"), length),
        "ragged_softmax": Job([of(f32, length), offsets_of(Rows(size(600_000), length, "even"))], ragged_softmax),
        "embedding_bag": Job(
            [ids(i32, bags.elements, below=words), of(f32, words, 128), offsets_of(bags)],
            lambda word, table, offsets: functional.embedding_bag(word, table, offsets, mode="sum", include_last_offset=True),
        ),
        "spmv": Job(
            [offsets_of(matrix), columns, of(f32, matrix.elements), of(f32, matrix.count)],
            lambda offsets, column, a, x: sums_at(len(x), owners(offsets, len(a)), a * x[column]),
            lambda offsets, column, a, x: torch.sparse_csr_tensor(offsets, column, a, (len(x), len(x))) @ x,
            eager_waits=True,
        ),
    }


def tables(size: Size) -> dict[str, Job]:
    return {
        "paged_attention": dense_attention(64, size(2048)),
        "paged_attention_long": dense_attention(2, size(65536)),
        **gathers(size),
        **scatters(size),
        **ragged(size),
        "dropout": Job([of(bf16, size(1 << 27))], lambda x: functional.dropout(x, 0.1), is_random=True),
        "add_noise": Job([of(f32, size(1 << 26))], lambda x: x + 0.1 * torch.randn_like(x), is_random=True),
    }


def sweep_point(family: str, series: str, number: int, size: Size) -> Job:
    elements, most_rows = 1 << 26, 1 << 24
    if family == "gather":
        width = number // f32.itemsize
        table = Input(f32, (size(2 * elements // width), width), late=int(series == "table_starts_late"))
        return gathered_rows(size(min(most_rows, elements // width)), table)
    if family == "histogram":
        return histogram(ids(i32, size(elements), below=1 if series == "one_bin" else number), number)
    if series == "one_percent_full":
        capacity = size(4 * elements)
        used, series = math.ceil(capacity / 100), "even"
    else:
        capacity = used = size(min(elements, number * most_rows))
    return ragged_sums(Rows(math.ceil(used / number), used, series), capacity)
