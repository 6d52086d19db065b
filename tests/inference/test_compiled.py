"""Self-checking programs that trace models and run the samplers, and what the pass refuses."""

import re
import subprocess
from pathlib import Path

import pytest
from probabilistic import compile_to_ir, trace_pass
from toolchain import CLANGS, ENZYMPY, NEWEST, run

from enzympy.diagnostics import EnzympyError

PROGRAMS = Path(__file__).with_name("programs")
SANITIZE = ("-O1", "-fsanitize=address", "-mllvm", "-force-attribute=sanitize_address")


@pytest.mark.parametrize(
    ("name", "compiler", "flags", "link"),
    [
        ("traces.c", NEWEST, ["-O2", "-g", "-fno-discard-value-names"], SANITIZE),
        ("traces.c", CLANGS[0], ["-O0"], []),
        ("interface.cpp", NEWEST, ["-O0"], []),
        ("interface.cpp", NEWEST, ["-O1"], []),
        ("samplers.c", NEWEST, ["-O2"], SANITIZE),
    ],
    ids=str,
)
def test_program(name, compiler, flags, link, tmp_path):
    source = PROGRAMS / name
    own = " ".join(re.findall(r"(?m)^// flags: (.*)", source.read_text())).split()
    ir = compile_to_ir(source, tmp_path, *flags, *own, clang=compiler)
    run(*ENZYMPY, "-passes=trace", ir, "-o", tmp_path / "traced.ll")
    run(*compiler.cxx, *link, "-pthread", tmp_path / "traced.ll", "-o", tmp_path / "program")
    printed = run(tmp_path / "program")
    if name == "traces.c":
        assert printed.splitlines()[:2] == ["v = 2 (score -2.45019)", "w = 3 (observed, score -2.91894)"]


NORMAL = "(void *)enzympy_normal_sample, (void *)enzympy_normal_logpdf"
MODEL = 'double model(void) { return sample_normal("x", 0, 1); }'


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (
            f'void f(void) {{ __enzyme_sample({NORMAL}, "x", 0.0); }}',
            "passes 1 operands to @enzympy_normal_sample",
        ),
        (f'void f(void) {{ __enzyme_sample({NORMAL}, "x", 0, 1.0); }}', "argument 1 of .* has type i32"),
        (
            'void f(void) { __enzyme_sample((void *)sqrt, (void *)enzympy_normal_logpdf, "x", 1.0); }',
            "types of @sqrt and @enzympy_normal_logpdf do not match",
        ),
        (
            f'void f(void) {{ __enzyme_sample({NORMAL}, "x", 0.0, 1.0, enzyme_interval, 1); }}',
            "lacks an operand",
        ),
        (
            MODEL + "void f(void *t) { __enzyme_condition((void *)model, enzyme_trace, t); }",
            "`enzyme_observations`",
        ),
        (
            MODEL + "void *__enzyme_newtrace(void) { return 0; }"
            "void f(void *t) { __enzyme_trace((void *)model, enzyme_trace, t); }",
            "incomplete: it lacks __enzyme_get_trace, .*_argument, __enzyme_freetrace",
        ),
        (
            MODEL + "void *table[11];"
            "void f(void *t) { __enzyme_trace((void *)model, enzyme_trace, t, enzyme_interface, table); }",
            "table lacks __enzyme_has_call, __enzyme_has_choice",
        ),
        (
            MODEL + "double (*volatile pointer)(void) = model; void outer(void) { pointer(); }"
            "void f(void *r, void *t) { __enzyme_simulate((void *)outer, r, t); }",
            "may call @model through a pointer",
        ),
    ],
)
def test_refusal(code, message, tmp_path):
    with pytest.raises(EnzympyError, match=message):
        trace_pass(tmp_path, code)


def test_a_table_with_gaps_stops_the_program(tmp_path):
    code = MODEL + "int main(int n, char **t) { void *table[13]; for (int i = 0; i < 13; i++) table[i] = t;"
    code += (
        "table[2] = table[9] = 0; __enzyme_trace((void *)model, enzyme_trace, t, enzyme_interface, table); }"
    )
    (tmp_path / "traced.ll").write_text(trace_pass(tmp_path, code))
    done = subprocess.run([*ENZYMPY, tmp_path / "traced.ll", "-run"], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.endswith("its table lacks __enzyme_insert_call __enzyme_newtrace\n")
