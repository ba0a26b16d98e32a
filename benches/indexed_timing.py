"""Times the peers of one job of indexed_jobs.py or order_jobs.py. Several processes take turns on the GPU."""

import contextlib
import fcntl
import importlib
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import addresses
import indexed_jobs
import order_jobs
import torch
from cub_indexed import Cub
from indexed_jobs import Function, Input, Job
from job_peers import MOST_COPIES, compile_in_two_steps, time_function
from torch import Tensor

# How far apart two peers' results may be, for their norm. Histograms differ in what they do with outliers.
DISAGREEMENT = 0.05


@dataclass
class Settings:
    peers: list[str]
    shrink: int
    lock: Path
    cub_library: Path


@dataclass
class Timed:
    microseconds: dict[str, float] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    # A kernel's fault spoils the driver for the rest of the process.
    is_spoiled: bool = False

    @contextlib.contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001
            self.failures.append(f"{what}: {' '.join(str(error).split())[:300] or type(error).__name__}")


def job_named(name: str, shrink: int) -> Job:
    def size(extent: int) -> int:
        return math.ceil(extent / shrink)

    if "/" not in name:
        return (indexed_jobs.tables(size) | order_jobs.order(size))[name]
    family, series, number = name.split("/")
    sweep_point = order_jobs.sweep_point if family in order_jobs.SWEEP_ELEMENTS else indexed_jobs.sweep_point
    return sweep_point(family, series, int(number), size)


def warm_up(peers: list[str]) -> None:
    """Imports what takes seconds, without using the GPU."""
    warnings.filterwarnings("ignore", "Sparse")
    if "compile" in peers:
        importlib.import_module("torch._inductor.compile_fx")


def allocate(operand: Input) -> Tensor:
    buffer = torch.empty(operand.late + math.prod(operand.shape), dtype=operand.dtype, device=addresses.DEVICE)
    return buffer[operand.late :].view(operand.shape).detach()


def fill(job: Job, copies: list[list[Tensor]]) -> None:
    for number, operand in enumerate(job.inputs):
        drawn = operand.draw().view(operand.shape) if operand.draw else None
        for inputs in copies:
            if drawn is None:
                inputs[number].normal_()
            else:
                inputs[number].copy_(drawn)


def cub_function(library: Path, name: str, constants: tuple[int, ...]) -> Function:
    def run(*inputs: Tensor) -> Tensor:
        result: Tensor = getattr(Cub(library), name)(*inputs, *constants)
        return result

    return run


def time_peers(job: Job, settings: Settings, take_turn: Callable[[], None], timed: Timed) -> None:
    first = [allocate(operand) for operand in job.inputs]
    count = max(1, min(MOST_COPIES, 2**30 // sum(x.nbytes for x in first)))
    copies: list[list[Tensor]] = []

    def take_turn_and_fill() -> None:
        if not copies:
            take_turn()
            made = [first, *([allocate(operand) for operand in job.inputs] for _ in range(count - 1))]
            fill(job, made)
            copies.extend(made)

    functions = {"eager": job.eager or job.formula} if "eager" in settings.peers else {}
    if "compile" in settings.peers and job.compiles:
        with timed.attempt("compile"):
            compiled = compile_in_two_steps(job.formula, take_turn_and_fill)
            compiled(*first)
            functions["compile"] = compiled
    if "cub" in settings.peers and job.cub:
        functions["cub"] = cub_function(settings.cub_library, *job.cub)
    take_turn_and_fill()
    expected = None
    for peer, function in functions.items():
        with timed.attempt(peer):
            result = function(*first).float()
            expected = result if expected is None else expected
            # CUB's filter returns its whole buffer, since only the device knows how much is kept.
            if not job.is_random and not torch.dist(result[: len(expected)], expected) <= DISAGREEMENT * expected.norm():
                timed.failures.append(f"{peer}: its result is not that of the peer before it")
            waits = {"eager": job.eager_waits, "cub": job.cub_waits}.get(peer, False)
            timed.microseconds[peer] = time_function(function, copies, job.budget_seconds, waits)


def time_job(name: str, settings: Settings) -> Timed:
    timed = Timed()
    # The lock of a file is freed even if its process dies.
    with settings.lock.open("w") as lock:
        with timed.attempt("the inputs"):
            time_peers(job_named(name, settings.shrink), settings, lambda: fcntl.flock(lock, fcntl.LOCK_EX), timed)
        try:
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
        except RuntimeError:
            timed.is_spoiled = True
    return timed
