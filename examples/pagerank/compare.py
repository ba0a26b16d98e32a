"""Checks `pagerank` against SciPy, or times it beside PyTorch, on a generated graph with hubs.

It exits with 1 if the best nodes or their ranks differ.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import scipy.sparse
import torch

DAMPING = 0.85
TOLERANCE = 1e-6
EDGES_PER_NODE = 16
# Of a rank, as a share of it.
RANK_ERROR = 1e-4

Best = list[tuple[int, float]]
T = TypeVar("T")


def draw_edges(count: int, device: str) -> torch.Tensor:
    """Rows of a source and a target. Both follow power laws, ids have gaps, and a tenth of the nodes are dead ends."""
    torch.manual_seed(0)
    nodes = max(count // EDGES_PER_NODE, 2)
    ids = torch.randperm(9 * nodes, device=device)[:nodes].int()
    sources = ids[torch.randperm(nodes, device=device)[: nodes * 9 // 10]]

    def draw(choices: torch.Tensor, power: int) -> torch.Tensor:
        uniform = torch.rand(count, dtype=torch.float64, device=device)
        return choices[(uniform**power * len(choices)).long()]

    return torch.stack([draw(sources, 2), draw(ids, 4)], 1)


def save(edges: torch.Tensor, path: Path) -> None:
    """Python's own formatting would take minutes, so the digits are computed."""
    places = 10 ** torch.arange(len(str(int(edges.max()))) - 1, -1, -1, device=edges.device)
    with path.open("wb") as file:
        file.write(b"# FromNodeId\tToNodeId\n")
        for part in edges.split(1 << 20):
            ids = part.unsqueeze(2)
            digits = torch.where((ids < places) & (places > 1), 0, ids // places % 10 + ord("0"))
            after = torch.tensor(list(b"\t\n"), device=ids.device).view(1, 2, 1).expand_as(ids)
            text = torch.cat([digits, after], 2).byte()
            file.write(text[text != 0].cpu().numpy().tobytes())


def run_tilex(command: list[str], wanted: str) -> tuple[Best, float, float, int]:
    """The best nodes, the seconds to build and to iterate, and the iterations."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    pattern = rf"for the {wanted}.*\nbuilt .* in (\S+) s\niterated (\d+) times in (\S+) s"
    found = re.search(pattern, done.stderr)
    if done.returncode != 0 or not found:
        sys.exit(f"{command[0]} failed, or did not use the {wanted}: {done.stderr}")
    best = [(int(id_), float(rank)) for id_, rank in map(str.split, done.stdout.splitlines())]
    return best, float(found[1]), float(found[3]), int(found[2])


def scipy_best(edges: torch.Tensor) -> Best:
    """In f64, until nothing is left to converge."""
    ids, numbers = np.unique(edges.cpu().numpy(), return_inverse=True)
    (sources, targets), nodes = numbers.reshape(-1, 2).T, len(ids)
    degrees = np.bincount(sources, minlength=nodes)
    matrix = scipy.sparse.csr_array((1 / degrees[sources], (targets, sources)), (nodes, nodes))
    ranks = np.full(nodes, 1 / nodes)
    for _ in range(200):
        dead = ranks[degrees == 0].sum()
        ranks = DAMPING * (matrix @ ranks + dead / nodes) + (1 - DAMPING) / nodes
    return [(int(ids[at]), float(ranks[at])) for at in np.argsort(-ranks, kind="stable")[:10]]


def torch_build(edges: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The ids, the matrix in CSR with 32-bit indices, and which nodes are dead ends."""
    ids, numbers = torch.unique(edges, return_inverse=True)
    sources, targets = numbers.int().unbind(1)
    targets, order = torch.sort(targets)
    rows = torch.arange(len(ids) + 1, dtype=torch.int32, device=edges.device)
    offsets = torch.searchsorted(targets, rows, out_int32=True)
    degrees, columns = torch.bincount(sources, minlength=len(ids)), sources[order]
    entries = degrees.float().reciprocal()[columns]
    matrix = torch.sparse_csr_tensor(
        offsets, columns, entries, (len(ids), len(ids)), check_invariants=False
    )
    return ids, matrix, (degrees == 0).float()


def torch_iterate(matrix: torch.Tensor, is_dead: torch.Tensor) -> tuple[torch.Tensor, int]:
    nodes = len(is_dead)
    ranks, moved, iterations = torch.full_like(is_dead, 1 / nodes), 1.0, 0
    while moved >= TOLERANCE and iterations < 100:
        even = (1 - DAMPING + DAMPING * ranks.dot(is_dead)) / nodes
        ranks, earlier = torch.add(even, matrix @ ranks, alpha=DAMPING), ranks
        moved, iterations = float(torch.dist(ranks, earlier, 1)), iterations + 1
    return ranks, iterations


def timed(work: Callable[[], T], device: str) -> tuple[T, float]:
    """The second of two runs."""
    for _ in range(2):
        result = None
        torch.get_device_module(device).synchronize()
        start = time.perf_counter()
        result = work()
        torch.get_device_module(device).synchronize()
    assert result is not None
    return result, time.perf_counter() - start


def agree(found: Best, expected: Best, error: float) -> bool:
    return len(found) == len(expected) and all(
        ours == theirs and abs(rank - truth) <= error * truth
        for (ours, rank), (theirs, truth) in zip(found, expected)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of pagerank")
    parser.add_argument("peer", choices=["scipy", "torch"], help="to check, or to time")
    parser.add_argument("--edges", type=int, help="default: 1 million to check, 100 to time")
    parser.add_argument("--cpu", action="store_true", help="use the CPU, not the GPU")
    options = parser.parse_args()
    if not options.binary.is_file():
        parser.error(f"there is no {options.binary}")
    if not options.cpu and not torch.cuda.is_available():
        parser.error("torch finds no GPU; add --cpu")
    if options.edges is not None and options.edges < 1:
        parser.error("--edges must be 1 or more")
    device, flags, wanted = ("cpu", ["--cpu"], "CPU") if options.cpu else ("cuda", [], "GPU")

    edges = draw_edges(options.edges or (10**6 if options.peer == "scipy" else 10**8), device)
    with tempfile.TemporaryDirectory() as scratch:
        save(edges, path := Path(scratch, "edges.txt"))
        command = [str(options.binary.resolve()), str(path), "--warm-up", *flags]
        best, building, iterating, iterations = run_tilex(command, wanted)

    if options.peer == "scipy":
        expected = scipy_best(edges)
    else:
        (ids, matrix, is_dead), their_building = timed(lambda: torch_build(edges), device)
        (ranks, count), their_iterating = timed(lambda: torch_iterate(matrix, is_dead), device)
        top = ranks.topk(min(10, len(ids)))
        expected = list(zip(ids[top.indices].tolist(), top.values.tolist()))
        print(f"{len(edges)} edges and {len(ids)} nodes on the {wanted}, torch {torch.__version__}")
        print("| | Building, ms | Iterations | Each, ms |\n|---|--:|--:|--:|")
        for name, built, times, seconds in [
            ("tilex", building, iterations, iterating),
            ("PyTorch", their_building, count, their_iterating),
        ]:
            print(f"| {name} | {built * 1e3:.1f} | {times} | {seconds / times * 1e3:.3f} |")
    if not agree(best, expected, RANK_ERROR):
        sys.exit(f"the best nodes differ:\n{best}\n{expected}")
    worst = max(abs(ours[1] / theirs[1] - 1) for ours, theirs in zip(best, expected))
    print(f"The best nodes are those of {options.peer}, with ranks within {worst:.1e}")


if __name__ == "__main__":
    main()
