#!/usr/bin/env python3
"""What tilex costs the build of a downstream crate.

    python3 benches/compile_time.py [--runs N] [constants] [types] [proofs] [launches] [formulas] [clean]

Each figure is the compiler's CPU time on one generated file: the least of several runs, so that
other load on the machine counts for little. `clean` is one whole build, with the dependencies.
The exit status is 1 if a limit is passed.
"""

import argparse
import itertools
import json
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CHECK = ["--crate-type=lib", "--emit=metadata"]
RELEASE = ["-Copt-level=3"]


@dataclass
class Row:
    job: str
    seconds: float
    baseline: str
    baseline_seconds: float
    limit: str
    is_met: bool


def cpu_seconds(command: list[str]) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    subprocess.run(command, cwd=ROOT, check=True)
    return used() - before


class Compilers:
    def __init__(self, folder: Path, runs: int) -> None:
        self.folder = folder
        self.runs = runs

    def seconds(self, command: list[str], name: str, source: str) -> float:
        (self.folder / name).write_text(source)
        return min(cpu_seconds([*command, str(self.folder / name)]) for _ in range(self.runs))

    def rust(self, source: str, flags: list[str]) -> float:
        """Builds tilex as a dependency would be built, and then times `source` against it."""
        profile = ["--release"] if flags == RELEASE else []
        cargo = ["cargo", "build", "--lib", "--message-format=json-render-diagnostics", *profile]
        log = subprocess.run(cargo, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
        files = [name for line in log.splitlines() for name in json.loads(line).get("filenames", [])]
        library = next(Path(name) for name in files if name.endswith("libtilex.rlib"))
        command = ["rustc", "--edition=2024", "-Awarnings", f"--out-dir={self.folder}", *flags]
        command += [f"--extern=tilex={library}", f"-Ldependency={library.parent / 'deps'}"]
        return self.seconds(command, "downstream.rs", source)


def indices(count: int) -> list[int]:
    """Distinct numbers of 20 bits, the same in every run."""
    return random.Random(0).sample(range(1 << 19, 1 << 20), count)


def typenum(value: int) -> str:
    return f"UInt<{typenum(value >> 1)}, B{value & 1}>" if value else "UTerm"


def constants(compilers: Compilers) -> Iterator[Row]:
    cases = [(k, k // 24 + k % 32) for k in indices(1000)]
    rust = "use tilex::{eval, expr};\ntype E = expr!(k / 24 + k % 32);\n"
    rust += "".join(f"const _: () = assert!(eval::<E>({k}) == {value});\n" for k, value in cases)
    cpp = """#include <cstddef>
#include <type_traits>
template <std::size_t N> using Number = std::integral_constant<std::size_t, N>;
struct Ik { template <class K> using at = K; };
template <std::size_t N> struct Literal { template <class K> using at = Number<N>; };
"""
    for name, symbol in [("Add", "+"), ("Div", "/"), ("Mod", "%")]:
        value = f"L::template at<K>::value {symbol} R::template at<K>::value"
        cpp += f"template <class L, class R> struct {name} {{ template <class K> struct at : Number<{value}> {{}}; }};\n"
    cpp += "using E = Add<Div<Ik, Literal<24>>, Mod<Ik, Literal<32>>>;\n"
    cpp += "".join(f"static_assert(E::at<Number<{k}>>::value == {value});\n" for k, value in cases)
    ours = compilers.rust(rust, CHECK)
    theirs = compilers.seconds(["g++", "-std=c++17", "-fsyntax-only"], "templates.cpp", cpp)
    yield Row("1,000 `eval` constants", ours, "g++ templates", theirs, "at most 1x", ours <= theirs)


def types(compilers: Compilers) -> Iterator[Row]:
    count = 100
    jobs: list[tuple[str, str, Callable[[int], int], float]] = [
        ("k / 24 + k % 32", "Sum<Quot<K, U24>, Mod<K, U32>>", lambda k: k // 24 + k % 32, 1.25),
        ("k / 64 + k % 32", "Sum<Quot<K, U64>, Mod<K, U32>>", lambda k: k // 64 + k % 32, 0.2),
        ("k * 3 + 5", "Sum<Prod<K, U3>, U5>", lambda k: k * 3 + 5, 1.25),
    ]
    for infix, raw, function, limit in jobs:
        uses = "".join(
            f"const _: Option<{typenum(function(k))}> = None::<At<{typenum(k)}>>;\n"
            for k in indices(count)
        )
        ours, theirs = (
            compilers.rust(f"use tilex::typenum::*;\n{alias}\n{uses}", CHECK)
            for alias in (
                f"type E = tilex::expr!({infix});\ntype At<K> = tilex::Eval<E, K>;",
                f"type At<K> = {raw};",
            )
        )
        job = f"{count} `Eval`s of `{infix}`"
        yield Row(job, ours, "typenum", theirs, f"at most {limit}x", ours <= limit * theirs)


def proofs(compilers: Compilers) -> Iterator[Row]:
    def source(side: int) -> str:
        tiles = [
            "Padded<N, N, Const<{SIDE + 1}>>",
            "Blocked<N, N, Const<8>, Const<16>>",
            "Morton<N, N>",
            "Tile<(N, N), Swizzle<3, 3, 3>>",
            "Tile<(N, N), expr!(k % SIDE * SIDE + k / SIDE)>",
        ]
        text = "use tilex::{Const, Tile, expr, layouts::*};\n"
        text += f"const SIDE: usize = {side};\ntype N = Const<SIDE>;\n"
        return text + "".join(f"const _: () = assert!(<{tile}>::IS_INJECTIVE);\n" for tile in tiles)

    large, small = compilers.rust(source(4096), CHECK), compilers.rust(source(32), CHECK)
    job = "5 regular tiles proved at 4096×4096"
    yield Row(job, large, "at 32×32", small, "adds at most 0.1 s", large - small <= 0.1)


def launches(compilers: Compilers) -> Iterator[Row]:
    def call(index: int) -> str:
        width = 16 + index
        n, pitch = f"Const::<{width}>", width + 3
        layout = [
            f"RowMajor::new((rows, {n}))",
            f"ColMajor::new((rows, {n}))",
            f"Strided::new((rows, {n}), (Const::<{pitch}>, Const::<1>))",
            f"RowMajor::new(({n}, rows)).permute((Const::<1>, Const::<0>))?",
            f"Tile::<({n},), expr!(k / 4 * 5 + k % 4)>::new().repeat(rows, Const::<{2 * width}>)",
        ][index % 5]
        view = f"View::new(&x, {layout})?"
        return [
            f"total += dev.reduce(op::Sum, {view})?;",
            f"dev.reduce_axes(op::Max, {view}, [1], ViewMut::new(&mut y, RowMajor::new((rows,)))?)?;",
            f"dev.transform(op::Identity, {view}, ViewMut::new(&mut y, RowMajor::new((rows, {n})))?)?;",
        ][index % 3]

    def source(count: int) -> str:
        calls = "\n".join(call(index) for index in range(count))
        return f"""use tilex::*;
fn run<D: Device>(dev: &D, rows: usize) -> Result<f32> {{
    let (x, mut y) = (dev.zeros::<f32>(rows * 256)?, dev.zeros::<f16>(rows * 256)?);
    let mut total = 0.0;
    {calls}
    Ok(total)
}}
fn main() {{ println!("{{:?}}", Cuda::new(0).and_then(|gpu| run(&gpu, std::env::args().count()))); }}
"""

    many, none = compilers.rust(source(50), RELEASE), compilers.rust(source(0), RELEASE)
    yield Row("50 layouts launched, release", many, "none", none, "adds at most 5 s", many - none <= 5)


def formulas(compilers: Compilers) -> Iterator[Row]:
    terms = ["x * w", "(x + w).gelu()", "x.silu() * w", "(x - w).abs().sqrt()", "x.gt(w).select(x, 0.0)"]
    inputs = [("single", "f32"), ("brain", "bf16")]
    calls = [
        "dev.map((X, &w, &mut y), |(x, w, y)| y.set(T))?;",
        "dev.map_axes((X, &w, &mut y), [1], |(x, w, y)| y.set(T.softmax()))?;",
        "dev.map_axes((X, &w, &mut y), [1], |(x, w, y)| y.set(T * ((x * x).mean() + 1e-6).rsqrt()))?;",
        "dev.map_axes((X, &w, &mut sums), [1], |(x, w, sums)| sums.set(T.sum()))?;",
        "total += dev.map_reduce((X, &w), |(x, w)| T.max())?;",
    ]
    lines = []
    for index, (term, (name, _), call) in enumerate(itertools.product(terms, inputs, calls)):
        # Each has a layout type of its own too, which is the costly case.
        view = f"View::new(&{name}, Strided::new((rows, 64), (Const::<{64 + index}>, Const::<1>)))?"
        lines.append(call.replace("T", f"({term})").replace("X", view))

    def source(count: int) -> str:
        buffers = "".join(f"let {name} = dev.zeros::<{kind}>(rows * 128)?;" for name, kind in inputs)
        body = "\n".join(lines[:count])
        return f"""use tilex::*;
fn run<D: Device>(dev: &D, rows: usize) -> Result<f32> {{
    {buffers}
    let (w, mut y) = (dev.zero_tensor::<f32, _>((64,))?, dev.zero_tensor::<f16, _>((rows, 64))?);
    let (mut sums, mut total) = (dev.zero_tensor::<f32, _>((rows,))?, 0.0);
    {body}
    Ok(total)
}}
fn main() {{ println!("{{:?}}", Cuda::new(0).and_then(|gpu| run(&gpu, std::env::args().count()))); }}
"""

    many, none = compilers.rust(source(len(lines)), RELEASE), compilers.rust(source(0), RELEASE)
    job = f"{len(lines)} formulas launched, release"
    yield Row(job, many, "none", none, "adds at most 5 s", many - none <= 5)


def clean(compilers: Compilers) -> Iterator[Row]:
    crate = compilers.folder / "clean"
    (crate / "src").mkdir(parents=True)
    (crate / "Cargo.toml").write_text(
        f'[package]\nname = "downstream"\nedition = "2024"\n\n[dependencies]\ntilex = {{ path = \'{ROOT}\' }}\n'
    )
    shutil.copy(ROOT / "Cargo.lock", crate)
    shutil.copy(ROOT / "examples/quickstart.rs", crate / "src/main.rs")
    cargo = ["cargo", "build", "--quiet", "--release", f"--manifest-path={crate / 'Cargo.toml'}"]
    cargo.append(f"--target-dir={crate / 'target'}")
    others = cpu_seconds([*cargo, *(f"--package={name}" for name in direct_dependencies())])
    total = others + cpu_seconds(cargo)
    yield Row("A clean release build", total, "its dependencies", others, "at most 120 s", total <= 120)


def direct_dependencies() -> list[str]:
    tree = ["cargo", "tree", "--edges=normal", "--depth=1", "--prefix=none"]
    listing = subprocess.run(tree, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [line.split()[0] for line in listing.splitlines()[1:]]


def main() -> int:
    parts = {part.__name__: part for part in (constants, types, proofs, launches, formulas, clean)}
    parser = argparse.ArgumentParser(description="What tilex costs the build of a downstream crate.")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--runs", type=int, default=3, help="runs of each file (default 3)")
    arguments = parser.parse_args()
    chosen = arguments.parts or list(parts)
    if not set(chosen) <= set(parts) or arguments.runs < 1:
        parser.error(f"the parts are {', '.join(parts)}, and --runs is 1 or more")
    if "constants" in chosen and shutil.which("g++") is None:
        parser.error("`constants` is compared with g++, which is not on the PATH")

    print("| Job | tilex, s | Baseline | Baseline, s | Ratio |")
    print("|---|--:|---|--:|--:|", flush=True)
    faults = []
    with tempfile.TemporaryDirectory() as folder:
        compilers = Compilers(Path(folder), arguments.runs)
        for row in (row for name in chosen for row in parts[name](compilers)):
            ratio = row.seconds / row.baseline_seconds
            cells = [row.job, f"{row.seconds:.2f}", row.baseline, f"{row.baseline_seconds:.2f}"]
            print(f"| {' | '.join(cells)} | {ratio:.2f} |", flush=True)
            if not row.is_met:
                faults.append(f"{row.job}: the limit is \"{row.limit}\"")
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
