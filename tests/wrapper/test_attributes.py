"""Enzyme's attributes and registrations hold, however they reach the compiler."""

import pytest
from toolchain import CLANGS, NEWEST
from wrapper_commands import environment, shell

HELD = "__attribute__((enzyme_inactive)) static inline double held(double x) { return x; }\n"
MAIN = """int printf(const char *, ...);
double __enzyme_autodiff(void *, ...);
double f(double x) { return x * held(x); }
int main(void) { printf("%g\\n", __enzyme_autodiff((void *)f, 3.0)); }
"""
HIDDEN = """#include <enzyme/enzyme.h>
#include <stdio.h>
#define GNU(x) __attribute__((x))
#define STANDARD(x) [[enzyme::x]]
#define PASTED(x) __attribute__((enzyme_##x))
#define JOIN(a, b) a##b
GNU(enzyme_inactive) double a(double x) { return x; }
STANDARD(inactive) double b(double x) { return x; }
PASTED(inactive) double c(double x) { return x; }
FROM_THE_COMMAND double d(double x) { return x; }
[[using enzyme: inactive]] double e(double x) { return x; }
double g(double x) { return x; }
static void *JOIN(__enzyme_inactivefn_, g) = (void *)g;
double h(double x) { return x; }
namespace { void *__enzyme_inactivefn_h = (void *)h; }
double f(double x) {
  double enzyme_inactive = x;
  return enzyme_inactive + a(x) + b(x) + c(x) + d(x) + e(x) + g(x) + h(x) + held(x);
}
int main() { printf("%g\\n", __enzyme_autodiff((void *)f, 3.0)); }
"""
CLANG_HEADER = "-Xclang -include -Xclang system/held.h"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "system").mkdir()
    (tmp_path / "system/held.h").write_text(f"#ifndef HELD\n#define HELD\n{HELD}#endif\n")
    (tmp_path / "main.c").write_text(MAIN)
    return tmp_path


@pytest.mark.parametrize("compiler", [CLANGS[0], NEWEST], ids=["oldest", "newest"])
def test_attributes_that_macros_put_together(compiler, folder):
    (folder / "hidden.cpp").write_text(HIDDEN)
    script = f"""enzympy-c++ -std=c++17 -Werror -MD -c hidden.cpp {CLANG_HEADER} \\
            '-DFROM_THE_COMMAND=__attribute__((enzyme_inactive))'
        enzympy-c++ hidden.o && ./a.out && grep -c held.h hidden.d"""
    assert shell(script, folder, env=environment(compiler)) == "1\n1\n"


@pytest.mark.parametrize(
    ("before", "options"),
    [
        ("sed -i '1i#include <held.h>' main.c", '-MMD -isystem "$PWD/system"'),
        ("true", "-MMD -isystem system -include held.h"),
        ("enzympy-cc -Werror system/held.h", "-include system/held.h"),
        ("enzympy-cc -Werror -x c-header -c system/held.h -o p", "-include-pch p"),
        ("enzympy-cc -c system/held.h -o p", f"-Xclang -include-pch -Xclang p {CLANG_HEADER}"),
    ],
    ids=["system", "forced", "found", "named", "cmake"],
)
def test_attributes_in_system_and_precompiled_headers(before, options, folder):
    assert shell(f"{before}; enzympy-cc -Werror {options} main.c && ./a.out", folder) == "3\n"


def test_other_headers_are_really_precompiled(folder):
    (folder / "plain.h").write_text("#include <enzyme/enzyme.h>\n#define held(x) x\n")
    script = "enzympy-cc plain.h -o p && head -c 4 p && enzympy-cc -include-pch p main.c && ./a.out"
    assert shell(script, folder) == "CPCH6\n"


def test_coverage_of_a_function_from_another_file(folder):
    (folder / "held.c").write_text("double held(double x) { return x > 0 ? x : 0; }")
    (folder / "main.c").write_text("double held(double);\n" + MAIN)
    script = """enzympy-cc -O2 -fprofile-instr-generate -fcoverage-mapping -c held.c main.c
        enzympy-cc held.o main.o && ./a.out"""
    assert shell(script, folder) == "6\n"


@pytest.mark.parametrize("compiler", [CLANGS[0], NEWEST], ids=["oldest", "newest"])
def test_attributes_on_declarations_alone(compiler, folder):
    (folder / "defined.c").write_text(
        "double kept; double same(double x) { return x; }"
        "double like(double x) { return x; } void keep(double x) { kept = x; }"
    )
    (folder / "declared.c").write_text(
        """__attribute__((enzyme_inactive)) double same(double);
        double like(double) __attribute__((annotate("enzyme_function_like=log")));
        extern double kept __attribute__((enzyme_inactive));
        void keep(double);
        double held(double x) { keep(x); return same(x) + kept + 3 * like(x); }"""
    )
    (folder / "main.c").write_text("double held(double);\n" + MAIN)
    script = "enzympy-cc -O2 -Werror -c defined.c declared.c main.c && enzympy-cc *.o && ./a.out"
    assert shell(script, folder, env=environment(compiler)) == "18\n"


def test_an_attribute_on_a_local_variable_is_refused(folder):
    (folder / "main.c").write_text(
        "\ndouble f(double x) { double y __attribute__((enzyme_inactive)) = x; return y; }"
    )
    printed = shell("enzympy-cc -c main.c", folder, status=1)
    assert "main.c:2:" in printed and "only functions and globals" in printed
    assert not (folder / "main.o").exists()
