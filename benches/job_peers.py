"""Times the jobs of torch_jobs.py in PyTorch eager, torch.compile and Liger.

Compiling takes far longer than timing, so several processes compile at once and take turns on the GPU.
"""

import contextlib
import math
import multiprocessing
import os
import statistics
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import torch
from timing import in_graph
from torch_jobs import JOBS, Function, Job, Operand

PEERS = ["eager", "compile", "liger"]
MOST_COPIES = 64
# Some peers take most of a second for one call, as eager does for a softmax down a few long columns.
BUDGET_SECONDS = 0.3

Turn = contextlib.AbstractContextManager[object]


def random_input(operand: Operand) -> torch.Tensor:
    dtype, shape = operand
    if dtype.is_floating_point:
        return torch.randn(shape, dtype=dtype, device="cuda")
    # The i64 are class labels.
    low, high = (0, 100) if dtype == torch.int64 else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    return torch.randint(low, high, shape, dtype=dtype, device="cuda")


def compile_in_two_steps(formula: Function, before_run: Callable[[], object]) -> Function:
    """A first call compiles, and then picks among kernels by timing them. `before_run` comes between the two."""

    def inductor(graph: torch.fx.GraphModule, examples: list[torch.Tensor]) -> Any:
        compiled = torch._dynamo.lookup_backend("inductor")(graph, examples)
        before_run()
        return compiled

    torch.compiler.reset()
    function: Function = torch.compile(formula, backend=inductor, dynamic=False, fullgraph=True)
    return function


def time_job(name: str, make: Callable[[], Job], turn: Turn) -> tuple[float, dict[str, float]]:
    """The megabytes that the job moves, and the microseconds of each peer that can run it."""
    job, times = make(), {}
    first = [torch.empty(shape, dtype=dtype, device="cuda") for dtype, shape in job.inputs]
    input_bytes = sum(x.nbytes for x in first)
    with contextlib.ExitStack() as held:

        def take_turn() -> None:
            held.enter_context(turn)
            for x, operand in zip(first, job.inputs, strict=True):
                x.copy_(random_input(operand))

        compiled = compile_in_two_steps(job.formula, take_turn)
        outputs = compiled(*first)
        output_bytes = sum(y.nbytes for y in (outputs if isinstance(outputs, tuple) else (outputs,)))
        count = max(1, min(MOST_COPIES, 2**30 // input_bytes))
        copies = [first, *([random_input(operand) for operand in job.inputs] for _ in range(count - 1))]
        for peer, function in zip(PEERS, [job.eager or job.formula, compiled, job.liger], strict=True):
            try:
                if function:
                    function(*first)
                    times[peer] = time_function(function, copies, BUDGET_SECONDS)
            except (ImportError, RuntimeError) as error:
                print(f"{name}: no time for {peer}: {error}", file=sys.stderr)
        del outputs, copies
        first.clear()
        torch.cuda.empty_cache()
    return (input_bytes + output_bytes) / 1e6, times


def time_function(function: Function, copies: list[list[torch.Tensor]], budget_seconds: float, waits: bool = False) -> float:
    return in_graph(lambda inputs: function(*inputs), copies, budget_seconds, waits)


def time_jobs(jobs: Mapping[str, Callable[[], Job]], workers: int) -> Iterator[tuple[str, float, dict[str, float]]]:
    """Each name in order, with what `time_job` gives. A job that fails is reported and left out.

    A lambda cannot go to another process, so each job comes as a function that makes it there.
    """
    # Each worker would otherwise start a compiler for each core.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(min(workers, len(jobs)), context) as pool:
        turn = manager.Lock()
        for name, timed in [(name, pool.submit(time_job, name, make, turn)) for name, make in jobs.items()]:
            if error := timed.exception():
                print(f"{name}: {error}", file=sys.stderr)
            elif timed.result()[1]:
                yield name, *timed.result()


def job_named(name: str) -> Job:
    return JOBS[name]


def compare(ours: list[dict[str, str]], workers: int) -> None:
    """Prints the rows of tilex's table, each with the peers' times. Those that have no peer come first."""
    columns = ["name", "MB", "GB/s", "first_ms", "us"]
    titles = [*(f"{peer}_us" for peer in PEERS), "vs_best", "vs_eager"]
    print(*columns, *titles, sep="\t", flush=True)
    rows = {row["name"]: row for row in ours if row["name"] in JOBS}
    for mine in ours:
        if mine["name"] not in rows:
            print(*map(mine.get, columns), *("-" for _ in titles), sep="\t", flush=True)
    if not rows:
        return
    ratios, agreed = [], 0
    for name, megabytes, times in time_jobs({name: partial(job_named, name) for name in rows}, workers):
        mine = rows[name]
        if math.isclose(megabytes, float(mine["MB"]), abs_tol=0.1):
            agreed += 1
        else:
            print(f"{name}: the peers move {megabytes:.1f} MB, and tilex {mine['MB']}", file=sys.stderr)
        ratios.append([time / float(mine["us"]) for time in (min(times.values()), times.get("eager", math.nan))])
        cells = [f"{times[peer]:.2f}" if peer in times else "-" for peer in PEERS]
        print(*map(mine.get, columns), *cells, *(f"{ratio:.3f}" for ratio in ratios[-1]), sep="\t", flush=True)
    if agreed < len(rows):
        sys.exit(f"error: {len(rows) - agreed} jobs failed")
    best, eager = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
    print(f"# geometric mean: {best:.3f} times the best peer, {eager:.2f} times eager")
