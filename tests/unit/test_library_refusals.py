"""Library calls that would lose a derivative are refused, and their harmless relatives are not."""

import pytest
from toolchain import ENZYMPY, NEWEST, run

from enzympy.passes.source_names import readable

pytestmark = pytest.mark.skipif(NEWEST is None, reason="needs clang")

PROGRAM = """
#include <cstdio>
#include <cstring>
#include <string>
extern const char *format;
extern FILE *file;
double f(double x) {{
  double y = x * x, z = 0;
  {};
  return y + z;
}}
double __enzyme_autodiff(void *, ...);
double slope(double x) {{ return __enzyme_autodiff((void *)f, x); }}
"""


def differentiate(code, folder):
    ir = run(*NEWEST.cxx, "-O1", "-S", "-emit-llvm", "-x", "c++", "-", "-o", "-", input=PROGRAM.format(code))
    run(*ENZYMPY, "-enzyme", "-o", folder / "out.ll", input=ir)


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ('sscanf("1", format, &y)', "its format does not show which"),
        ("fwrite(&y, 8, 1, file); rewind(file); fread(&z, 8, 1, file)", "the bytes of active floats"),
        (
            "std::string s = format; s.insert(0, (char *)&y, 8); memcpy(&z, s.data(), 8)",
            "the bytes of active",
        ),
        ("double g(int, double); z = g(1, y)", r"`g\(int, double\)` has no body.* in argument 2.*`f\(double"),
        ("void g(long); g((long)&y); z = x", "is passed a pointer to active memory"),
        ('asm("nop; nop" : "+m"(y))', "inline assembly is passed a pointer to active memory"),
    ],
)
def test_refused(code, reason, tmp_path):
    with pytest.raises(AssertionError, match=f"(?s){reason}.*hint: "):
        differentiate(code, tmp_path)


@pytest.mark.parametrize(
    "code", ['sscanf("1", format, &z)', "fwrite(&y, 8, 1, file)", "z = std::to_string(y).size()"]
)
def test_accepted(code, tmp_path):
    differentiate(code, tmp_path)


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_RNvNtCsgEmfK2I1SDS_4core5drift11sqrt_approx", "core::drift::sqrt_approx"),
        ("_ZN1r4main28_$u7b$$u7b$closure$u7d$$u7d$17h0515a52339eaaa73E", "r::main::{{closure}}"),
        ("_ZN19_$LT$a..T$u20$U$GT$1f17h0515a52339eaaa73E", "<a::T U>::f"),
        ("_QMheatPstep", "heat::step"),
        ("_Zero", "_Zero"),
    ],
)
def test_names_in_messages(symbol, name):
    assert readable(symbol) == name
