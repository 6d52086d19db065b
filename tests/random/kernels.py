#!/usr/bin/env python3
"""Random loops over arrays, long enough to be widened and fused, checked against dual numbers.

    kernels.py --count 500 --seed 1000

A program is one C++ template, which `kernels.h` runs on floats, on dual numbers and through enzympy.
Loops are widened whether or not that pays. A failing source is kept in the --keep folder.
"""

import argparse
import os
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace

sys.path.append(str(Path(__file__).resolve().parent.parent))

from trial import Trial

_START = (
    "from enzympy.passes.widening import choice; choice.WORTH_IT = 1e9; from enzympy import cli; cli.main()"
)
EAGER = (sys.executable, "-c", _START, "-enzyme")
FUNCTIONS = [
    "sin({})",
    "cos({})",
    "tanh({})",
    "atan({})",
    "exp(-sq({}))",
    "log(1 + sq({}))",
    "sqrt(1 + sq({}))",
]
FUNCTIONS += ["erf({})", "sq({})", "-({})", "fabs({})", "pow(1 + sq({}), 0.3)"]
OPERATIONS = [
    "({} + {})",
    "({} - {})",
    "({} * {})",
    "({} * {})",
    "({} / (2 + sq({})))",
    "fmax({}, {} + 0.01)",
]


