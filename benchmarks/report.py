"""Print comparisons as the rows of a table with their geometric means, and draw them."""

from pathlib import Path
from statistics import geometric_mean

from catalog import GROUPS, SIZES, Program
from executables import TOOLS
from measure import Comparison

ROW = "{:<12}{:<6}{:>10}{:>11}{:>11}{:>10}{:>10}{:>8}{:>11}{:>9}"


def duration(seconds: float) -> str:
    value, unit = (seconds * 1e6, "µs") if seconds < 1e-3 else (seconds * 1e3, "ms")
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def speedup(comparison: Comparison) -> float | None:
    """How many times as fast as Enzyme enzympy is, where both ran."""
    best = comparison.best
    return best["Enzyme"].seconds / best["enzympy"].seconds if len(best) == len(TOOLS) else None


def print_heading() -> None:
    print(f"{'derivative time':>50}{'cost over primal':>28}{'peak memory':>20}")
    print(ROW.format("program", "size", "primal", *TOOLS, "speed-up", *TOOLS, *TOOLS))


def print_row(program: Program, size: str, comparison: Comparison) -> None:
    results = [comparison.best.get(tool) for tool in TOOLS]
    primal, ratio = comparison.primal.seconds, speedup(comparison)
    times = [duration(result.seconds) if result else "-" for result in results]
    costs = [f"{result.seconds / primal:.1f}x" if result else "-" for result in results]
    peaks = [f"{result.peak_bytes / 1e6:.0f} MB" if result else "-" for result in results]
    ratio_text = f"{ratio:.2f}x" if ratio else "-"
    print(ROW.format(program.name, size, duration(primal), *times, ratio_text, *costs, *peaks), flush=True)
    for tool, failure in comparison.failures.items():
        print(f"  {tool} failed: {failure}")


def print_means(ratios: list[tuple[Program, float | None]]) -> None:
    """A row on which a tool failed is left out of the means, and the line says so."""
    print("\nSpeed-up over Enzyme")
    for group, members in GROUPS.items():
        rows = [ratio for program, ratio in ratios if program in members]
        if known := [ratio for ratio in rows if ratio]:
            mean = f"geometric mean {geometric_mean(known):.2f}x, worst {min(known):.2f}x"
            print(f"  {group:<13}{mean} ({len(known)} of {len(members) * 2} rows)")


def plot(ratios: list[tuple[Program, float | None]], path: Path) -> None:
    """Each program's speed-up at its two sizes, the slowest first."""
    from matplotlib.figure import Figure

    known = {program.name: [r for p, r in ratios if p is program and r] for program, ratio in ratios if ratio}
    names = sorted(known, key=lambda name: geometric_mean(known[name]))
    figure = Figure(figsize=(13, 4), layout="constrained")
    axes = figure.subplots()
    for size, index, marker in zip(SIZES, (0, -1), "ox", strict=True):
        axes.plot(names, [known[name][index] for name in names], marker, label=size)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_ylabel("Speed-up over Enzyme")
    axes.tick_params(axis="x", labelrotation=90)
    axes.grid(axis="y", alpha=0.3)
    axes.legend()
    figure.savefig(path)
