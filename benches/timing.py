"""The method of the GPU benchmark, for PyTorch: the median of 9 replays of a CUDA graph that rotates over inputs."""

import itertools
import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

REPLAYS, LEAST_CALLS = 9, 16

Input = TypeVar("Input")


def in_graph(run: Callable[[Input], object], inputs: Sequence[Input]) -> float:
    """Microseconds for one call."""
    calls = math.ceil(LEAST_CALLS / len(inputs)) * len(inputs)
    run(inputs[0])
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    # Holding the outputs makes them rotate too.
    outputs: dict[int, object] = {}
    with torch.cuda.graph(graph):
        for call in range(calls):
            outputs[call % len(inputs)] = run(inputs[call % len(inputs)])
    event: Any = torch.cuda.Event
    marks = [event(enable_timing=True) for _ in range(REPLAYS + 1)]
    for mark in marks:
        graph.replay()
        mark.record()
    torch.cuda.synchronize()
    milliseconds: list[float] = [start.elapsed_time(end) for start, end in itertools.pairwise(marks)]
    return statistics.median(milliseconds) * 1e3 / calls
