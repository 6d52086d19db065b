"""New intrinsics, and new signatures of old ones, in terms that older LLVM knows."""

import re
from collections.abc import Callable

from enzympy.spelling.calls import Call, Unspellable, Value

_LIBM_SUFFIX = {"float": "f", "double": "", "x86_fp80": "l", "fp128": "l", "ppc_fp128": "l"}
_MANGLED = {
    "half": "f16",
    "bfloat": "bf16",
    "float": "f32",
    "double": "f64",
    "x86_fp80": "f80",
    "fp128": "f128",
}


def nothing(call: Call) -> None:
    pass


def same_pointer(call: Call) -> None:
    call.emit(call.type, f"bitcast {call.operands[0]} to {call.type}")


def plain_debug_value(call: Call) -> None:
    call.call("void", "llvm.dbg.value", *call.operands[:3])


def add_lifetime_size(call: Call) -> None:
    call.call("void", call.name, Value("i64", "-1"), *call.operands)  # -1 is the whole object.


def add_alignment_operand(call: Call) -> None:
    address = 1 if call.type == "void" else 0
    stated = re.search(r"align (\d+)", call.operands[address].attributes)
    call.operands.insert(address + 1, Value("i32", stated[1] if stated else "1"))
    call.call(call.type, call.name, *call.operands)


def compare_both_ways(call: Call) -> None:
    left, right = call.operands
    sign = call.name.removeprefix("llvm.")[0]
    truth = re.sub(r"i\d+", "i1", call.type)
    tests = [call.emit(truth, f"icmp {sign}{order} {left}, {right.name}") for order in ("gt", "lt")]
    greater, less = (call.emit(call.type, f"zext {test} to {call.type}") for test in tests)
    call.emit(call.type, f"sub {greater}, {less.name}")


def sine_and_cosine(call: Call) -> None:
    (angle,) = call.operands
    pair = Value(call.type, "poison")
    for index, name in enumerate(["sin", "cos"]):
        part = call.call(angle.type, call.name.replace("sincos", name), angle)
        pair = call.emit(call.type, f"insertvalue {pair}, {part}, {index}")


def call_libm(call: Call) -> None:
    def scalar(type: str, operands: list[Value]) -> Value:
        if type in ("half", "bfloat"):
            wide = [call.emit("float", f"fpext {x} to float") if x.type == type else x for x in operands]
            return call.emit(type, f"fptrunc {scalar('float', wide)} to {type}")
        if any(operand.type not in (type, "i32") for operand in operands):
            raise Unspellable(call.name)
        return call.call(type, _libm_name(call, type), *operands, attributes=" nounwind memory(none)")

    _each_lane(call, scalar)


def one_lane_at_a_time(call: Call) -> None:
    """For a conversion that has long existed for scalars."""

    def scalar(type: str, operands: list[Value]) -> Value:
        mangled = _MANGLED.get(operands[0].type, "ppcf128")
        return call.call(type, f"llvm.{call.name.split('.')[1]}.{type}.{mangled}", *operands)

    _each_lane(call, scalar)


def return_out_parameter(call: Call) -> None:
    """`frexp` and `modf` return a pair, whose second half libm stores through a pointer."""
    first, second = call.type.strip("{ }").split(", ")
    if first not in _LIBM_SUFFIX or second not in (first, "i32"):
        raise Unspellable(call.name)
    function = _libm_name(call, first)
    call.functions[function] = f"declare {first} @{function}({first}, ptr)"
    call.functions[f"enzympy.{function}"] = f"""\
define internal {call.type} @enzympy.{function}({first} %x) nounwind {{
  %slot = alloca {second}
  %first = call {first} @{function}({first} %x, ptr %slot)
  %second = load {second}, ptr %slot
  %half = insertvalue {call.type} poison, {first} %first, 0
  %pair = insertvalue {call.type} %half, {second} %second, 1
  ret {call.type} %pair
}}"""
    call.call(call.type, f"enzympy.{function}", *call.operands)


