#!/usr/bin/env python3
"""Compiles ptx/src/*.cu into ptx/*.ptx with the pinned CUDA tools, which it installs from PyPI."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sections

PTX = Path(__file__).resolve().parent
TOOLS = Path(os.environ.get("TILEX_CUDA_TOOLS", PTX.parent / ".cuda-tools"))
NVCC = TOOLS / "nvidia/cu13/bin/nvcc"
PTXAS = TOOLS / "nvidia/cu13/bin/ptxas"
OLDEST_PTXAS = TOOLS / "nvidia/cuda_nvcc/bin/ptxas"
# The newest PTX that driver 520 reads. nvcc stamps its own version, whatever the code uses.
PTX_VERSION = "7.8"
# Comments that say nothing, and a hint that only a newer PTX has.
DROPPED = re.compile("inline asm|used_bytes_mask")
# Not a skeleton: its PTX is a list of sections, which is no module by itself.
FUNCTIONS = "functions"


def install_tools() -> None:
    requirements = PTX / "requirements.txt"
    stamp = TOOLS / "installed.txt"
    if stamp.exists() and stamp.read_text() == requirements.read_text():
        return
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
    subprocess.run([*pip, "--target", str(TOOLS), "-r", str(requirements)], check=True)
    stamp.write_text(requirements.read_text())


def compile_source(source: Path, flag: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "out.ptx"
        flags = ["-ptx", "-std=c++17", "-arch=compute_75", "-Werror=all-warnings", flag]
        subprocess.run([str(NVCC), *flags, source.name, "-o", str(output)], cwd=source.parent, check=True)
        text = output.read_text()
    text = re.sub(r"(?m)^\.version .*$", f".version {PTX_VERSION}", text[text.index(".version") :])
    lines = [line.rstrip() for line in text.splitlines() if line.strip() and not DROPPED.search(line)]
    text = "\n".join(lines) + "\n"
    if source.stem == FUNCTIONS:
        text = sections.cut(text)
    return f"// Made from src/{source.name} by build.py. Do not edit.\n" + text


def build(check: bool) -> None:
    sources = sorted(source for source in (PTX / "src").glob("*.cu") if source.stem != FUNCTIONS)
    jobs = {
        PTX / f"{source.stem}_{bits}.ptx": (source, f"-DINDEX_BITS={bits}") for source in sources for bits in (32, 64)
    }
    jobs[PTX / f"{FUNCTIONS}.ptx"] = (PTX / f"src/{FUNCTIONS}.cu", "--keep-device-functions")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        made = dict(zip(jobs, pool.map(lambda job: compile_source(*job), jobs.values())))
    if not check:
        for path, text in made.items():
            path.write_text(text)
        return
    present = {path: path.read_text() for path in PTX.glob("*.ptx")}
    stale = sorted(path.name for path in made.keys() | present.keys() if made.get(path) != present.get(path))
    if stale:
        sys.exit(f"not what the sources give: {', '.join(stale)}; run ptx/build.py")
    print(f"{len(made)} PTX files match their sources")


def assemble(folder: Path, scratch: Path) -> None:
    """Assembles each file for sm_90, and for its own target with both assemblers."""
    commands = []
    files = sorted(folder.glob("*.ptx"))
    if not files:
        sys.exit(f"no PTX files in {folder}")
    for path in files:
        if path.read_text().startswith(f"// Made from src/{FUNCTIONS}.cu"):
            header = f".version {PTX_VERSION}\n.target sm_75\n.address_size 64\n"
            (scratch / path.name).write_text(header + sections.kernels(path.read_text()))
            path = scratch / path.name
        runs = [(PTXAS, "sm_90")]
        for target in re.findall(r"(?m)^\.target (sm_\d+)", path.read_text()):
            runs += [run for run in [(PTXAS, target), (OLDEST_PTXAS, target)] if run not in runs]
        commands += [[str(tool), f"-arch={arch}", str(path), "-o", os.devnull] for tool, arch in runs]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failed = [run.args for run in pool.map(subprocess.run, commands) if run.returncode]
    if failed:
        sys.exit("failed:\n" + "\n".join(" ".join(command) for command in failed))
    print(f"assembled {len(files)} files of {folder} in {len(commands)} runs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="write nothing; fail if a PTX file is out of date")
    mode.add_argument("--assemble", type=Path, metavar="FOLDER", help="run ptxas on each PTX file of a folder")
    arguments = parser.parse_args()
    install_tools()
    if arguments.assemble:
        with tempfile.TemporaryDirectory() as scratch:
            assemble(arguments.assemble, Path(scratch))
    else:
        build(arguments.check)


if __name__ == "__main__":
    main()