class Kernel:
    def __init__(self, seed):
        self.random, self.names = random.Random(seed), 0
        self.pick = self.random.choice
        self.written = self.pick([[], [], ["y"], ["t"], ["t", "u"], ["t", "y"]])
        self.flags = [
            *self.pick([[], ["-march=native"], ["-march=native"]]),
            *self.pick([[], ["-fno-math-errno"]]),
        ]
        self.flags += self.pick([[], [], [], ["-DREAL=float"]]) + self.pick([[], ["-g"]]) + [f"-DSEED={seed}"]

    def chance(self, share):
        return self.random.random() < share

    def fresh(self, letter):
        self.names += 1
        return f"{letter}{self.names}"

    def place(self, arrays, counters):
        """Each counter is below n, and the arrays have 4n + 8 elements."""
        i, j, offset = self.pick(counters), self.pick(counters), self.random.randrange(4)
        index = self.pick(
            [i, i, f"{i} + {offset}", f"{i} + {offset}", f"{self.stride} * {i} + {offset % self.stride}"] * 2
            + [
                f"{i} + {j}",
                f"n - {i}",
                f"at[{i}]",
                f"3 * at[{i}] + {offset}",
                f"({i} + 3) % n",
                f"n + {i}",
                offset,
            ]
        )
        return f"{self.pick(arrays)}[{index}]"

    def value(self, counters, known, depth):
        if depth and self.chance(0.8):
            form = self.pick(FUNCTIONS if self.chance(0.3) else OPERATIONS)
            return form.format(*(self.value(counters, known, depth - 1) for _ in range(form.count("{}"))))
        if known and self.chance(0.35):
            return self.pick(known)
        if self.chance(0.12):
            return f"T({self.pick([self.place(['c'], counters), f'0.1 * {counters[-1]}'])})"
        if self.chance(0.15):
            array, i = self.pick(["x", *self.written]), self.pick(counters)
            start = self.pick([f"{self.stride} * {i}", f"3 * at[{i}]"])
            return "(" + " - ".join(f"sq({array}[{start} + {k}])" for k in range(self.stride)) + ")"
        return self.place(["x", "x", *self.written], counters)

    def statement(self, counters, known, depth, stores):
        def value(size=2):
            return self.value(counters, known, size)

        def block(inner=counters, extra=(), stores=stores):
            return self.block(inner, [*known, *extra], depth - 1, stores)

        i, kinds = counters[-1], ["name", "name", "sum", "sum", "change"]
        kinds += ["store", "store", "row"] * bool(stores and self.written) + [
            "state",
            "delay",
            "draw",
        ] * self.carries
        match self.pick(kinds + ["if", "if", "root", "edge", "local", "loop", "loop"] * (depth > 0)):
            case "name":
                code = f"T {(name := self.fresh('v'))} = {value()};"
                known.append(name)
                return code
            case "sum":
                return f"{self.pick(['s', 's', 'r'])} {self.pick(['+=', '+=', '-='])} {value()};"
            case "change":
                names = [name for name in known if name[0] == "v"]
                return f"{self.pick(names)} = tanh({value()});" if names else f"s += {value()};"
            case "store":
                return f"{self.place(self.written, counters)} {self.pick(['=', '+='])} tanh({value()}) / 2;"
            case "row":
                array, parts = self.pick(self.written), range(self.stride)
                return " ".join(f"{array}[{self.stride} * {i} + {k}] = sin({value(1)});" for k in parts)
            case "state":
                return f"p = p / 2 + sin({value()}); r += p * p;"
            case "delay":
                return f"s += q * {value(1)}; q = {value(1)}; r += sq(x[last]); last = at[{i}];"
            case "draw":
                return f"seed = seed * 1103515245u + 12345u; s += T((seed >> 20) / 4096.0) * {value(1)};"
            case "if":
                test = self.pick(
                    [f"{value(1)} > T(0.31)", f"c[{i}] > 0", f"{i} % 3", "m > 3", f"at[{i}] < n / 4"]
                )
                return f"if ({test}) {block()}" + f" else {block()}" * self.chance(0.4)
            case "root":
                w = self.fresh("w")
                return f"{{ T {w} = {value(1)}; if ({w} > T(0.2)) s += sqrt({w} - T(0.1)) * log({w}); }}"
            case "local":
                a, size = self.fresh("a"), self.pick(["7", "m"])
                start, end = (f"T {a}[7];", "") if size == "7" else (f"T *{a} = new T[m];", f"delete[] {a};")
                fill = f"for (int k = 0; k < {size}; k++) {a}[k] = {value(1)} * x[k];"
                return f"{{ {start} {fill} r += sin({a}[at[{i}] % m]) * descend({a}, m); {end} }}"
            case "edge":
                tests = [f"if ({i} > 2) r += x[{i} - 3] * {value(1)};", f"if (at[{i}]) s += x[n / at[{i}]];"]
                return self.pick([*tests, f"if ({i} < 5) s += x[4 * n + 3 + {i}] * {value(1)};"])
        j = self.fresh("j")
        head = self.pick(
            [
                "0; # < m",
                "0; # < m",
                "0; # < n",
                f"0; # < {i}",
                f"{i} + 1; # < n",
                "0; # < n && c[@ + #] < 0.5",
            ]
        )
        head = head.replace("#", j).replace("@", i)
        return f"for (int {j} = {head}; {j}++) {block([*counters, j], stores=self.chance(0.3))}"

    def block(self, counters, known, depth, stores=True):
        count = self.random.randint(1, 2 + depth)
        return (
            "{\n" + "".join(self.statement(counters, known, depth, stores) + "\n" for _ in range(count)) + "}"
        )

    def loop(self):
        self.stride, self.carries = self.pick([2, 2, 3, 4]), self.chance(0.35)
        head = self.pick(
            ["int i = 0; i < n; i++"] * 3 + ["long i = 1; i < n; i++", "int i = n - 1; i >= 0; i--"]
        )
        head = "int i = 0; i < n; i += 2" if self.chance(0.1) else head
        return f"for ({head}) {self.block(['i'], [], 2)}\n"

    def source(self):
        body = "".join(self.loop() for _ in range(self.random.randint(1, 2)))
        if "u" in self.written:
            body = f"for (int step = 0; step < m; step++) {{\n{body}T *other = t; t = u; u = other;\n}}\n"
        if "t" in self.written:
            body = (
                "T *t = new T[4 * n + 8], *u = new T[4 * n + 8];\n"
                "for (int i = 0; i < 4 * n + 8; i++) t[i] = x[i], u[i] = T(c[i]);\n"
                f"{body}for (int i = 0; i < 4 * n + 8; i++) s += t[i] * T(c[i]);\ndelete[] t; delete[] u;\n"
            )
        result = self.pick(
            ["s + r", "(s + r) / n", "s * T(0.5) - r", "s + r + p * q", "sin(s / n) * r", "s + x[1] * r"]
        )
        return (
            '#include "kernels.h"\n'
            "template <class T> T kernel(int n, int m, T *x, T *y, const Real *c, const int *at) {\n"
            f"T s = x[0], r = 0, p = x[1], q = x[2];\n"
            f"unsigned seed = m, last = 1;\n{body}return {result};\n}}\n"
        )


def failure(seed, keep):
    kernel = Kernel(seed)
    source = kernel.source()
    program = SimpleNamespace(language="cpp", flags=kernel.flags, source=lambda: source)
    sanitize = ("-fsanitize=address", "-mllvm", "-force-attribute=sanitize_address") * (seed % 3 == 0)
    flags = ("-Xclang", "-disable-llvm-passes")
    tool = (*EAGER, *["-enzympy-tape-budget=300"] * (seed % 7 == 0))
    if found := Trial("1", tool, flags=flags, link_flags=sanitize).failure(program):
        keep.mkdir(parents=True, exist_ok=True)
        (keep / f"kernel{seed}.cpp").write_text(source)
        return f"{keep}/kernel{seed}.cpp {' '.join(kernel.flags)}: {found}"
    return None


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="the first program's seed")
    parser.add_argument("--keep", type=Path, default=Path("build/fuzz"), metavar="DIR")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args, wrong = parser.parse_args(), 0
    with ProcessPoolExecutor(args.jobs) as pool:
        for line in filter(
            None, pool.map(partial(failure, keep=args.keep), range(args.seed, args.seed + args.count))
        ):
            print(line, flush=True)
            wrong += 1
    print(f"{args.count - wrong} of {args.count} right")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
