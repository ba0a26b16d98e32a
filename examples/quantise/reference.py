"""Writes, for each matrix of a model, a file with what torchao and gguf make of it. Needs those and safetensors."""

import argparse
from pathlib import Path

import gguf
import torch
from safetensors.torch import load_file, save_file
from torchao.prototype.mx_formats.config import ScaleCalculationMode
from torchao.prototype.mx_formats.mx_tensor import to_mx
from torchao.prototype.mx_formats.nvfp4_tensor import (
    nvfp4_quantize,
    per_tensor_amax_to_scale,
)
from torchao.prototype.mx_formats.utils import to_blocked

MX_CODES = {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2, "e2m1": torch.float4_e2m1fn_x2}
MX_RULES = {"floor": ScaleCalculationMode.FLOOR, "ceil": ScaleCalculationMode.RCEIL}
GGUF_BLOCKS = {"q8_0": gguf.GGMLQuantizationType.Q8_0, "q4_0": gguf.GGMLQuantizationType.Q4_0}


def references(weights: torch.Tensor) -> dict[str, torch.Tensor]:
    """Every result, as bytes."""
    results = {}
    for code, dtype in MX_CODES.items():
        for rule, mode in MX_RULES.items():
            name = f"mx_{code}_{rule}"
            results[f"{name}.scales"], results[f"{name}.codes"] = to_mx(weights, dtype, 32, mode)

    tensor_scale = per_tensor_amax_to_scale(weights.abs().max())
    results["nvfp4.tensor_scale"] = tensor_scale
    results["nvfp4.scales"], results["nvfp4.codes"] = nvfp4_quantize(weights, 16, tensor_scale)
    results["nvfp4.tiled_scales"] = to_blocked(results["nvfp4.scales"].view(torch.uint8))

    for name, kind in GGUF_BLOCKS.items():
        blocks = gguf.quantize(weights.float().numpy(), kind)
        results[f"{name}.blocks"] = torch.from_numpy(blocks)
        results[f"{name}.values"] = torch.from_numpy(gguf.dequantize(blocks, kind))
    return {name: result.flatten().view(torch.uint8) for name, result in results.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a .safetensors file")
    parser.add_argument("folder", type=Path, help="where to write, about 17 bytes for each weight")
    parser.add_argument("--only", default="", metavar="TEXT", help="take the matrices with this in their name")
    parser.add_argument("--crop", nargs=2, type=int, default=[None, None], metavar=("ROWS", "COLUMNS"))
    options = parser.parse_args()

    matrices = {
        name: tensor[: options.crop[0], : options.crop[1]].to(torch.bfloat16).contiguous()
        for name, tensor in load_file(options.model).items()
        if tensor.ndim == 2 and options.only in name
    }
    if not matrices:
        parser.error(f"{options.model} has no matrix with {options.only!r} in its name")
    for name, weights in matrices.items():
        if weights.numel() == 0 or weights.shape[1] % 32:
            parser.error(f"{name} has the shape {list(weights.shape)}; it needs rows of whole blocks of 32")

    options.folder.mkdir(parents=True, exist_ok=True)
    for name, weights in matrices.items():
        path = options.folder / f"{name.replace('/', '.')}.safetensors"
        save_file({"weights": weights, **references(weights)}, path)
    print(f"Matrices: {len(matrices)}. Weights: {sum(weights.numel() for weights in matrices.values())}.")


if __name__ == "__main__":
    main()
