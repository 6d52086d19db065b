"""Time the executables of one program at one size, and check their derivatives."""

import math
from array import array
from dataclasses import dataclass, field
from pathlib import Path

from executables import Build, Failure, run

SECONDS_PER_RUN = 0.05
HOPELESS = 2.0  # an executable this many times slower than its sibling is not run again


@dataclass(frozen=True, order=True)
class Measurement:
    """One process's fastest call. The least of several measurements is the fastest."""

    seconds: float
    peak_bytes: int
    slope: float
    derivatives: "array[float]" = field(compare=False)


@dataclass(frozen=True)
class Comparison:
    """Each tool is in `best` or in `failures`."""

    primal: Measurement
    best: dict[str, Measurement]
    failures: dict[str, Failure]

    def agrees(self) -> bool:
        """Whether the tools that ran gave the same derivatives."""
        results = [measurement.derivatives for measurement in self.best.values()]
        return all(are_close(results[0], other) for other in results[1:])


def are_close(first: "array[float]", second: "array[float]") -> bool:
    noise = 1e-10 * max(map(abs, first))
    return all(math.isclose(a, b, rel_tol=1e-7, abs_tol=noise) for a, b in zip(first, second, strict=True))


def measure(executable: Path, dimensions: tuple[int, ...]) -> Measurement:
    dump = executable.with_suffix(".derivatives")
    seconds, peak_bytes, slope = run(executable, str(SECONDS_PER_RUN), dump, *map(str, dimensions)).split()
    derivatives = array("d", dump.read_bytes())
    dump.unlink()
    return Measurement(float(seconds), int(peak_bytes), float(slope), derivatives)


def check(derivative: Measurement, primal: Measurement) -> None:
    """Catch a wrong derivative without the other tool's help, so that the blame is clear."""
    if not math.isfinite(sum(derivative.derivatives)) or not any(derivative.derivatives):
        raise Failure("the derivatives are all zero, or not all finite")
    noise = 1e-6 * sum(map(abs, derivative.derivatives))
    if not math.isclose(derivative.slope, primal.slope, rel_tol=2e-4, abs_tol=noise):
        raise Failure(f"the slope is {derivative.slope:.9g}; finite differences give {primal.slope:.9g}")


def compare(build: Build, dimensions: tuple[int, ...], rounds: int) -> Comparison:
    """Take turns and keep minima, so that a busy spell on the machine does not fall on one tool."""
    failures = {tool: built for tool, built in build.derivatives.items() if isinstance(built, Failure)}
    contenders = {tool: built for tool, built in build.derivatives.items() if isinstance(built, list)}
    primals: list[Measurement] = []
    best: dict[str, Measurement] = {}
    for _ in range(rounds):
        primals.append(measure(build.primal, dimensions))
        for tool, executables in list(contenders.items()):
            try:
                taken = {executable: measure(executable, dimensions) for executable in executables}
                for measurement in taken.values():
                    check(measurement, primals[0])
            except Failure as failure:
                failures[tool] = failure
                del contenders[tool]
                continue
            fastest = min(taken.values())
            best[tool] = min(fastest, best.get(tool, fastest))
            contenders[tool] = [path for path in taken if taken[path].seconds < HOPELESS * fastest.seconds]
    return Comparison(min(primals), {tool: best[tool] for tool in contenders}, failures)
