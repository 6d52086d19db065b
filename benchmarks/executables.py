"""Build a benchmark program as it is, through enzympy and through Enzyme, with the same flags."""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from catalog import Program

HERE = Path(__file__).parent
CLANG, CLANGXX = "clang-22", "clang++-22"
FLAGS = ["-O3", "-march=native", "-fno-math-errno", "-DNDEBUG", "-w", "-I/usr/include/eigen3"]
NO_PASSES = ["-Xclang", "-disable-llvm-passes"]
TIMEOUT = 300  # seconds
TOOLS = {
    "enzympy": [sys.executable, "-m", "enzympy", "-enzyme"],
    "Enzyme": [sys.executable, str(HERE / "enzyme_peer.py"), "-keep", "setup", "derivative"],
}


class Failure(Exception):
    """A tool or a program did not do its job; the message is one line."""


@dataclass(frozen=True)
class Build:
    """The plain program, and for each tool its executables or the reason that there are none."""

    primal: Path
    derivatives: dict[str, list[Path] | Failure]


def run(*command: str | Path) -> str:
    """Return what the command prints."""
    try:
        done = subprocess.run(command, check=False, capture_output=True, errors="replace", timeout=TIMEOUT)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(getattr(error, "strerror", "timed out")) from error
    if done.returncode:
        exceptions = re.findall(r"(?m)^[\w.]+Error\b.*", done.stderr)
        lines = exceptions[-1:] or done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        raise Failure(lines[0][:200])
    return done.stdout


def build_harnesses(folder: Path) -> None:
    run(CLANG, "-O2", "-c", HERE / "harness.c", "-o", folder / "derivative-harness.o")
    run(CLANG, "-O2", "-c", "-DPRIMAL", HERE / "harness.c", "-o", folder / "primal-harness.o")


def build(program: Program, folder: Path, tools: dict[str, list[str]]) -> Build:
    """Build into `folder`, which already holds the harnesses."""
    ir, primal = folder / f"{program.name}.ll", folder / f"{program.name}-primal"
    compiler = CLANG if program.source.suffix == ".c" else CLANGXX
    run(compiler, *FLAGS, *NO_PASSES, "-S", "-emit-llvm", program.source, "-o", ir)
    # The linker drops derivative(), and with it the calls that no tool has lowered.
    drop_unused = ["-ffunction-sections", "-Wl,--gc-sections"]
    run(CLANGXX, *FLAGS, *drop_unused, ir, folder / "primal-harness.o", "-o", primal)
    return Build(primal, {name: differentiate(ir, name, command) for name, command in tools.items()})


def differentiate(ir: Path, tool: str, command: list[str]) -> list[Path] | Failure:
    """Link the tool's output with and without a second round of optimisation; either may be faster."""
    stem = f"{ir.stem}-{tool.lower()}"
    output, harness = ir.with_stem(stem), ir.with_name("derivative-harness.o")
    optimised, direct = ir.with_name(stem), ir.with_name(f"{stem}-direct")
    try:
        run(*command, "-o", output, ir)
        run(CLANGXX, *FLAGS, output, harness, "-o", optimised)
        run(CLANGXX, *FLAGS, *NO_PASSES, output, harness, "-o", direct)
    except Failure as failure:
        return failure
    return [optimised, direct]
