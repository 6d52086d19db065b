"""Time whole builds of machine-written functions beside Enzyme's, and a small request in a large module."""

import random
import tempfile
import time
from pathlib import Path

import enzyme_peer
from executables import CLANG, TOOLS, run

HEAD = "#include <math.h>\ndouble __enzyme_autodiff(void *, ...);\n"
STATEMENTS = (
    "{a} * {b} + {c}",
    "sin({a}) * {c}",
    "{c} / (1 + {b} * {b})",
    "{a} - 0.3 * {c}",
    "exp(-{a} * {a}) + {c} * {b}",
    "{c} * {a} + {b}",
)


def machine_written(count: int) -> str:
    """Each statement uses the one before, a recent value, and any earlier one."""
    choose, names, lines = random.Random(1).choice, [f"x[{i}]" for i in range(20)], []
    for i in range(count):
        value = choose(STATEMENTS).format(a=choose(names[-30:]), b=choose(names), c=names[-1])
        lines.append(f"double t{i} = {value};")
        names.append(f"t{i}")
    request = "void derivative(double *x, double *dx) { __enzyme_autodiff(f, x, dx); }\nvoid setup(void) {}"
    return "\n".join([HEAD, "double f(const double *x) {", *lines, f"return {names[-1]}; }}", request])


def large_module(count: int) -> str:
    loop = "double s = 1; for (int k = 0; k < n; k++) s += sin(x[k]) * {0}.5 + x[k] * s; return s;"
    others = (f"double f{i}(const double *x, int n) {{ {loop.format(i)} }}" for i in range(count))
    request = "double slope(double x) { return __enzyme_autodiff(square, x); }"
    return "\n".join([HEAD, *others, "double square(double x) { return x * x; }", request])


def seconds(*commands: list[str | Path], rounds: int = 2) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        for command in commands:
            run(*command)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    enzyme_peer.install_if_missing()
    with tempfile.TemporaryDirectory() as folder:
        source, ir, output, built = (Path(folder, name) for name in ("a.c", "a.ll", "b.ll", "b.o"))
        for count in (400, 4000):
            source.write_text(machine_written(count))
            run(CLANG, "-O2", "-S", "-emit-llvm", source, "-o", ir)
            for name, tool in TOOLS.items():
                taken = seconds([*tool, "-o", output, ir], [CLANG, "-O2", "-c", output, "-o", built])
                print(f"{count} statements, {name}: {taken:.1f} s", flush=True)
        source.write_text(large_module(1700))
        run(CLANG, "-O1", "-g", "-S", "-emit-llvm", source, "-o", ir)
        lines = ir.read_text().count("\n")
        print(f"{lines} lines, enzympy alone: {seconds([*TOOLS['enzympy'], '-o', output, ir]):.1f} s")


if __name__ == "__main__":
    main()
