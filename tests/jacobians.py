"""Differentiates many small C fragments in one module, and compares both modes with finite differences.

A fragment reads doubles from `x[0]`, `x[1]`, ... and writes doubles to `y[0]`, `y[1]`, ...
"""

import math
import subprocess
from array import array
from dataclasses import dataclass

from toolchain import ENZYMPY, run

SLOTS = 16
"""The most inputs and outputs of one fragment."""

# A step for the differences, and the error that it leaves.
PRECISIONS = {64: (2**-13, 1e-9), 32: (2**-8, 1e-3), 16: (2**-4, 0.04), 8: (2**-3, 0.12)}

_MAIN = """
void __enzyme_autodiff(void *, ...);
void __enzyme_fwddiff(void *, ...);
int main(void) {
  static double given[3][SIZE], found[3][SIZE], ignored[SIZE];
  while (fread(given, sizeof given, 1, stdin)) {
    memset(found, 0, sizeof found);
    all(given[0], found[0]);
    __enzyme_fwddiff((void *)all, given[0], given[1], ignored, found[1]);
    __enzyme_autodiff((void *)all, given[0], found[2], ignored, given[2]);
    fwrite(found, sizeof found, 1, stdout);
  }
}
"""


@dataclass
class Fragment:
    name: str
    code: str
    samples: list
    """Points. An input that is given as an int is held fixed."""
    bits: int = 64
    declarations: str = ""
    expected: list | None = None
    """For a kink: the derivatives of `y[0]` at the only sample, in place of finite differences."""


def build(fragments, compiler, folder, *, header="", link=()):
    lines = [f"#include <{name}.h>" for name in ("stdio", "string")] + [header]
    lines += [f"#define SIZE {SLOTS * len(fragments)}", *dict.fromkeys(f.declarations for f in fragments)]
    lines += ["void all(const double *restrict x, double *restrict y) {"]
    lines += [f"  {{ {each.code}; }} x += {SLOTS}, y += {SLOTS};" for each in fragments]
    (folder / "all.c").write_text("\n".join([*lines, "}", _MAIN]))
    run(*compiler, "-w", "-O1", "-S", "-emit-llvm", folder / "all.c", "-o", folder / "all.ll")
    run(*ENZYMPY, "-enzyme", folder / "all.ll", "-o", folder / "out.ll")
    run(*compiler, "-w", folder / "out.ll", *link, "-lm", "-o", folder / "all")
    return folder / "all"


def mistakes(fragments, *command):
    """One line for each derivative that is wrong."""
    found = []
    for sample in range(max(len(each.samples) for each in fragments)):
        points = [each.samples[sample % len(each.samples)] for each in fragments]
        results = _evaluate(fragments, points, command)
        for number, (fragment, point) in enumerate(zip(fragments, points, strict=True)):
            found += _compare(fragment, point, results, number * SLOTS)
    return list(dict.fromkeys(found))


_STEPS = (0, 1, -1, 2, -2)


def _evaluate(fragments, points, command):
    """For each slot and step: the values, the tangents for that input, and the gradient of that output."""
    keys = [(slot, step) for slot in range(SLOTS) for step in _STEPS]
    given = array("d")
    for slot, step in keys:
        for fragment, point in zip(fragments, points, strict=True):
            x = [*point, *[0] * (SLOTS - len(point))]
            if step and isinstance(x[slot], float):
                x[slot] += step * PRECISIONS[fragment.bits][0]
            given.extend(x)
        given.extend([index == slot for index in range(SLOTS)] * len(fragments) * 2)
    output = subprocess.run(command, input=given.tobytes(), capture_output=True, check=True).stdout
    found, size = array("d", output), SLOTS * len(fragments)
    parts = [found[start : start + size] for start in range(0, len(found), size)]
    return {key: parts[3 * n : 3 * n + 3] for n, key in enumerate(keys)}


def _compare(fragment, point, results, start):
    step, tolerance = PRECISIONS[fragment.bits]
    for source in range(len(point)):
        for target in range(1 if fragment.expected else SLOTS):
            if fragment.expected:
                want = fragment.expected[source]
                allowed = tolerance * abs(want)
            else:
                y = {each: results[source, each][0][start + target] for each in _STEPS}
                want = (8 * (y[1] - y[-1]) - (y[2] - y[-2])) / (12 * step)
                allowed = tolerance * (1 + abs(want) + abs(y[0]))
            forward, reverse = results[source, 0][1][start + target], results[target, 0][2][start + source]
            for mode, got in (("forward", forward), ("reverse", reverse)):
                if got != want and not (math.isfinite(want) and abs(got - want) <= allowed):
                    yield f"{fragment.name} at {point}: {mode} dy{target}/dx{source} is {got}, not {want}"
