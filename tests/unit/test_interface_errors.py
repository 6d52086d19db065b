"""Each misuse of an entry point, a marker or a registration is refused, with its reason."""

import pytest

from enzympy.diagnostics import EnzympyError
from enzympy.llvm.optimize import parse
from enzympy.options import Options
from enzympy.passes.calls.lowering import lower

FUNCTIONS = """
declare double @__enzyme_autodiff(...)
declare double @__enzyme_fwddiff(...)
declare double @__enzyme_augmentfwd(...)
declare double @__enzyme_reverse(...)
declare double @__enzyme_fwdsplit(...)
declare double @__enzyme_call_inactive(...)
declare double @opaque(double, ptr)
declare { double, double } @pair(double, double, ptr, ptr)
declare double @augmented(double, ptr, ptr)
declare void @wrong(i64)
@name = constant [5 x i8] c"sine\\00"
@list = constant [2 x i8] c"0\\00"
define double @f(double %x, i64 %n) {
  ret double %x
}
define void @write(ptr %p) {
  store double 1.0, ptr %p
  ret void
}
define double @g(double %x, ptr %p) {
  %y = call double @opaque(double %x, ptr %p)
  ret double %y
}
"""
F = "ptr @f, double 1.0, i64 1"


def mark(name):
    return f'metadata !"enzyme_{name}"'


def call(key, operands, result="double"):
    return f"call {result} (...) @__enzyme_{key}({operands})\n"


def refusal(calls, declarations=""):
    text = f"{FUNCTIONS}{declarations}\ndefine void @main(ptr %p, ptr %q, i64 %n) {{\n{calls} ret void\n}}"
    with pytest.raises(EnzympyError) as caught:
        lower(str(parse(text)), Options(optimize_derivatives=False))
    assert caught.value.hint
    return caught.value


CALLS = {
    "is not known at compile time": call("autodiff", "ptr %p, double 1.0"),
    "unknown marker `enzyme_dupe`": call("autodiff", f"ptr @f, {mark('dupe')}"),
    "expected argument 2 of @f": call("autodiff", "ptr @f, double 1.0"),
    "expected the shadow of argument 1": call("autodiff", "ptr @write, ptr %p"),
    "1 operand is left over": call("autodiff", f"{F}, double 1.0"),
    "has type i32, but should have type i64": call("autodiff", "ptr @f, double 1.0, i32 1"),
    "no meaning for a pointer": call("autodiff", f"ptr @write, {mark('out')}, ptr %p"),
    "no meaning for forward mode": call("fwddiff", f"ptr @f, {mark('out')}, double 1.0, i64 1"),
    "is given twice": call("autodiff", f"{F}, {mark('width')}, i64 2, {mark('width')}, i64 2"),
    "is not a constant": call("autodiff", f"{F}, {mark('width')}, i64 %n"),
    "is the last operand": call("autodiff", f"{F}, {mark('width')}"),
    "gives 4 bytes": call("autodiff", f"ptr @f, {mark('byref')}, i64 4, ptr %p, i64 1"),
    "no result to return": call("fwddiff", f"ptr @write, {mark('primal_return')}, ptr %p, ptr %q"),
    "has no result to return": call("augmentfwd", f"{F}, {mark('primal_return')}"),
    "the derivative returns { double }": call("autodiff", F, "{ double, double, double }"),
    "the derivative returns { ptr, double }": call("augmentfwd", F),
    "expected the tape": call("reverse", f"{F}, double 1.0"),
    "the tape has type i32": call("reverse", f"{F}, double 1.0, i32 0"),
    "`enzyme_tape` is not a pointer": call("augmentfwd", f"{F}, {mark('tape')}, i64 1"),
    "calls @f with the wrong types": call("call_inactive", "ptr @f, double 1.0"),
    "makes the tape that this call needs": call("augmentfwd", f"{F}, {mark('noret')}", "ptr")
    + call("reverse", f"ptr @f, {mark('const')}, double 1.0, i64 1, double 1.0, ptr %p"),
    "go to both": call("augmentfwd", f"{F}, {mark('noret')}", "ptr")
    + call("reverse", f"{F}, double 1.0, ptr %p")
    + call("fwdsplit", "ptr @f, double 1.0, double 1.0, i64 1, ptr %p"),
}


@pytest.mark.parametrize("reason", CALLS)
def test_entry_call(reason):
    error = refusal(CALLS[reason])
    assert reason in error.reason
    assert error.frames[-1].function == "main"


def registered(key, *members):
    return f"@__enzyme_{key} = global [{len(members)} x ptr] [{', '.join(f'ptr {m}' for m in members)}]"


FORWARD = call("fwddiff", "ptr @g, double 1.0, double 1.0, ptr %p, ptr %q")
REVERSE = call("autodiff", "ptr @g, double 1.0, ptr %p, ptr %q")
REGISTRATIONS = {
    "expected `{ double, double } (double, double, ptr, ptr)`, but found `void (i64)`": (
        FORWARD,
        registered("register_derivative", "@opaque", "@wrong"),
    ),
    "expected `{ tape, double, double } (double, ptr, ptr)`": (
        REVERSE,
        registered("register_gradient", "@opaque", "@wrong", "@wrong"),
    ),
    "expected `{ double } (double, ptr, ptr, double)`": (
        REVERSE,
        registered("register_gradient", "@opaque", "@augmented", "@wrong"),
    ),
    "wrong signature for the tangent rule": (
        call("fwdsplit", "ptr @g, double 1.0, double 1.0, ptr %p, ptr %q, ptr %p"),
        registered("register_splitderivative", "@opaque", "@augmented", "@wrong"),
    ),
    "needs a shadow for each pointer": (
        call("fwddiff", f"ptr @g, double 1.0, double 1.0, {mark('const')}, ptr %p"),
        registered("register_derivative", "@opaque", "@pair"),
    ),
    "@opaque has no body": (REVERSE, registered("register_derivative", "@opaque", "@pair")),
    "is not a valid registration": (FORWARD, registered("register_gradient", "@opaque", "@pair")),
    "is said to be like `sine`": (FORWARD, registered("function_like", "@opaque", "@name")),
    "does not say which pointer": (
        FORWARD,
        registered("allocation_like", "@opaque", "null", "@list", "@write"),
    ),
}


@pytest.mark.parametrize("reason", REGISTRATIONS)
def test_registration(reason):
    assert reason in refusal(*REGISTRATIONS[reason]).reason
