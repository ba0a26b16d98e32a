#!/usr/bin/env python3
"""Prints the polynomials of ptx/src/functions.cu, src/cpu/kernel/elementary/ and src/formula/random.rs.

Each has its lowest power first. Needs mpmath.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass

from mpmath import mp, mpf

POINTS = 160
ROUNDS = 25


@dataclass
class Fit:
    """A polynomial for `target` on an interval. An error in it costs `weight` times as much in the whole function."""

    name: str
    start: mpf
    end: mpf
    target: Callable[[mpf], mpf]
    weight: Callable[[mpf], mpf]


def rounded(value: mpf, bits: int) -> float:
    return float(value) if bits == 64 else float(struct.unpack("f", struct.pack("f", float(value)))[0])


def shortest(value: float, bits: int) -> str:
    texts = (f"{value:.{digits}e}" for digits in range(17))
    return repr(float(next(text for text in texts if rounded(mpf(text), bits) == value)))


def solve(fit: Fit, terms: int, bits: int) -> tuple[list[float], mpf]:
    """Lawson's iteration towards the least worst error. Each coefficient makes up for the rounding of those before."""
    nodes = [(1 - mp.cospi((i + mpf(0.5)) / POINTS)) / 2 for i in range(POINTS)]
    points = [fit.start + (fit.end - fit.start) * node for node in nodes]
    columns = [[fit.weight(x) * x**power for x in points] for power in range(terms)]
    wanted = [fit.weight(x) * fit.target(x) for x in points]
    emphasis = [mpf(1)] * POINTS

    def errors(known: list[mpf]) -> list[mpf]:
        return [y - mp.fdot(known, row) for y, row in zip(wanted, zip(*columns))]

    def least_squares(known: list[mpf]) -> list[mpf]:
        free = columns[len(known) :]
        stressed = [[e * c for e, c in zip(emphasis, column)] for column in free]
        left = errors(known)
        matrix = [[mp.fdot(row, column) for column in free] for row in stressed]
        return list(mp.lu_solve(matrix, [mp.fdot(row, left) for row in stressed]))

    for _ in range(ROUNDS):
        emphasis = [e * abs(error) for e, error in zip(emphasis, errors(least_squares([])))]
    coefficients: list[float] = []
    for _ in range(terms):
        coefficients.append(rounded(least_squares(coefficients)[0], bits))
    return coefficients, max(map(abs, errors(coefficients)))


def relative(name: str, start: mpf, end: mpf, target: Callable[[mpf], mpf]) -> Fit:
    return Fit(name, mpf(start), mpf(end), target, lambda x: 1 / target(x))


def gpu_tail() -> Fit:
    pole, half_log2_e = mpf(3.3125), rounded(0.5 / mp.ln2, 32)

    def target(t: mpf) -> mpf:
        a = 1 / t - pole
        return mp.ncdf(-a) * 2 ** (half_log2_e * a * a) / t

    return relative("GPU gelu", 1 / (pole + 13.4), 1 / pole, target)


def cpu_tail(pole: float, end: float) -> Fit:
    def target(v: mpf) -> mpf:
        a = pole * (1 + v) / (1 - v)
        return mp.ncdf(-a) * mp.exp(a * a / 2) * (a + pole)

    return relative("NORMAL_TAIL", -1, (end - pole) / (end + pole), target)


def normal_quantile() -> Fit:
    shift, centre = 8, mpf(4.5)

    def target(v: mpf) -> mpf:
        x = mp.sqrt(1 - 2 ** (shift - (v + centre) ** 2))
        return mp.sqrt(2) * mp.erfinv(x) / x

    return relative("QUANTILE", mp.sqrt(shift) - centre, mp.sqrt(shift + 31) - centre, target)


def main() -> None:
    mp.dps = 80
    root = mp.sqrt
    exp = Fit("EXP", mpf(-0.35), mpf(0.35), lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / mp.expm1(r))
    atanh = Fit(
        "ATANH", mpf(0), mpf(0.0295), lambda z: 2 * (mp.atanh(root(z)) / root(z) - 1 - z / 3) / z**2, lambda z: z**2 / 2
    )
    sin = Fit("SIN", mpf(0), mpf(0.64), lambda z: (mp.sinc(root(z)) - 1) / z, lambda z: z / mp.sinc(root(z)))
    cos = Fit("COS", mpf(0), mpf(0.64), lambda z: (mp.cos(root(z)) - 1) / z, lambda z: z / mp.cos(root(z)))
    erf = relative("ERF", 0, 1, lambda z: mp.erf(root(z)) / root(z))
    atan = Fit(
        "ATAN",
        mpf(0),
        mpf(0.25),
        lambda z: (mp.atan(root(z)) / root(z) - 1) / z,
        lambda z: z * root(z) / mp.atan(root(z)),
    )
    jobs = {
        32: [(gpu_tail(), 8), (exp, 5), (atanh, 3), (sin, 3), (cos, 4), (erf, 7), (cpu_tail(3.75, 14.5), 9)],
        64: [(exp, 11), (atanh, 7), (sin, 6), (cos, 7), (erf, 12), (cpu_tail(5, 39), 22)],
    }
    jobs[32] += [(atan, 5), (normal_quantile(), 16)]
    jobs[64].append((atan, 12))
    for bits, fits in jobs.items():
        for fit, terms in fits:
            coefficients, error = solve(fit, terms, bits)
            print(f"f{bits} {fit.name}, relative error 2^{float(mp.log(error, 2)):.1f}:")
            print(f"    [{', '.join(shortest(value, bits) for value in coefficients)}]")


if __name__ == "__main__":
    main()
