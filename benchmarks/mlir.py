"""Time the gradients of three MLIR programs beside those of the same programs in C.

    mlir.py                          every program, at three sizes
    mlir.py stencil --keep build/m   some programs; keep the IR and the executables

Both go through enzympy, and are checked against finite differences and against each other. The exit
status is 1 if a check fails.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from catalog import Program
from executables import (
    CLANG,
    FLAGS,
    HERE,
    NO_PASSES,
    TOOLS,
    Build,
    build,
    build_harnesses,
    differentiate,
    run,
)
from measure import compare

PROGRAMS = {
    "matmul": [(32,), (128,), (400,)],  # rows
    "stencil": [(32, 20), (128, 50), (400, 50)],  # side, steps
    "chain": [(1000,), (100_000,), (1_000_000,)],  # elements
}


def build_both(name: str, folder: Path) -> Build:
    source, caller = HERE / "mlir_programs" / f"{name}.c", folder / f"{name}-caller.ll"
    in_c = build(Program(str(source), (), ()), folder, {"C": TOOLS["enzympy"]})
    run(CLANG, *FLAGS, *NO_PASSES, "-DMLIR", "-S", "-emit-llvm", source, "-o", caller)
    command = [*TOOLS["enzympy"], "-mcpu=native", str(source.with_suffix(".mlir"))]
    return replace(in_c, derivatives=in_c.derivatives | {"MLIR": differentiate(caller, "MLIR", command)})


def benchmark(names: list[str], folder: Path, rounds: int) -> bool:
    build_harnesses(folder)
    builds, all_right = {name: build_both(name, folder) for name in names}, True
    print(
        f"{'program':10}{'size':>10}{'C, µs':>12}{'MLIR, µs':>12}{'MLIR / C':>10}{'C, MB':>8}{'MLIR, MB':>10}"
    )
    for name, size in [(each, size) for each in names for size in PROGRAMS[each]]:
        comparison = compare(builds[name], size, rounds)
        print(f"{name:10}{' x '.join(map(str, size)):>10}", end="")
        if comparison.failures or not comparison.agrees():
            print(" ", comparison.failures or "the two gradients differ")
            all_right = False
            continue
        c, mlir = comparison.best["C"], comparison.best["MLIR"]
        print(f"{c.seconds * 1e6:12.1f}{mlir.seconds * 1e6:12.1f}{mlir.seconds / c.seconds:10.2f}", end="")
        print(f"{c.peak_bytes / 1e6:8.0f}{mlir.peak_bytes / 1e6:10.0f}")
    return all_right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(PROGRAMS), help=", ".join(PROGRAMS))
    parser.add_argument("--rounds", type=int, default=5, help="processes per measurement (default: 5)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="build here, and leave the files")
    args = parser.parse_args()
    if set(args.names) - set(PROGRAMS) or args.rounds < 1:
        parser.error(f"name programs among {', '.join(PROGRAMS)}, and at least one round")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        sys.exit(0 if benchmark(args.names, folder, args.rounds) else 1)


if __name__ == "__main__":
    main()
