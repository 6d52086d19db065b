"""The command on MLIR: running it, and what it says about bad input."""

import re
import subprocess
import sys

import pytest
from toolchain import ENZYMPY, run

from enzympy.diagnostics import EnzympyError
from enzympy.driver.inputs import MlirSettings
from enzympy.mlir.translate import translate

SQUARE = """func.func @square(%x: f64) -> f64 {
  %y = arith.mulf %x, %x : f64
  return %y : f64
}
"""
PROGRAM = (
    SQUARE
    + """// The request defines it. "Quotes in comments need not end.
func.func private @slope(f64, f64) -> f64
func.func @exp(%x: f64) -> f64 {
  %y = math.exp %x : f64
  %z = arith.addf %y, %y : f64
  return %z : f64
}
func.func @main() -> f64 {
  %x = arith.constant 3.0 : f64
  %zero = arith.constant 0.0 : f64
  %two = call @exp(%zero) : (f64) -> f64
  vector.print %two : f64
  %slope = call @slope(%x, %two) : (f64, f64) -> f64
  return %slope : f64
}
"""
)
WRAP = "infn=square outfn=slope argTys=enzyme_active retTys=enzyme_activenoneed mode=ReverseModeCombined"


def test_run_a_file_as_windows_saves_it(tmp_path):
    (tmp_path / "ü.mlir").write_bytes(PROGRAM.replace("\n", "\r\n").encode("utf-8-sig"))
    assert run(*ENZYMPY, f"--enzyme-wrap={WRAP}", tmp_path / "ü.mlir", "-run").split() == [
        "2",
        "1.200000e+01",
    ]


def test_a_name_of_the_c_library_is_not_exported(capsys):
    exported = re.findall(
        r"define double @(\w+)", translate("a.mlir", PROGRAM.replace("square", "sinc"), MlirSettings())
    )
    assert exported == ["sinc", "main"] and "@exp is not exported" in capsys.readouterr().err


def test_llvm_input_does_not_import_xdsl():
    command = [sys.executable, "-X", "importtime", *ENZYMPY[1:], "-enzyme", "-S"]
    done = subprocess.run(command, input="declare void @f()", capture_output=True, text=True, check=True)
    assert "enzympy.pipeline" in done.stderr and not re.search("xdsl|enzympy.mlir", done.stderr)


def test_a_refusal_has_the_position_and_leaves_the_output(tmp_path):
    text = "func.func private @unknown(f64) -> f64\n" + SQUARE.replace(
        "arith.mulf %x, %x : f64", "call @unknown(%x) : (f64) -> f64"
    )
    (tmp_path / "a.mlir").write_text(text)
    (tmp_path / "out.ll").write_text("old")
    command = [*ENZYMPY, "--enzyme-wrap", WRAP, "a.mlir", "-o", "out.ll"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr.startswith("a.mlir:3:8: error: @unknown has no body and no derivative rule")
    assert (done.returncode, (tmp_path / "out.ll").read_text()) == (1, "old")


def asking(mode, activity, returned, types="(f64, f64) -> f64", operands="%x, %x", function="square"):
    listed = (
        ", ".join(f"#enzyme.activity<enzyme_{how}>" for how in side.split()) for side in (activity, returned)
    )
    attributes = "{{activity = [{}], ret_activity = [{}]}}".format(*listed)
    return f"%r = ‸enzyme.{mode} @{function}({operands}) {attributes} : {types}"


# The body of a function, with ‸ where the error points to.
ERRORS = {
    asking("fwddiff", "dup dup", "dup"): "has 1 argument, but the list of activities has 2",
    asking("fwddiff", "dup", ""): "has 1 result, but the list of activities has 0",
    asking("fwddiff", "active", "dup"): "cannot be `enzyme_active` in forward mode",
    asking("autodiff", "dup", "active"): "cannot be `enzyme_dup` in reverse mode",
    asking("autodiff", "actve", "active"): "`enzyme_actve` is not an activity",
    asking("autodiff", "active", "active"): r"results .* \(f64\), but should have \(f64, f64\)",
    asking("fwddiff", "dup", "dupnoneed", "(f64) -> f64", "%x"): r"operands .* should have \(f64, f64\)",
    asking("fwddiff", "dup", "dupnoneed", function="sqare"): "there is no function @sqare",
    "%r = ‸enzyme.batch @square(%t) {batch_shape = array<i64: 3>} : (tensor<2xf64>) -> tensor<3xf64>": "3x",
    "%r = ‸enzyme.batch @square(%t) : (tensor<2xf64>) -> tensor<2xf64>": "lacks the attribute `batch_shape`",
    "%r = ‸stablehlo.add %t, %t : tensor<2xf64>": "`stablehlo.add` is not supported",
    "%r = arith.addf ‸%x, %x : f32": "%x has type f64, but is used as f32",
    "%r = arith.addf %x, ‸%y : f64": "%y is not defined",
    "%r = ‸arith.addf %r, %x : f64": "used before it is defined",
    "%r = ‸arith.addi %x, %x : f64": r"cannot have the type \(f64, f64\) -> \(f64\)",
    '%r = ‸"arith.addf"(%x) : (f64) -> f64': "cannot have the type",
    '%r = ‸"tensor.extract"(%t, %x) : (tensor<2xf64>, f64) -> f64': "has the type f64, but should have index",
    '‸"scf.for"() : () -> ()': "too few operands",
    '%r = ‸"arith.constant"() : () -> f64': "malformed",
    "%r = ‸arith.extf %x : f64 to f32": "must be wider",
    "%r = ‸tensor.cast %t : tensor<2xf64> to tensor<3xf64>": "sizes differ",
    "%r = ‸tensor.extract_slice %t[1] [2] [1] : tensor<2xf64> to tensor<2xf64>": "out of bounds",
    "%r = ‸arith.constant dense<1.0> : vector<2xf64>": "the type `vector<2xf64>` is not supported",
    "%r = ‸call @square(%t) : (tensor<2xf64>) -> f64": "operands for @square",
    "‸return %x : f64": r"have the types \(f64\), but should have \(\)",
    'cf.assert %x, ‸"a string that never ends, which once took for ever to read': "does not end",
    "scf.execute_region {" * 99 + "‸scf.execute_region {": "nest deeper than the limit",
}


@pytest.mark.parametrize(("body", "message"), ERRORS.items(), ids=range(len(ERRORS)))
def test_errors(body, message):
    text = f"{SQUARE}func.func @f(%x: f64, %t: tensor<2xf64>) {{\n{body.replace('‸', '')}\nreturn\n}}\n"
    with pytest.raises(EnzympyError, match=message) as raised:
        translate("a.mlir", text, MlirSettings())
    assert raised.value.frames[0][1:] == ("a.mlir", 6, body.index("‸") + 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (MlirSettings(["infn=square argtys=enzyme_dup"]), "no setting"),
        (MlirSettings(["infn=cube"]), "there is no function @cube"),
        (MlirSettings(["infn=square mode=Backward"]), "unknown mode"),
        (MlirSettings([WRAP.replace("slope", "main")]), "@main is already defined"),
        (MlirSettings([WRAP.replace("noneed", "")]), r"results of @slope .* should have \(f64, f64\)"),
        (MlirSettings(processor="pentium9"), "unknown processor"),
    ],
)
def test_wrong_settings(settings, message):
    with pytest.raises(EnzympyError, match=message):
        translate("a.mlir", PROGRAM, settings)
