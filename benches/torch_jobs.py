"""The fused, view and reuse jobs of benches/gpu/jobs, as a user of PyTorch would write them. Arithmetic is f32."""

import importlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import sweep
import torch
from torch import Tensor
from torch import bfloat16 as bf16
from torch import float8_e4m3fn as e4m3
from torch import float16 as f16
from torch import float32 as f32
from torch import int8 as i8
from torch import uint8 as u8
from torch.nn import functional

Tensors = tuple[Tensor, ...]
Function = Callable[..., Tensor | Tensors]
Operand = tuple[torch.dtype, tuple[int, ...]]


@dataclass
class Job:
    inputs: list[Operand]
    # What torch.compile gets.
    formula: Function
    # PyTorch's own kernel for the job, where the formula is not that already.
    eager: Function | None = None
    liger: Function | None = None


def of(dtype: torch.dtype, *shape: int) -> Operand:
    return dtype, shape


def liger(module: str, function: str, *constants: float) -> Function:
    def run(*inputs: Tensor) -> Tensor:
        result: Tensor = getattr(importlib.import_module(f"liger_kernel.ops.{module}"), function).apply(*inputs, *constants)
        return result

    return run


def rotate_halves(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    front, back = x[..., :64].float(), x[..., 64:].float()
    return torch.cat((front * cos - back * sin, back * cos + front * sin), dim=-1).to(x.dtype)


def normalize_images(x: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
    return ((x - mean) * scale).movedim(3, 1).to(f16, memory_format=torch.contiguous_format)


def adam_step(parameter: Tensor, gradient: Tensor, first: Tensor, second: Tensor) -> Tensors:
    first = first * 0.9 + gradient * 0.1
    second = second * 0.999 + gradient * 0.001 * gradient
    return parameter - first * 1e-3 / (second.abs().sqrt() + 1e-8), first, second


def softmax_job(x: Operand, axis: int) -> Job:
    # Liger takes the last axis, of up to 65,536 elements.
    suits_liger = axis == len(x[1]) - 1 and x[1][axis] <= 1 << 16
    return Job([x], partial(torch.softmax, dim=axis), liger=liger("softmax", "LigerSoftmaxFunction") if suits_liger else None)


def masked_softmax(scores: Tensor) -> Tensor:
    position = torch.arange(scores.shape[-1], device=scores.device)
    visible = position[None, :] <= position[:, None]
    return torch.softmax(torch.where(visible, scores.float() * 0.125, -math.inf), -1).to(scores.dtype)


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    x = x.float()
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * weight


def rms_norm_job(rows: int, length: int) -> Job:
    return Job(
        [of(bf16, rows, length), of(bf16, length)],
        lambda x, weight: rms_norm(x, weight).to(bf16),
        eager=lambda x, weight: functional.rms_norm(x, [length], weight, eps=1e-6),
        liger=liger("rms_norm", "LigerRMSNormFunction", 1e-6),
    )


def residual_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> Tensors:
    total = x.float() + residual
    return rms_norm(total, weight).to(x.dtype), total.to(x.dtype)


def symmetric(x: Tensor, axes: tuple[int, ...], code: torch.dtype) -> Tensors:
    x = x.float()
    largest = torch.finfo(code).max if code.is_floating_point else torch.iinfo(code).max
    scale = x.abs().amax(axes, keepdim=True).clamp_min(1e-12) / largest
    steps = x / scale
    return (steps.clamp(-largest, largest) if code.is_floating_point else steps.round()).to(code), scale


def symmetric_job(shape: tuple[int, ...], axes: tuple[int, ...], code: torch.dtype) -> Job:
    return Job([(bf16, shape)], lambda x: symmetric(x, axes, code))


def mx_blocks(x: Tensor) -> Tensors:
    x = x.float()
    exponent_field = x.abs().amax(-1, keepdim=True).view(torch.int32) >> 23
    scale = (exponent_field - 8).clamp_min(0)
    reciprocal = ((254 - scale) << 23).view(f32)
    return (x * reciprocal).clamp(-448, 448).to(e4m3), scale.to(u8)


def nv_blocks(x: Tensor, tensor_scale: Tensor) -> Tensors:
    x = x.float()
    scale = (x.abs().amax(-1, keepdim=True) / 6 / tensor_scale).clamp(1 / 64, 448).to(e4m3)
    scaled = x * (1 / tensor_scale / scale.float())
    # PyTorch has no conversion to e2m1. A code counts the midpoints below it, and a tie goes to the even code.
    codes, magnitude = (scaled < 0).to(u8) * 8, scaled.abs()
    for below, midpoint in enumerate((0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0)):
        codes = codes + (magnitude >= midpoint if below % 2 else magnitude > midpoint).to(u8)
    return codes[..., 0::2] | (codes[..., 1::2] << 4), scale


def unpack(pairs: Tensor, scale: Tensor) -> Tensor:
    codes = torch.stack((pairs & 0xF, pairs >> 4), dim=-1).flatten(-2)
    return (codes.float() - 8) * scale


TOKENS, WIDTH = of(bf16, 32768, 4096), of(bf16, 4096)

FUSED = {
    "add": Job(2 * [of(bf16, 2**27)], lambda a, b: a + b),
    "add_transposed": Job(2 * [of(f32, 8192, 8192)], lambda a, b: a + b.t()),
    "bias_gelu": Job([TOKENS, WIDTH], lambda x, bias: functional.gelu(x + bias)),
    "silu_mul": Job([of(bf16, 16384, 2, 8192)], lambda x: functional.silu(x.select(1, 0)) * x.select(1, 1)),
    "rope": Job([of(bf16, 8, 4096, 32, 128), *2 * [of(f32, 4096, 1, 64)]], rotate_halves),
    "image_normalize": Job([of(u8, 16, 1080, 1920, 3), of(f32, 3), of(f32, 3)], normalize_images),
    "adam": Job(4 * [of(f32, 2**25)], adam_step),
    "max_abs_diff": Job(2 * [of(f32, 2**26)], lambda a, b: torch.amax(torch.abs(a - b))),
    "min_max": Job([of(bf16, 2**27)], lambda x: tuple(torch.aminmax(x))),
    "moments_nchw": Job([of(f32, 256, 64, 56, 56)], lambda x: torch.var_mean(x, [0, 2, 3], correction=0)),
    "moments_nhwc": Job([of(f16, 256, 56, 56, 128)], lambda x: torch.var_mean(x, [0, 1, 2], correction=0)),
    "matvec": Job([TOKENS, WIDTH], lambda w, x: torch.sum(w.float() * x, 1).to(bf16), eager=torch.mv),
    "vecmat": Job([TOKENS, of(bf16, 32768, 1)], lambda w, x: torch.sum(w.float() * x, 0).to(bf16), eager=lambda w, x: x.t() @ w),
    "cross_entropy": Job(
        [of(bf16, 2048, 50257), of(torch.int64, 2048)],
        lambda logits, labels: functional.cross_entropy(logits.float(), labels, reduction="none"),
        eager=partial(functional.cross_entropy, reduction="none"),
    ),
    "softmax_197": softmax_job(of(f16, 680_000, 197), 1),
    "softmax_4096": softmax_job(TOKENS, 1),
    "softmax_32768": softmax_job(of(bf16, 4096, 32768), 1),
    "softmax_131072": softmax_job(of(f32, 512, 131_072), 1),
    "softmax_channels": softmax_job(of(f32, 16, 21, 400, 500), 1),
    "causal_softmax": Job([of(f16, 128, 1024, 1024)], masked_softmax),
    "rms_norm_128": rms_norm_job(2**20, 128),
    "rms_norm_4096": rms_norm_job(32768, 4096),
    "add_rms_norm": Job([*2 * [of(bf16, 16384, 5120)], of(bf16, 5120)], residual_rms_norm),
    "layer_norm_768": Job(
        [of(f16, 174_000, 768), of(f16, 768), of(f16, 768)],
        lambda x, weight, bias: functional.layer_norm(x, [768], weight, bias),
        liger=liger("layer_norm", "LigerLayerNormFunction", 1e-5),
    ),
    "group_norm_silu": Job(
        [of(f16, 96, 320, 64, 64), of(f16, 320), of(f16, 320)],
        lambda x, weight, bias: functional.silu(functional.group_norm(x, 32, weight, bias)),
    ),
    "token_i8": symmetric_job((32768, 4096), (1,), i8),
    "column_i8": symmetric_job((4096, 32768), (0,), i8),
    "group_fp8": symmetric_job((32768, 32, 128), (2,), e4m3),
    "block_fp8": symmetric_job((128, 128, 64, 128), (1, 3), e4m3),
    "rms_norm_fp8": Job([TOKENS, WIDTH], lambda x, weight: symmetric(rms_norm(x, weight), (1,), e4m3)),
    "mxfp8": Job([of(bf16, 32768, 128, 32)], mx_blocks),
    "nvfp4": Job([of(bf16, 32768, 256, 16), of(f32, 1)], nv_blocks),
    "dequantise_u4": Job([of(u8, 32768, 32, 64), of(f16, 32768, 32, 1)], lambda pairs, scale: unpack(pairs, scale).to(f16)),
    "matvec_u4": Job(
        [of(u8, 65536, 64, 64), of(f16, 65536, 64, 1), of(f16, 64, 128)],
        lambda pairs, scale, x: torch.sum(unpack(pairs, scale) * x, [1, 2]),
    ),
    "decode_rms_norm": rms_norm_job(32, 4096),
    "decode_softmax": softmax_job(of(f32, 8, 151_936), 1),
}


def swizzled(x: Tensor, bits: int, base: int, shift: int) -> Tensor:
    """A swizzle is its own inverse, so this both reads tiles along the last axis and makes them."""
    k = torch.arange(x.shape[-1], device=x.device)
    return x[..., k ^ ((k >> shift) & (((1 << bits) - 1) << base))]


def transpose_to_tiles(x: Tensor) -> Tensor:
    return swizzled(x.view(128, 64, -1, 64).permute(2, 0, 3, 1).flatten(2), 3, 3, 3)


UNSCATTER = pow(1021, -1, 4093)


def scatter_rows(x: Tensor) -> Tensor:
    return x[:, torch.arange(4093, device=x.device) * UNSCATTER % 4093]


def argmax_job(x: Operand, axes: tuple[int, ...]) -> Job:
    last = tuple(range(-len(axes), 0))
    return Job([x], lambda x: x.movedim(axes, last).flatten(last[0]).argmax(-1))


def narrow_argmax_jobs() -> Iterator[tuple[str, Job]]:
    types = {"u8": u8, "f16": f16}
    for number, row in enumerate(sweep.random_shapes(248)):
        _, operator, element, _, *lists, _ = map(str, row)
        shape, axes = (tuple(map(int, text.split(","))) for text in lists)
        if operator == "argmax" and element in types:
            yield f"argmax_{element}_{number}", argmax_job((types[element], shape), axes)


IMAGES = of(u8, 42, 1080, 1920, 3)

VIEWS = {
    "transpose_to_tiles": Job([of(f16, 8192, 16384)], transpose_to_tiles),
    "scatter_rows": Job([of(f32, 16384, 4093)], scatter_rows),
    "tile_sums": Job([of(f16, 131_072, 1024)], lambda x: swizzled(x, 5, 0, 5).sum(1, dtype=f32)),
    "rotate_images": Job([IMAGES], lambda x: torch.rot90(x, 1, (1, 2)).contiguous()),
    "mirror_images": Job([IMAGES], lambda x: x.flip(2)),
    "moving_max": Job([of(f32, 2**26)], lambda x: x.unfold(0, 31, 1).amax(1)),
    "max_pool_3x3": Job([of(f16, 10240, 113, 113)], lambda x: functional.max_pool2d(x, 3, 2)),
    "abs_max_i8": Job([of(i8, 2**21, 128)], lambda x: x.abs().amax(1)),
    "max_apart_u8": Job([of(u8, 224, 3000, 127, 3)], lambda x: x.amax((1, 3))),
    "column_sums": Job([of(f32, 512, 11008)], lambda x: x.sum(0)),
    "long_windows": Job([of(torch.int16, 48_000)], lambda x: x.unfold(0, 4001, 2).mean(1, dtype=f32)),
    **dict(narrow_argmax_jobs()),
}

REUSE = {
    "matvec_batch_4": Job([of(bf16, 4, 4096), TOKENS], lambda x, w: functional.linear(x, w)),
    "matvec_batch_8": Job([of(bf16, 8, 4096), TOKENS], lambda x, w: functional.linear(x, w)),
    "attention": Job(
        [of(bf16, 64, 32, 1, 128), *2 * [of(bf16, 64, 8, 2048, 128)]],
        lambda q, k, v: functional.scaled_dot_product_attention(q, k, v, enable_gqa=True),
    ),
}

JOBS = FUSED | VIEWS | REUSE
