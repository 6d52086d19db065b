"""A quick, fixed slice of the random programs, and tests of the generator itself."""

import re
from dataclasses import replace
from types import SimpleNamespace

import kernels
import pytest
from generate import FEATURES, generate
from program import DIRECTION, INPUTS, WEIGHTS
from shrink import shrink
from toolchain import NEWEST
from trial import HERE, Trial

needs_clang = pytest.mark.skipif(NEWEST is None, reason="needs clang")


@needs_clang
@pytest.mark.parametrize("level", "02")
@pytest.mark.parametrize("seed", [*range(20), 900149, 900451, 1001385])
def test_random_program(seed, level):
    failure = Trial(level).failure(generate(seed))
    assert failure is None, f"{failure.output}\nTry: fuzz.py --count 1 --seed {seed} --opt {level} --shrink"


@needs_clang
@pytest.mark.parametrize("seed", [*range(100, 112), 1143])
def test_random_kernel(seed, tmp_path):
    assert kernels.failure(seed, tmp_path) is None


@needs_clang
@pytest.mark.parametrize("flags", [[], ["-march=native", "-fno-math-errno"]], ids=["plain", "native"])
def test_every_function_can_be_widened(flags):
    source = (HERE / "every_function.c").read_text()
    program = SimpleNamespace(language="c", flags=flags, source=lambda: source)
    assert Trial("1", kernels.EAGER).failure(program) is None


@needs_clang
@pytest.mark.parametrize("seed", range(8))
def test_the_oracle_agrees_with_differences_of_the_compiled_program(seed):
    program = generate(seed, set(FEATURES) - {"floats"}, modes=["differences"])
    assert Trial("0", tool=()).failure(program) is None


@pytest.mark.parametrize("seed", range(4))
def test_second_derivatives_agree_with_differences_of_the_first(seed):
    program, h = generate(seed), 1e-6

    def gradient(step):
        point = tuple(x + step * d for x, d in zip(program.point, DIRECTION, strict=True))
        rows = replace(program, point=point).first_order().jacobian
        return [
            sum(weight * row[i] for weight, row in zip(WEIGHTS, rows, strict=True)) for i in range(INPUTS)
        ]

    differences = [(up - down) / (2 * h) for up, down in zip(gradient(h), gradient(-h), strict=True)]
    assert program.second_order() == pytest.approx(differences, rel=1e-5, abs=1e-5)


@needs_clang
def test_the_harness_notices_a_miscompiled_program():
    program = generate(0, ["libm", "loops"], modes=["differences"], language="c")
    broken = Trial("0", tool=(), flags=("-include", "math.h", "-Dsin=cos", "-Dtanh=atan"))
    assert broken.failure(program).kind == "primal differs"


def test_a_seed_gives_one_program():
    assert generate(3).source() == generate(3).source() != generate(4).source()


def test_a_feature_can_be_switched_off():
    def has_goto(features):
        return any("goto" in generate(seed, features).definitions() for seed in range(8))

    assert has_goto(FEATURES)
    assert not has_goto(set(FEATURES) - {"goto"})


def test_shrinking_keeps_only_what_the_failure_needs():
    def has_loop(program):
        return re.search(r"\bfor\b", program.definitions())

    smallest = shrink(generate(1, ["loops", "libm", "branches", "stack_arrays"]), has_loop)
    assert has_loop(smallest)
    assert len(smallest.definitions().splitlines()) <= 6
