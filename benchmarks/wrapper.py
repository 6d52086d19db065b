"""Compare enzympy-cc with plain clang and with the enzympy command.

    wrapper.py build [PROJECT]      CPU time to configure and build a CMake project, beside clang's
    wrapper.py derivatives [NAME]   time of the benchmark programs' derivatives, beside the command's

The default project is that of Debian's `googletest` package.
"""

import argparse
import math
import os
import resource
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

import catalog
from executables import CLANG, CLANGXX, FLAGS, TOOLS, Build, Failure, build, build_harnesses, run
from measure import compare

CC, CXX = (Path(sysconfig.get_path("scripts"), name) for name in ("enzympy-cc", "enzympy-c++"))


def seconds_to_build(project: Path, folder: Path, kind: str, cc: str | Path, cxx: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    compilers = f"-DCMAKE_C_COMPILER={cc}", f"-DCMAKE_CXX_COMPILER={cxx}"
    run("cmake", "-S", project, "-B", folder, f"-DCMAKE_BUILD_TYPE={kind}", *compilers)
    run("cmake", "--build", folder)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    shutil.rmtree(folder)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare_builds(project: Path, folder: Path, rounds: int) -> None:
    for kind in ("Debug", "Release"):
        pairs = [
            [
                seconds_to_build(project, folder / "build", kind, *each)
                for each in ((CLANG, CLANGXX), (CC, CXX))
            ]
            for _ in range(rounds)
        ]
        plain, wrapped = map(min, zip(*pairs, strict=True))
        print(f"{kind:8} clang {plain:6.2f} s   wrapper {wrapped:6.2f} s   ratio {wrapped / plain:.2f}")


def compare_derivatives(names: list[str], folder: Path, rounds: int) -> None:
    build_harnesses(folder)
    ratios = []
    for program in catalog.select(names):
        built, wrapped = build(program, folder, {"command": TOOLS["enzympy"]}), folder / "wrapped"
        compiler = CC if program.source.suffix == ".c" else CXX
        run(compiler, *FLAGS, program.source, folder / "derivative-harness.o", "-o", wrapped)
        result = compare(
            Build(built.primal, built.derivatives | {"wrapper": [wrapped]}), program.small, rounds
        )
        if result.failures or not result.agrees():
            raise Failure(f"{program.name}: {result.failures or 'the derivatives differ'}")
        command, wrapper = (result.best[tool].seconds for tool in ("command", "wrapper"))
        ratios.append(wrapper / command)
        print(
            f"{program.name:12} command {command * 1e3:8.3f} ms   wrapper {wrapper * 1e3:8.3f} ms",
            f"  ratio {ratios[-1]:.2f}",
        )
    print(f"geometric mean {math.prod(ratios) ** (1 / len(ratios)):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["build", "derivatives"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--rounds", type=int, default=3, help="of which the fastest counts (default: 3)")
    args = parser.parse_args()
    os.environ["ENZYMPY_CLANG"] = CLANG
    with tempfile.TemporaryDirectory() as scratch:
        try:
            if args.what == "build":
                compare_builds(Path(*args.names[:1] or ["/usr/src/googletest"]), Path(scratch), args.rounds)
            else:
                compare_derivatives(args.names or ["classic", "libraries"], Path(scratch), args.rounds)
        except Failure as failure:
            sys.exit(str(failure))


if __name__ == "__main__":
    main()
