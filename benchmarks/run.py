"""Time the derivatives of the same C and C++ sources through enzympy and through Enzyme.

    run.py                        every program, small and large
    run.py core fem --size large  some programs or groups, at one size
    run.py gmm --keep build/gmm   keep the IR and the executables, for profiling

A kept executable runs as `gmm-enzympy SECONDS /dev/null 64 50 1000`, with the sizes in catalog.py.
The exit status is 1 if enzympy fails on a program or the two tools' derivatives differ.
"""

import argparse
import os
import shlex
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import catalog
import enzyme_peer
import report
from executables import CLANG, TOOLS, Failure, build, build_harnesses
from measure import compare


def parse_arguments() -> argparse.Namespace:
    known = [*catalog.GROUPS, *(program.name for program in catalog.GROUPS["all"])]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=["all"], help="programs or groups")
    parser.add_argument("--size", choices=catalog.SIZES, help="default: both")
    parser.add_argument("--only", choices=list(TOOLS), help="leave the other tool out")
    parser.add_argument("--flags", default="", help="more options for enzympy, as --flags='-a -b'")
    parser.add_argument("--rounds", type=int, default=5, help="processes per measurement (default: 5)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="build here, and leave the files")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the speed-ups")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in known]:
        parser.error(f"no program or group is called {unknown[0]}; choose from {', '.join(known)}")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    return args


def benchmark(args: argparse.Namespace, folder: Path) -> bool:
    """Print the table, and return whether enzympy was right throughout."""
    programs = catalog.select(args.names)
    commands = {**TOOLS, "enzympy": TOOLS["enzympy"] + shlex.split(args.flags)}
    tools = {name: command for name, command in commands.items() if args.only in (None, name)}
    if "Enzyme" in tools:
        enzyme_peer.install_if_missing()

    # Everything is built first, so that no compiler competes with a measurement.
    print(f"Building {', '.join(program.name for program in programs)}", file=sys.stderr)
    build_harnesses(folder)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        builds = list(pool.map(lambda program: build(program, folder, tools), programs))

    all_right, ratios = True, []
    report.print_heading()
    for program, built in zip(programs, builds, strict=True):
        for size in [args.size] if args.size else catalog.SIZES:
            comparison = compare(built, program.dimensions(size), args.rounds)
            report.print_row(program, size, comparison)
            if agrees := comparison.agrees():
                ratios.append((program, report.speedup(comparison)))
            else:
                print("  the two tools' derivatives differ")
            all_right &= agrees and "enzympy" not in comparison.failures
    if not args.only:
        report.print_means(ratios)
        if args.plot:
            report.plot(ratios, args.plot)
    return all_right


def main() -> None:
    args = parse_arguments()
    if not shutil.which(CLANG):
        sys.exit(f"The benchmarks need {CLANG}, the version that reads both tools' output.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        try:
            sys.exit(0 if benchmark(args, folder) else 1)
        except Failure as failure:
            sys.exit(f"A plain program does not build or run: {failure}")


if __name__ == "__main__":
    main()