def store_pattern(call: Call) -> None:
    start, pattern, length, volatile = call.operands
    name = f"enzympy.{call.name.removeprefix('llvm.experimental.')}.{volatile.name}"
    call.functions[name] = f"""\
define internal void @{name}({start.type} %start, {pattern.type} %pattern, {length.type} %length) nounwind {{
entry:
  br label %test
test:
  %i = phi {length.type} [ 0, %entry ], [ %next, %body ]
  %done = icmp eq {length.type} %i, %length
  br i1 %done, label %exit, label %body
body:
  %address = getelementptr {pattern.type}, {start.type} %start, {length.type} %i
  store{" volatile" * (volatile.name == "true")} {pattern.type} %pattern, {start.type} %address, align 1
  %next = add {length.type} %i, 1
  br label %test
exit:
  ret void
}}"""
    call.call("void", name, start, pattern, length)


def count_false_lanes(call: Call) -> None:
    """The least index of a set lane, or the number of lanes."""
    mask = call.operands[0]
    shape = re.fullmatch(r"<(vscale x )?(\d+) x i1>", mask.type)
    if not shape:
        raise Unspellable(call.name)
    scalable, lanes = shape[1] or "", shape[2]
    indices, suffix = f"<{scalable}{lanes} x i32>", f"{'nx' * bool(scalable)}v{lanes}i32"
    steps = call.call(indices, f"llvm.experimental.stepvector.{suffix}")
    chosen = call.emit(indices, f"select {mask}, {steps}, {indices} splat (i32 -1)")
    first = call.call("i32", f"llvm.vector.reduce.umin.{suffix}", chosen)
    scale = call.call("i32", "llvm.vscale.i32") if scalable else Value("i32", "1")
    count = call.call("i32", "llvm.umin.i32", first, call.emit("i32", f"mul {scale}, {lanes}"))
    if call.type != "i32":
        call.emit(call.type, f"{'zext' if int(call.type[1:]) > 32 else 'trunc'} {count} to {call.type}")


def select_last_active(call: Call) -> None:
    data, mask, result = call.operands
    for lane in range(_shape(call, data.type)[0]):
        result = call.emit(
            call.type, f"select {_lane(call, mask, lane)}, {_lane(call, data, lane)}, {result}"
        )


def signed_splice(call: Call) -> None:
    first, second, offset = call.operands
    if not offset.name.isdigit() or (".right" in call.name and offset.name == "0"):
        raise Unspellable(call.name)
    signed = Value(offset.type, "-" * (".right" in call.name) + offset.name)
    call.call(call.type, re.sub(r"\.(left|right)", "", call.name), first, second, signed)


def add_parts(call: Call) -> None:
    """A partial reduction adds each accumulator-sized part of a wide vector to the accumulator."""
    total, wide = call.operands
    *_, opcode, narrow_suffix, wide_suffix = call.name.split(".")
    step, lanes = (int(re.findall(r"\d+", each.type)[0]) for each in call.operands)
    for start in range(0, lanes, step):
        extract = f"llvm.vector.extract.{narrow_suffix}.{wide_suffix}"
        part = call.call(call.type, extract, wide, Value("i64", str(start)))
        total = call.emit(call.type, f"{opcode} {call.flags}{total}, {part.name}")


def _libm_name(call: Call, type: str) -> str:
    name = call.name.split(".")[1]
    if type == "fp128" and call.triple.startswith(("x86", "powerpc")):  # There it is not `long double`.
        return f"{name}f128"
    return "__" * (name == "exp10" and "apple" in call.triple) + name + _LIBM_SUFFIX[type]


def _shape(call: Call, type: str) -> tuple[int, str]:
    vector = re.fullmatch(r"<(\d+) x (.*)>", type)
    if not vector:  # Scalable.
        raise Unspellable(call.name)
    return int(vector[1]), vector[2]


def _lane(call: Call, vector: Value, index: int) -> Value:
    return call.emit(_shape(call, vector.type)[1], f"extractelement {vector}, i64 {index}")


def _each_lane(call: Call, scalar: Callable[[str, list[Value]], Value]) -> None:
    if not call.type.startswith("<"):
        scalar(call.type, call.operands)
        return
    lanes, element = _shape(call, call.type)
    result = Value(call.type, "poison")
    for index in range(lanes):
        part = scalar(element, [_lane(call, operand, index) for operand in call.operands])
        result = call.emit(call.type, f"insertelement {result}, {part}, i64 {index}")
