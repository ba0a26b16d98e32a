"""The method of the GPU benchmark, for PyTorch: the median of 9 replays of a CUDA graph that rotates over inputs."""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

REPLAYS, LEAST_CALLS = 9, 16

Input = TypeVar("Input")


def in_graph(run: Callable[[Input], object], inputs: Sequence[Input], budget_seconds: float = 1, waits: bool = False) -> float:
    """Microseconds for one call of a function that has run before. One that `waits` for the host has no graph.

    As in `within_budget` of benches/gpu/timing.rs, a slow one has fewer calls, and a very slow one is called once.
    """
    torch.cuda.synchronize()
    start = time.perf_counter()
    run(inputs[0])
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    affordable = int(budget_seconds / seconds)
    if affordable < 3:
        return seconds * 1e6
    calls = max(1, min(affordable // (REPLAYS + 1), math.ceil(LEAST_CALLS / len(inputs)) * len(inputs)))
    # Holding the outputs makes them rotate too.
    outputs: dict[int, object] = {}

    def all_calls() -> None:
        for call in range(calls):
            outputs[call % len(inputs)] = run(inputs[call % len(inputs)])

    replay: Callable[[], None] = all_calls
    if not waits:
        graph = torch.cuda.CUDAGraph()
        # A capture that fails leaves its own stream as the current one, and the outer context puts that right.
        with torch.cuda.stream(torch.cuda.current_stream()), torch.cuda.graph(graph):
            all_calls()
        replay = graph.replay
    event: Any = torch.cuda.Event
    marks = [event(enable_timing=True) for _ in range(min(REPLAYS + 1, affordable))]
    for mark in marks:
        replay()
        mark.record()
    torch.cuda.synchronize()
    milliseconds: list[float] = [first.elapsed_time(second) for first, second in itertools.pairwise(marks)]
    return statistics.median(milliseconds) * 1e3 / calls
