"""A whole random program: its source text, and the answers that dual numbers give for it."""

import math
from dataclasses import dataclass

from duals import Dual, partials_of, plain, value_of
from machine import Frame, Jump, Machine, Pointer, Unfit, cell
from statements import Block, Function, value_returned

LENGTH = 6
INPUTS = 2 * LENGTH + 1  # y, x and s
CONSTANTS = (0.83, -0.41, 1.27, -1.09, 0.19, 0.62)
SIGNATURE = "double tested(double *y, const double *x, const double *c, double *scratch, double s, int n)"

# The second-order check is the derivative along DIRECTION of the gradient of WEIGHTS times the outputs.
DIRECTION = tuple(round(math.sin(1 + 2 * i), 2) for i in range(INPUTS))
WEIGHTS = (1.0, *(round(math.cos(1 + 3 * i), 2) for i in range(LENGTH)))


@dataclass(frozen=True)
class Answers:
    """The outputs are the result and y. `values` has those, then scratch and the globals."""

    values: list[float]
    jacobian: list[list[float]]

    def numbers(self):
        return self.values + [entry for row in self.jacobian for entry in row]


@dataclass(frozen=True)
class Program:
    language: str
    flags: tuple[str, ...]
    modes: tuple[str, ...]
    point: tuple[float, ...]
    functions: tuple[Function, ...]
    body: Block

    def definitions(self):
        return "\n\n".join([*map(str, self.functions), f"{SIGNATURE} {self.body}"])

    def tolerance(self):
        code = self.definitions()
        return 1e-3 if any(sign in code for sign in ("float", "(double)", ".charge")) else 1e-8

    def execute(self, inputs, noise=0.0):
        """Return the result and the final memory, laid out as in harness.h."""
        y, scratch, table = list(inputs[:LENGTH]), list(CONSTANTS), list(CONSTANTS)
        level, ticks = [0.7], [1]
        shared = {"table": Pointer(table), "level": Pointer(level), "ticks": Pointer(ticks)}
        machine = Machine({function.name: function for function in self.functions}, shared, noise)
        arrays = {"y": y, "x": list(inputs[LENGTH:-1]), "c": list(CONSTANTS), "scratch": scratch}
        arguments = {name: Pointer(cells) for name, cells in arrays.items()}
        try:
            frame = Frame(machine, arguments | {"s": cell(inputs[-1]), "n": cell(LENGTH)})
            result = cell(value_returned(self.body, frame)).load()
        except (Jump, ArithmeticError, ValueError, RecursionError) as error:
            raise Unfit(repr(error)) from error
        return [result, *y, *scratch, *table, *level, *ticks]

    def first_order(self, noise=0.0):
        final = self.execute(seeded(self.point), noise)
        return Answers(list(map(plain, final)), [partials_of(each, INPUTS) for each in final[: len(WEIGHTS)]])

    def second_order(self):
        final = self.execute(seeded([Dual(x, [d]) for x, d in zip(self.point, DIRECTION, strict=True)]))
        total = sum(weight * output for weight, output in zip(WEIGHTS, final, strict=False))
        return [value_of(partials_of(partial, 1)[0]) for partial in partials_of(total, INPUTS)]

    def answers(self):
        """Raise Unfit unless a right compiler and differentiator must reproduce the answers."""
        exact, tolerance = self.first_order(), self.tolerance()
        if tolerance > 1e-6:
            rounded = zip(exact.numbers(), self.first_order(noise=1e-6).numbers(), strict=True)
            if any(abs(a - b) > tolerance / 10 * (1 + abs(a)) for a, b in rounded):
                raise Unfit("too sensitive for single precision")
        return exact

    def source(self):
        answers = self.answers()
        tables = {
            "point[INPUTS]": self.point,
            "constants[LENGTH]": CONSTANTS,
            "direction[INPUTS]": DIRECTION,
            "weights[OUTPUTS]": WEIGHTS,
            "final_values[FINAL_VALUES]": answers.values,
            "jacobian[OUTPUTS][INPUTS]": answers.jacobian,
        }
        if "second_order" in self.modes:
            tables["curvature[INPUTS]"] = self.second_order()
        lines = [
            f"// flags: {' '.join(self.flags)}",
            '#include "prelude.h"\n',
            f"{self.definitions()}\n",
            *(f"static const double {name} = {initialiser(table)};" for name, table in tables.items()),
            f"#define TOLERANCE {self.tolerance()}",
            *(f"#define CHECK_{mode.upper()}" for mode in self.modes),
            '#include "harness.h"\n',
        ]
        return "\n".join(lines)


def seeded(values):
    return [Dual(value, [float(i == j) for j in range(INPUTS)]) for i, value in enumerate(values)]


def initialiser(table):
    if isinstance(table, list | tuple):
        return "{" + ", ".join(map(initialiser, table)) + "}"
    return repr(float(table))
