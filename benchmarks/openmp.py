"""Time the gradients of the OpenMP programs through enzympy and through Enzyme, on one thread and on several.

The exit status is 1 if enzympy fails on a program or the two tools' derivatives differ.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import enzyme_peer
import executables
from catalog import SIZES, Program
from measure import Comparison, compare

PROGRAMS = [
    Program("omp_stencil.c", (200, 50), (640, 50)),  # side, steps
    Program("omp_particles.c", (300, 5), (1000, 5)),  # bodies, steps
]


def print_rows(name: str, comparisons: dict[int, Comparison]) -> None:
    alone = comparisons[1]
    for threads, comparison in comparisons.items():
        cells = [f"{name:24}", f"{threads:2} threads"]
        for tool, measurement in {"function": comparison.primal, **comparison.best}.items():
            speedup = alone.best.get(tool, alone.primal).seconds / measurement.seconds
            megabytes = measurement.peak_bytes / 1e6
            cells.append(f"{tool} {1e3 * measurement.seconds:7.2f} ms ({speedup:.2f}x, {megabytes:.0f} MB)")
        cells += [f"{tool} fails: {failure}" for tool, failure in comparison.failures.items()]
        print("  ".join(cells), flush=True)


def build_for_busy_machine(folder: Path) -> None:
    """The first thread does all the serial work and its share of the rest. It sleeps while it waits."""
    os.environ["OMP_WAIT_POLICY"] = "passive"
    source, original = folder / "harness.c", (executables.HERE / "harness.c").read_text()
    source.write_text(original.replace("CLOCK_MONOTONIC", "CLOCK_THREAD_CPUTIME_ID"))
    for name, flag in (("derivative", "-UPRIMAL"), ("primal", "-DPRIMAL")):
        output = folder / f"{name}-harness.o"
        executables.run(executables.CLANG, "-O2", f"-I{executables.HERE}", flag, "-c", source, "-o", output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="default: one for each core")
    parser.add_argument("--rounds", type=int, default=3, help="processes per measurement (default: 3)")
    parser.add_argument(
        "--busy", action="store_true", help="count the first thread's CPU time, not the clock"
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="build here, and leave the files")
    args, all_right = parser.parse_args(), True
    enzyme_peer.install_if_missing()
    executables.FLAGS.append("-fopenmp")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        (build_for_busy_machine if args.busy else executables.build_harnesses)(folder)
        for program in PROGRAMS:
            built = executables.build(program, folder, executables.TOOLS)
            for size in SIZES:
                comparisons = {}
                for threads in (1, args.threads):
                    os.environ["OMP_NUM_THREADS"] = str(threads)
                    comparisons[threads] = found = compare(built, program.dimensions(size), args.rounds)
                    all_right &= found.agrees() and "enzympy" not in found.failures
                print_rows(f"{program.name} {size}", comparisons)
    sys.exit(0 if all_right else "enzympy failed, or the two tools' derivatives differ")


if __name__ == "__main__":
    main()
