"""How an error from a pass is shown."""

import pytest

from enzympy.diagnostics import EnzympyError, Frame
from enzympy.driver.inputs import read_input
from enzympy.driver.report import report
from enzympy.llvm.optimize import run_passes

MODULE = """\
declare double @opaque(double)

define double @inner(double %x, i32 %k) {
  ; Neither a comment, a label nor a second line is an instruction.
  %slot = alloca double
  switch i32 %k, label %store [
    i32 0, label %store
  ]
store:
  %y = tail call double @opaque(double %x)
  ret double %y
}

define double @"outer one"(double %x) {
  %y = call double @inner(double %x, i32 0)
  ret double %y
}
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.ll").write_text(MODULE)
    return read_input("in.ll")


def test_without_debug_information_it_points_into_the_input(source, capsys):
    frames = [Frame("inner", line=3), Frame("outer one", line=1)]
    report(EnzympyError("no rule", hint="add one", frames=frames), [source], source.module)
    assert capsys.readouterr().err.splitlines() == [
        "in.ll:10: error: no rule",
        "    %y = tail call double @opaque(double %x)",
        "  in @inner",
        "  called from @outer one at in.ll:15",
        "  hint: add one",
    ]


def test_after_an_earlier_pass_it_shows_the_instruction_but_claims_no_line(source, capsys):
    changed = run_passes(source.module, ["sroa"])
    report(EnzympyError("no rule", frames=[Frame("inner", line=2)]), [source], changed)
    assert capsys.readouterr().err.splitlines()[:2] == [
        "enzympy: error: no rule",
        "    %y = tail call double @opaque(double %x)",
    ]


def test_with_debug_information_it_quotes_the_source(source, tmp_path, capsys):
    (tmp_path / "f.c").write_text("double f(double x) {\n\treturn opaque(x);\n}\n")
    report(EnzympyError("no rule", frames=[Frame("f", "f.c", 2, 9), Frame("g", "gone.c", 7, 1)]))
    assert capsys.readouterr().err.splitlines() == [
        "f.c:2:9: error: no rule",
        "    return opaque(x);",
        "           ^",
        "  in @f",
        "  called from @g at gone.c:7:1",
    ]
