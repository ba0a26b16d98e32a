"""The CPU time that rustc takes to check constants of the layout algebra.

    python benches/algebra_time.py
"""

import json
import resource
import subprocess
import tempfile
from pathlib import Path

COUNT = 300
PRELUDE = "#![allow(unused_imports)] use tilex::{algebra::*, eval};\n"


def composition(i: int) -> str:
    return f'unwrap(layout("(6,2,{i + 2}):({8 + i},2,9000)").compose(&layout("(4,3):(3,1)")))'


def lifted(i: int) -> str:
    return (
        f"pub struct L{i}; impl ConstLayout for L{i} {{ const LAYOUT: Layout = {composition(i)}; }}"
        f"const _: () = assert!(eval::<Lifted<L{i}>>(4) == {8 + i});"
    )


def refused(call: str) -> str:
    return f"const _: () = assert!({call}.is_err());"


PROGRAMS = {
    "an empty crate": "",
    f"{COUNT} compositions": 'const A: Layout = layout("(6,2,5):(8,2,9000)");'
    + 'const B: Layout = layout("(4,3):(3,1)");'
    + "const _: Layout = unwrap(A.compose(&B));" * COUNT,
    f"{COUNT} compositions, with their 600 operands parsed": "\n".join(
        f"const _: () = assert!({composition(i)}.size() == 12);" for i in range(COUNT)
    ),
    "the same, each lifted and evaluated": "\n".join(map(lifted, range(COUNT))),
    "a composition that uses all its trials": refused(
        'layout("(2,3,5):(1,3,8)").compose(&unwrap(Layout::new(&[2; 32], &[3; 32])))'
    ),
    "a left inverse that uses all its steps": refused('layout("(4,4):(1000003,1500007)").left_inverse()'),
}


def library() -> Path:
    command = ["cargo", "build", "--no-default-features", "--message-format=json"]
    output = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, check=True).stdout
    messages = map(json.loads, output.splitlines())
    built = [m for m in messages if m["reason"] == "compiler-artifact" and m["target"]["name"] == "tilex"]
    return Path(built[0]["filenames"][0])


def seconds_to_check(source: str, rlib: Path, folder: str) -> float:
    command = ["rustc", "-", "--edition=2024", "--crate-type=lib", "--emit=metadata", f"--out-dir={folder}"]
    command += [f"--extern=tilex={rlib}", f"-Ldependency={rlib.parent / 'deps'}"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, input=PRELUDE + source, text=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    rlib = library()
    with tempfile.TemporaryDirectory() as folder:
        for name, source in PROGRAMS.items():
            print(f"{min(seconds_to_check(source, rlib, folder) for _ in range(3)):6.2f} s  {name}")


if __name__ == "__main__":
    main()
