"""Asks CuTe's Python version about seeded random layouts, and keeps the answers that obey the law.

    pip install --no-deps nvidia-cutlass==4.2.0.0
    python tests/algebra/pycute_table.py > tests/algebra/pycute.tsv
    python tests/algebra/pycute_table.py --cases 20000 --compare target/release/examples/algebra

With --compare, the calculator gets the same questions and is judged by the same laws.
"""

import argparse
import ast
import random
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pycute
from pycute import Layout

Nested = Any  # An int, or a tuple of Nested.


def offsets(layout: Layout) -> list[int]:
    return [layout(i) for i in range(layout.size())]


def refines(fine: Nested, coarse: Nested) -> bool:
    if isinstance(coarse, int):
        return bool(pycute.product(fine) == coarse)
    return isinstance(fine, tuple) and len(fine) == len(coarse) and all(map(refines, fine, coarse))


def moving_offsets(layout: Layout) -> list[int]:
    return offsets(pycute.filter(layout))


def is_coalesced(r: Layout, a: Layout) -> bool:
    return offsets(r) == offsets(a)


def is_composition(r: Layout, a: Layout, b: Layout) -> bool:
    return refines(r.shape, b.shape) and offsets(r) == [a(i) for i in offsets(b)]


def is_complement(r: Layout, a: Layout, bound: int) -> bool:
    sums = sorted(x + y for x in moving_offsets(a) for y in offsets(r))
    return offsets(r) == sorted(offsets(r)) and len(sums) >= bound and sums == list(range(len(sums)))


def is_right_inverse(r: Layout, a: Layout) -> bool:
    return all(index < a.size() and a(index) == i for i, index in enumerate(offsets(r)))


def is_left_inverse(r: Layout, a: Layout) -> bool:
    return r.size() >= a.cosize() and [r(x) for x in offsets(a)] == list(range(a.size()))


def is_division(r: Layout, a: Layout, b: Layout) -> bool:
    rest = pycute.complement(b, a.size())
    return is_complement(rest, b, a.size()) and is_composition(r, a, pycute.make_layout(b, rest))


def is_product(r: Layout, a: Layout, b: Layout) -> bool:
    if r[0] != a or not refines(r[1].shape, b.shape):
        return False
    copies = sorted(set(zip(offsets(b), offsets(r[1]))))
    sums = [x + start for _, start in copies for x in moving_offsets(a)]
    starts = [start for _, start in copies]
    return starts == sorted(starts) and len(set(sums)) == len(sums)


def is_gathered_division(r: Layout, a: Layout, tilers: tuple[Layout, ...], zipped: bool) -> bool:
    rests = r[1] if zipped else [r[i] for i in range(1, len(r))]
    return all(
        is_division(pycute.make_layout(r[0][i], rests[i]), a[i], tiler) for i, tiler in enumerate(tilers)
    ) and all(rests[i] == a[i] for i in range(len(tilers), len(a)))


def random_layout(rng: random.Random, fewest: int = 1, most: int = 3) -> Layout:
    """Half have arbitrary strides; the others are dense or spread, with their modes shuffled."""
    shape = [rng.choice([1, 2, 2, 3, 4, 4, 6, 8]) for _ in range(rng.randint(fewest, most))]
    strides = [rng.choice([0, 1, 1, 2, 2, 3, 4, 5, 6, 8, 12, 16]) for _ in shape]
    if rng.random() < 0.5:
        span = 1
        for i in rng.sample(range(len(shape)), len(shape)):
            strides[i] = span * rng.choice([1, 1, 1, 2, 3])
            span = strides[i] * shape[i]
    if len(shape) == 1:
        return Layout(shape[0], strides[0])
    if len(shape) == 3 and rng.random() < 0.3:
        return Layout((tuple(shape[:2]), shape[2]), (tuple(strides[:2]), strides[2]))
    return Layout(tuple(shape), tuple(strides))


def one(rng: random.Random) -> tuple[Any, ...]:
    return (random_layout(rng),)


