"""The coordinates and offsets of benches/gpu/addresses.rs, drawn on the GPU, so that tilex and its peers meet the same skew."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

DEVICE = "cuda"
ID_SEED, ORDER_SEED, LENGTH_SEED, COLUMN_SEED = 1, 2, 3, 4
FEW_PLACES, PERIOD = 1 << 20, 1 << 22
BAND = 4096


def shift_right(bits: Tensor, places: int) -> Tensor:
    """As of a u64, which PyTorch cannot shift."""
    return (bits >> places) & ((1 << (64 - places)) - 1)


def uniform(seed: int, count: int) -> Tensor:
    """Fractions from SplitMix64, whose factors are here as i64."""
    bits = (torch.arange(count, device=DEVICE) + (seed << 32)) * (0x9E3779B97F4A7C15 - 2**64)
    bits = (bits ^ shift_right(bits, 30)) * (0xBF58476D1CE4E5B9 - 2**64)
    bits = (bits ^ shift_right(bits, 27)) * (0x94D049BB133111EB - 2**64)
    return shift_right(bits ^ shift_right(bits, 31), 11).double() / 2.0**53


def ids(count: int, places: int, skew: int) -> Tensor:
    drawn = min(count, PERIOD) if places <= FEW_PLACES else count
    return (uniform(ID_SEED, drawn) ** skew * places).int().repeat(math.ceil(count / drawn))[:count]


def distinct_ids(count: int, places: int) -> Tensor:
    return uniform(ORDER_SEED, places).argsort(stable=True)[:count]


def mostly_empty(fractions: Tensor) -> Tensor:
    weights = (fractions - 15 / 16).clamp(min=0)
    weights[0] = 1 / 32
    return weights


# From uniform fractions to numbers that the rows' lengths are in proportion to.
WEIGHTS: dict[str, Callable[[Tensor], Tensor]] = {
    "even": lambda fractions: fractions,
    "heavy_tailed": lambda fractions: fractions**-0.9,
    "mostly_empty": mostly_empty,
}


@dataclass
class Rows:
    count: int
    elements: int
    lengths: str

    def offsets(self) -> Tensor:
        running = WEIGHTS[self.lengths](1 - uniform(LENGTH_SEED, self.count)).cumsum(0)
        ends = (running * (self.elements / running[-1]) + 0.5).int()
        return torch.cat((ends.new_zeros(1), ends))

    def banded_columns(self) -> Tensor:
        steps = (uniform(COLUMN_SEED, self.elements) * (2 * BAND)).long()
        return (owners(self.offsets(), self.elements) + steps - BAND) % self.count


def owners(offsets: Tensor, elements: int) -> Tensor:
    """The row of each element."""
    return torch.repeat_interleave(offsets[1:] - offsets[:-1], output_size=elements).long()
