"""Time the Python API beside JAX, and beside the command's own output: run.py [NAME]...

It needs `pip install jax`. JAX gets its arrays on the device beforehand, compiles for each size, and may use
every core. The exit status is 1 if any two derivatives differ.
"""

import ctypes
import importlib.util
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import enzympy

HERE = Path(__file__).parent
PROGRAMS = HERE.parent / "programs"
CLANG = ["clang-22", "-O3", "-march=native", "-fno-math-errno", "-fPIC", "-w"]
FEWEST_ROUNDS, SECONDS_PER_CASE, SECONDS_PER_TURN = 5, 1, 0.001


class Case(NamedTuple):
    name: str
    source: Path
    function: str
    argnums: tuple[int, ...]
    arguments: tuple[Any, ...]
    kind: str = "grad"


def cases() -> Iterator[Case]:
    random = np.random.default_rng(0)
    uniform, rosenbrock = random.uniform, HERE / "rosenbrock.c"
    for n in (10, 100_000):
        yield Case(f"rosenbrock {n}", rosenbrock, "rosenbrock", (0,), (uniform(0, 2, n), n), "value_and_grad")
    for n in (10, 300):
        yield Case(f"hessian {n}", rosenbrock, "rosenbrock", (0,), (uniform(0, 2, n), n), "hessian")
    epidemic, parameters = HERE.parents[1] / "examples/scipy/epidemic.c", np.array([0.45, 0.12, 0.002, 3])
    yield Case("jacobian 90", epidemic, "simulate", (0,), (parameters, np.zeros(90), 90), "jacobian")
    for n in (2500, 1_280_000):
        yield Case(f"lse {n}", PROGRAMS / "lse.c", "log_sum_exp", (1,), (n, uniform(-2, 2, n)))
    for d, k, n in ((10, 25, 1000), (64, 50, 1000)):
        model = uniform(-1, 1, k), uniform(0, 1, k * d), uniform(-0.3, 0.3, k * d * (d + 1) // 2)
        arguments = (d, k, n, *model, uniform(-1, 2, n * d))
        yield Case(f"gmm {d} {k} {n}", PROGRAMS / "gmm.c", "log_likelihood", (3, 4, 5), arguments)
    for n, steps in ((1000, 10), (100_000, 100)):
        yield Case(
            f"ode {n} {steps}", PROGRAMS / "ode.c", "final_total", (2,), (n, steps, uniform(0.1, 1, n))
        )
    for width, batch in ((16, 16), (256, 64)):
        weights = uniform(-1, 1, (2 * width + 10) * (width + 1)) / np.sqrt(width)
        data = uniform(0, 1, batch * width), random.integers(0, 10, batch, np.int32)
        yield Case(f"mlp {width} {batch}", PROGRAMS / "mlp.c", "loss", (2,), (width, batch, weights, *data))
    for steps in (1000, 100_000):
        arguments = (steps, uniform(1, 2, 8), uniform(0, 2, 8))
        yield Case(f"pendulums {steps}", PROGRAMS / "pendulums.c", "mean_energy", (1, 2), arguments)


@cache
def from_api(source: Path, kind: str, function: str, argnums: tuple[int, ...]) -> Callable[..., Any]:
    return getattr(enzympy.load(source), kind)(function, argnums)


def from_jax(case: Case) -> Callable[[], Any]:
    import jax
    import jax_programs

    arrays = {at: jax.device_put(each) for at, each in enumerate(case.arguments) if np.ndim(each)}
    transform = jax.jacfwd if case.kind == "jacobian" else getattr(jax, case.kind)
    derivative = transform(getattr(jax_programs, case.function), case.argnums)

    def with_sizes(*given: Any) -> Any:
        return derivative(*(dict(enumerate(case.arguments)) | dict(zip(arrays, given, strict=True))).values())

    compiled, given = jax.jit(with_sizes), list(arrays.values())

    def call() -> Any:
        found = compiled(*given)
        first = found
        while isinstance(first, tuple):
            first = first[-1]
        first.block_until_ready()
        return found

    return call


def from_command(case: Case, folder: Path) -> Callable[[int], float]:
    """The seconds that so many gradients take in a loop in C, each into a shadow that has been cleared."""
    parameters, operands, clearing, arguments = [], [], [], []
    for at, each in enumerate(case.arguments):
        parameters.append(f"{'void *' if np.ndim(each) else 'int '}a{at}")
        arguments.append(each.ctypes if np.ndim(each) else each)
        operands.append(f"enzyme_dup, a{at}, d{at}" if at in case.argnums else f"enzyme_const, a{at}")
        if at in case.argnums:
            parameters.append(f"void *d{at}")
            arguments.append(np.zeros_like(each).ctypes)
            clearing.append(f"__builtin_memset(d{at}, 0, {each.nbytes});")
    operands += ["enzyme_primal_return"] * (case.kind == "value_and_grad")
    stem = folder / case.name.replace(" ", "-")
    stem.with_suffix(".c").write_text(f"""
        #include "{case.source.resolve()}"
        extern int enzyme_dup, enzyme_const, enzyme_primal_return;
        double __enzyme_autodiff_value(void *, ...);
        volatile double value;
        __attribute__((visibility("default"))) void repeat(long count, {", ".join(parameters)}) {{
          while (count--) {{
            {" ".join(clearing)}
            value = __enzyme_autodiff_value((void *){case.function}, {", ".join(operands)});
          }}
        }}""")
    ir, library = stem.with_suffix(".ll"), stem.with_suffix(".so")
    subprocess.check_call(
        [
            *CLANG,
            "-fvisibility=hidden",
            "-Xclang",
            "-disable-llvm-passes",
            "-S",
            "-emit-llvm",
            f"{stem}.c",
            "-o",
            ir,
        ]
    )
    subprocess.check_call([sys.executable, "-m", "enzympy", "-enzyme", ir, "-o", ir])
    subprocess.check_call(
        [*CLANG, "-shared", "-ffunction-sections", "-Wl,--gc-sections", ir, "-lm", "-o", library]
    )
    repeat = ctypes.CDLL(library).repeat
    return partial(_timed, lambda count: repeat(ctypes.c_long(count), *arguments))


def _timed(work: Callable[[int], object], count: int) -> float:
    start = time.perf_counter()
    work(count)
    return time.perf_counter() - start


def _looping(call: Callable[[], Any]) -> Callable[[int], float]:
    def work(count: int) -> None:
        for _ in range(count):
            call()

    return partial(_timed, work)


def fastest(timers: list[Callable[[int], float]]) -> list[float]:
    """Seconds per call. They take turns, so that a busy spell does not fall on one."""
    counts = [max(int(SECONDS_PER_TURN / min(timer(1), timer(1))), 1) for timer in timers]
    rounds, end = list[list[float]](), time.perf_counter() + SECONDS_PER_CASE
    while len(rounds) < FEWEST_ROUNDS or time.perf_counter() < end:
        rounds.append([timer(n) / n for timer, n in zip(timers, counts, strict=True)])
    return [min(each) for each in zip(*rounds, strict=True)]


def flat(result: Any) -> Any:
    return np.concatenate([flat(each) for each in result]) if isinstance(result, tuple) else np.ravel(result)


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.3g} µs" if seconds < 999e-6 else f"{seconds * 1e3:.3g} ms"


