"""`-enzympy-check` names what a wrong rule spoils, and leaves a right program as it is."""

import math
import re
from pathlib import Path

import pytest
from toolchain import CLANGS, ROOT
from wrapper_commands import shell

HERE = Path(__file__).parent
FINDING = re.compile(r"  (.*) = (\S+): reverse (\S+), forward (\S+), finite differences (\S+)")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    built = tmp_path_factory.mktemp("check")
    shell(f"cp '{HERE}/cases.cpp' . && enzympy-c++ -std=c++17 -O1 -enzympy-check cases.cpp -o cases", built)
    return built


@pytest.mark.parametrize(
    ("case", "call", "element", "numbers", "suspect"),
    [
        ("late", 3, "x[1]", (-2, -6, 6, 6), "cube"),
        ("large", 1, "x[54321]", (-1, -3, 3, 3), "cube"),
        ("forgotten", 1, "pair[1]", (3, 0, 0, 2), "product"),
        ("nested", 1, "argument 2->@8[2]", (-1, -3, 3, 3), "cube"),
    ],
)
def test_a_wrong_rule_is_caught(case, call, element, numbers, suspect, folder):
    printed = shell(f"./cases {case}", folder, status=1)
    ((name, *found),) = FINDING.findall(printed)
    assert name == element
    assert list(map(float, found)) == pytest.approx(numbers, rel=1e-4)
    assert re.search(rf"(?m)^cases.cpp:\d+: the gradient check of .* failed in call {call}$", printed)
    assert f"hint: look at the custom rules of {suspect}\n" in printed


def test_a_forward_rule_that_is_half_a_percent_off_is_caught(folder):
    ((name, _, reverse, forward, difference),) = FINDING.findall(shell("./cases forward", folder, status=1))
    assert name == "x[1]"
    assert float(forward) / float(reverse) == pytest.approx(1.005)
    assert float(difference) == pytest.approx(float(reverse))


def test_right_derivatives_pass_and_the_function_seems_to_run_once(folder):
    printed = shell("./cases right", folder)
    passed = re.findall(r"check of (\w+) passed in call 1, for (\d+) element", printed)
    assert passed == [("awkward", "7"), ("narrow", "2"), ("thrower", "1")]
    assert printed.endswith(f"\nrun 1\n{math.sin(0.3) * 5 + 1:g} 1e+09\n")
    assert not (folder / "caught").exists()


def test_a_call_that_cannot_be_checked_says_so(folder):
    assert "is left out in call 1: it frees memory" in shell("./cases frees", folder)


def test_the_command_checks_ir_of_the_oldest_clang(tmp_path):
    script = f"""{CLANGS[0].cc[0]} -O2 -S -emit-llvm '{ROOT}/examples/projectile.c'
        enzympy -enzyme -enzympy-check projectile.ll -o checked.ll
        {CLANGS[0].cc[0]} checked.ll -lm && ./a.out"""
    outcomes = re.findall(r"enzympy: the gradient check of \w+ (\w+)", shell(script, tmp_path))
    assert set(outcomes) == {"passed"}
