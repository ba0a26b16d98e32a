"""Compares the jobs that take addresses or order from data with their peers, and with the floors of floors.tsv."""

import csv
import multiprocessing
import os
import queue
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from pathlib import Path

import cub_indexed
import torch
from indexed_timing import Settings, Timed, job_named, time_job, warm_up

GROUPS = ["tables", "gathers", "ragged", "histograms", "gathers,ragged,histograms", "tables,gathers,ragged,histograms"]
ORDER_GROUPS = ["order", "order-sweeps", "order,order-sweeps"]
PEERS = ["eager", "compile", "cub"]
OUR_COLUMNS = ["name", "MB", "GB/s", "us", "share"]
# No point of a sweep may be behind its best peer.
SWEEP_FLOORS = {"times_best_peer": "1", "share_of_copy": "0"}

Row = dict[str, str]


def read_rows(lines: Iterable[str]) -> list[Row]:
    return list(csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t"))


def peer_list(text: str) -> list[str]:
    if not set(peers := text.split(",")) <= set(PEERS):
        raise ValueError(text)
    return peers


class Workers:
    """Processes that time jobs. One that dies, or whose driver is spoiled, is replaced."""

    def __init__(self, count: int, settings: Settings, cub_build: Future[None] | None) -> None:
        self.settings, self.cub_build = settings, cub_build
        self.idle: queue.SimpleQueue[ProcessPoolExecutor] = queue.SimpleQueue()
        # Each would otherwise start a compiler for each core.
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
        for _ in range(count):
            self.idle.put(self.start())

    def start(self) -> ProcessPoolExecutor:
        worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        worker.submit(warm_up, self.settings.peers)
        return worker

    def time(self, name: str) -> Timed:
        worker, timed = self.idle.get(), Timed(is_spoiled=True)
        with timed.attempt("the process"):
            if self.cub_build and job_named(name, self.settings.shrink).cub:
                wait([self.cub_build])
            timed = worker.submit(time_job, name, self.settings).result()
        if timed.is_spoiled:
            worker.shutdown()
            worker = self.start()
        self.idle.put(worker)
        return timed

    def stop(self) -> None:
        with ThreadPoolExecutor() as threads:
            while not self.idle.empty():
                threads.submit(self.idle.get().shutdown)


def run_tilex(command: list[str]) -> tuple[list[Row], int]:
    """Its rows and its status. The rows also go to standard error at once, so that a run that is cut short keeps them."""
    lines = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as tilex:
        for line in tilex.stdout or []:
            print(line, end="", file=sys.stdout if line.startswith("#") else sys.stderr, flush=True)
            lines.append(line)
    return read_rows(lines), tilex.returncode


def judge(value: float | None, floor: str) -> str:
    if value is None or float(floor) == 0:
        return "-"
    return "yes" if value >= float(floor) else "NO"


def print_table(rows: list[Row], timings: Iterable[Timed]) -> int:
    """Returns the number of peers that failed."""
    floors = {row["name"]: row for row in read_rows(Path(__file__).with_name("floors.tsv").read_text().splitlines())}
    titles = ["vs_best", "vs_best_floor", "vs_best_holds", "share_floor", "share_holds"]
    print(*OUR_COLUMNS, *(f"{peer}_us" for peer in PEERS), *titles, sep="\t", flush=True)
    ratios, missed, failures = [], [], 0
    for row, timed in zip(rows, timings, strict=True):
        name, times = row["name"], timed.microseconds
        for failure in timed.failures:
            print(f"# FAILED {name}, {failure}")
        failures += len(timed.failures)
        ratio = min(times.values()) / float(row["us"]) if times else None
        share = None if row["share"] == "-" else float(row["share"])
        least_ratio, least_share = (floors.get(name, SWEEP_FLOORS)[column] for column in SWEEP_FLOORS)
        verdicts = [least_ratio, judge(ratio, least_ratio), least_share, judge(share, least_share)]
        cells = [*(f"{times[peer]:.2f}" if peer in times else "-" for peer in PEERS), f"{ratio:.3f}" if ratio else "-"]
        print(*(row[column] for column in OUR_COLUMNS), *cells, *verdicts, sep="\t", flush=True)
        ratios += [ratio] if ratio else []
        missed += [name] if "NO" in verdicts else []
    if ratios:
        print(f"# geometric mean: {statistics.geometric_mean(ratios):.3f} times the best peer")
    print(f"# {len(missed)} of {len(rows)} jobs are below a floor", *missed, flush=True)
    return failures


def compare(command: list[str], groups: str, peers: list[str], shrink: int, most_workers: int) -> int:
    """Runs tilex's benchmark and then the peers. Returns 0 unless one of them fails."""
    start, count = time.perf_counter(), most_workers if "compile" in peers else 1
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as builder, ThreadPoolExecutor(count) as threads:
        settings = Settings(peers, shrink, Path(folder) / "lock", Path(folder) / "cub.so")
        # Neither nvcc nor a worker that is starting runs a kernel, so they need not wait for tilex.
        source = "cub_order.cu" if groups in ORDER_GROUPS else "cub_indexed.cu"
        cub_build = builder.submit(cub_indexed.build, source, settings.cub_library) if "cub" in peers else None
        workers = Workers(count, settings, cub_build)
        try:
            rows, status = run_tilex([*command, f"--shrink={shrink}"])
            rows = [row for row in rows if row.get("us", "-") != "-"]
            if not rows:
                sys.exit("error: tilex timed no job")
            print(f"# PyTorch {torch.__version__}, {time.strftime('%Y-%m-%d')}")
            failures = print_table(rows, threads.map(workers.time, [row["name"] for row in rows]))
        finally:
            threads.shutdown(cancel_futures=True)
            workers.stop()
    print(f"# {time.perf_counter() - start:.0f} s with the peers")
    return int(bool(status or failures))