def main() -> None:
    if not importlib.util.find_spec("jax"):
        sys.exit("This benchmark needs JAX: pip install jax")
    chosen = [case for case in cases() if not sys.argv[1:] or case.name.split()[0] in sys.argv[1:]]
    if not chosen:
        sys.exit(f"Choose from {', '.join(dict.fromkeys(case.name.split()[0] for case in cases()))}")
    print(
        "| Program and size | Asked for | From C | Python API | JAX | Speed-up |\n|---|---|--:|--:|--:|--:|"
    )
    ratios, all_agree = [], True
    with tempfile.TemporaryDirectory() as folder:
        for case in chosen:
            ours = partial(from_api(case.source, case.kind, case.function, case.argnums), *case.arguments)
            theirs = from_jax(case)
            agree = np.allclose(flat(ours()), flat(theirs()), rtol=1e-7, atol=1e-10 * abs(flat(ours())).max())
            native = [from_command(case, Path(folder))] if case.kind.endswith("grad") else []
            api, peer, *command = fastest([_looping(ours), _looping(theirs), *native])
            times = " | ".join(["".join(map(duration, command)), duration(api), duration(peer)])
            print(
                f"| `{case.name}` | `{case.kind}` | {times} | {peer / api:.2f} |{' DIFFERS' * (not agree)}",
                flush=True,
            )
            ratios.append(peer / api)
            all_agree &= agree
    print(f"\nGeometric mean of the speed-ups: {statistics.geometric_mean(ratios):.2f}")
    sys.exit(not all_agree)


if __name__ == "__main__":
    main()