def two(rng: random.Random) -> tuple[Any, ...]:
    return random_layout(rng), random_layout(rng, most=2)


def bounded(rng: random.Random) -> tuple[Any, ...]:
    return random_layout(rng), rng.randint(1, 200)


def tiled(rng: random.Random) -> tuple[Any, ...]:
    return random_layout(rng, fewest=2), (random_layout(rng, most=1), random_layout(rng, most=1))


@dataclass(frozen=True)
class Operation:
    name: str
    operands: Callable[[random.Random], tuple[Any, ...]]
    oracle: Callable[..., Layout]
    law: Callable[..., bool]

    def ask(self, operands: tuple[Any, ...]) -> Layout | None:
        try:
            return self.oracle(*operands)
        except (AssertionError, ZeroDivisionError):
            return None

    def judge(self, answer: Layout | None, operands: tuple[Any, ...]) -> str:
        if answer is None:
            return "refused"
        return "lawful" if answer.size() > 0 and self.law(answer, *operands) else "wrong"


OPERATIONS = [
    Operation("coalesce", one, pycute.coalesce, is_coalesced),
    Operation("compose", two, pycute.composition, is_composition),
    Operation("complement", bounded, pycute.complement, is_complement),
    Operation("right_inverse", one, pycute.right_inverse, is_right_inverse),
    Operation("left_inverse", one, pycute.left_inverse, is_left_inverse),
    Operation("logical_divide", two, pycute.logical_divide, is_division),
    Operation("zipped_divide", tiled, pycute.zipped_divide, partial(is_gathered_division, zipped=True)),
    Operation("tiled_divide", tiled, pycute.tiled_divide, partial(is_gathered_division, zipped=False)),
    Operation("logical_product", two, pycute.logical_product, is_product),
]


def spell(operand: Any) -> str:
    if isinstance(operand, tuple):
        return "<" + ",".join(map(spell, operand)) + ">"
    return str(operand).replace(" ", "")


def question(operation: Operation, operands: tuple[Any, ...]) -> str:
    return " ".join([operation.name, *map(spell, operands)])


def print_table(operation: Operation, cases: list[tuple[Any, ...]]) -> None:
    rows = {}
    for operands in cases:
        answer = operation.ask(operands)
        if operation.judge(answer, operands) == "lawful":
            rows[question(operation, operands)] = spell(answer)
    for row in rows.items():
        print(*row, sep="\t")


def compare(operation: Operation, cases: list[tuple[Any, ...]], calculator: str) -> None:
    questions = "".join(question(operation, operands) + "\n" for operands in cases)
    reply = subprocess.run([calculator], input=questions, capture_output=True, text=True, check=True)
    verdicts: Counter[tuple[str, str]] = Counter()
    for operands, line in zip(cases, reply.stdout.splitlines(), strict=True):
        ours = None if line.startswith("error") else Layout(*map(ast.literal_eval, line.split(":")))
        verdicts[operation.judge(operation.ask(operands), operands), operation.judge(ours, operands)] += 1
    counts = (f"pycute {theirs}, tilex {ours}: {n}" for (theirs, ours), n in sorted(verdicts.items()))
    print(operation.name, *counts, sep="\n  ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", type=int, default=120, help="questions for each operation")
    parser.add_argument("--compare", metavar="CALCULATOR", help="the built examples/algebra.rs")
    arguments = parser.parse_args()
    if not hasattr(pycute, "zipped_divide"):
        sys.exit("this pycute is another project; install nvidia-cutlass instead")
    if not arguments.compare:
        print("# Lawful answers of pycute (nvidia-cutlass 4.2.0.0), written by pycute_table.py.")
    for operation in OPERATIONS:
        rng = random.Random(operation.name)
        cases = [operation.operands(rng) for _ in range(arguments.cases)]
        if arguments.compare:
            compare(operation, cases, arguments.compare)
        else:
            print_table(operation, cases)


if __name__ == "__main__":
    main()
