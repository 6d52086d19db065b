"""`arith`, `math` and `index`, and the same operations in the `llvm` dialect."""

from collections.abc import Sequence
from functools import partial

from enzympy.diagnostics import EnzympyError
from enzympy.ir import types
from enzympy.ir.builder import PURE, Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.types import DOUBLE, FLOAT, I1, I32, I64, Type
from enzympy.ir.values import Value
from enzympy.mlir.arrays import Item
from enzympy.mlir.body import Step
from enzympy.mlir.constants import aggregate_constant, tensor_constant
from enzympy.mlir.kinds import Scalar, Tensor
from enzympy.mlir.operations.table import Site, operation, pointwise
from enzympy.mlir.syntax.parser import Op
from enzympy.mlir.syntax.structured import select
from enzympy.runtime.helpers import helper

SAME, CAST, INDEX_ONLY = "%* : T0R", "% : T0 to R", "%* =index"
CALL = "( %* ) : F"

_FAST_MATH = ("fast", "reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")
_INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_FLOAT_PREDICATES = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
)


def choice(found: object, names: Sequence[str]) -> str:
    """The generic syntax gives the number of a keyword."""
    name = names[found] if isinstance(found, int) and 0 <= found < len(names) else str(found).lstrip("_")
    if name not in names:
        raise EnzympyError(f"expected one of {', '.join(names)}, not `{found}`")
    return name


def _flags(op: Op) -> str:
    words = str(op.facts.get("fastmath", op.facts.get("fastmathFlags"))).replace(",", " ").split()
    return " ".join(word for word in words if word in _FAST_MATH)


@operation("arith.constant", "value:typed")
@operation("llvm.mlir.constant", "( value:any ) : R")
@operation("index.constant", "value:int =index")
@operation("index.bool.constant", "value:any =i1")
@operation("complex.constant", "value:any : R")
def constant(s: Step) -> Item:
    kind, value = s.results[0], s.op.facts["value"]
    if isinstance(kind, Tensor):
        return tensor_constant(s, kind, value)
    scalar = s.result(Scalar)
    return aggregate_constant(scalar.type, value) if scalar.type.is_aggregate else scalar.constant(value)


# Instructions


def _binary(opcode: str, e: Site, x: Value, y: Value) -> Value:
    return e.b.binary(opcode, x, y, _flags(e.op) if x.type.is_float else "")


def _intrinsic(name: str, e: Site, *operands: Value) -> Value:
    return e.b.intrinsic(name, *operands)


for _name, _opcode in {
    "addf": "fadd",
    "subf": "fsub",
    "mulf": "fmul",
    "divf": "fdiv",
    "remf": "frem",
}.items():
    pointwise(f"arith.{_name} llvm.{_opcode}", SAME, "ff>f", partial(_binary, _opcode))
pointwise("arith.negf llvm.fneg", SAME, "f>f", lambda e, x: e.b.emit("fneg", x.type, x, flags=_flags(e.op)))

# The names in `arith`, in `index` and in LLVM.
_INTEGER_INSTRUCTIONS = """
    addi add add, subi sub sub, muli mul mul, divsi divs sdiv, divui divu udiv, remsi rems srem,
    remui remu urem, andi and and, ori or or, xori xor xor, shli shl shl, shrsi shrs ashr,
    shrui shru lshr
"""
for _name, _short, _opcode in map(str.split, _INTEGER_INSTRUCTIONS.split(",")):
    pointwise(f"arith.{_name} llvm.{_opcode}", SAME, "ii>i", partial(_binary, _opcode))
    pointwise(f"index.{_short}", INDEX_ONLY, "ii>i", partial(_binary, _opcode))

for _name in ("maximum", "minimum", "maxnum", "minnum"):
    pointwise(f"arith.{_name}f", SAME, "ff>f", partial(_intrinsic, _name))
    pointwise(f"llvm.intr.{_name}", CALL, "ff>f", partial(_intrinsic, _name))
pointwise("arith.maxf", SAME, "ff>f", partial(_intrinsic, "maximum"))
pointwise("arith.minf", SAME, "ff>f", partial(_intrinsic, "minimum"))
for _name, _opcode in {"maxs": "smax", "mins": "smin", "maxu": "umax", "minu": "umin"}.items():
    pointwise(f"arith.{_name}i", SAME, "ii>i", partial(_intrinsic, _opcode))
    pointwise(f"index.{_name}", INDEX_ONLY, "ii>i", partial(_intrinsic, _opcode))
    pointwise(f"llvm.intr.{_opcode}", CALL, "ii>i", partial(_intrinsic, _opcode))


def rounded_quotient(b: Builder, x: Value, y: Value, upwards: bool) -> Value:
    """Of signed integers."""
    quotient, remainder = b.binary("sdiv", x, y), b.binary("srem", x, y)
    has_sign = b.compare("sge" if upwards else "slt", b.binary("xor", remainder, y), 0)
    moves = b.resize(b.binary("and", b.compare("ne", remainder, 0), has_sign), x.type)
    return b.binary("add" if upwards else "sub", quotient, moves)


def _unsigned_ceiling(e: Site, x: Value, y: Value) -> Value:
    return e.b.add(
        e.b.binary("udiv", x, y), e.b.resize(e.b.compare("ne", e.b.binary("urem", x, y), 0), x.type)
    )


def _high_product(signed: bool, e: Site, x: Value, y: Value) -> Value:
    assert isinstance(x.type, types.IntType)
    b, wide = e.b, types.integer(2 * x.type.bits)
    product = b.mul(b.resize(x, wide, signed), b.resize(y, wide, signed))
    return b.resize(b.binary("lshr", product, x.type.bits), x.type)


for _suffix, _dialect, _syntax in (("i", "arith", SAME), ("", "index", INDEX_ONLY)):
    pointwise(
        f"{_dialect}.floordivs{_suffix}", _syntax, "ii>i", lambda e, x, y: rounded_quotient(e.b, x, y, False)
    )
    pointwise(
        f"{_dialect}.ceildivs{_suffix}", _syntax, "ii>i", lambda e, x, y: rounded_quotient(e.b, x, y, True)
    )
    pointwise(f"{_dialect}.ceildivu{_suffix}", _syntax, "ii>i", _unsigned_ceiling)
for _name, _signed in (("mulsi", True), ("mului", False)):
    pointwise(
        f"arith.{_name}_extended",
        f"{SAME} =same",
        "ii>ii",
        partial(_binary, "mul"),
        partial(_high_product, _signed),
    )
pointwise(
    "arith.addui_extended",
    f"{SAME} , R",
    "ii>ib",
    partial(_binary, "add"),
    lambda e, x, y: e.b.compare("ult", e.b.add(x, y), x),
)

# Comparisons and casts


def _compare(e: Site, x: Value, y: Value) -> Value:
    predicate = e.op.facts.get("predicate", e.op.facts.get("pred"))
    return e.b.compare(choice(predicate, _FLOAT_PREDICATES if x.type.is_float else _INTEGER_PREDICATES), x, y)


def _convert(opcode: str, e: Site, x: Value) -> Value:
    return e.b.cast(opcode, x, e.result.type)


def _resize(grows: bool, signed: bool, e: Site, x: Value) -> Value:
    assert isinstance(x.type, types.NumberType) and isinstance(e.result.type, types.NumberType)
    before, after = x.type.bits, e.result.type.bits
    if before == after or (before < after) != grows:
        raise EnzympyError(
            f"the result of `{e.op.name}` must be {'wider' if grows else 'narrower'} than its operand"
        )
    if e.op.facts.get("roundingmode"):
        raise EnzympyError("only rounding to the nearest number is supported")
    return e.b.resize(x, e.result.type, signed)


def _same_bits(e: Site, x: Value) -> Value:
    if x.type.size != e.result.type.size:
        raise EnzympyError(f"the operand and the result of `{e.op.name}` differ in size")
    if not x.type.is_aggregate and not e.result.type.is_aggregate:
        return e.b.reinterpret(x, e.result.type)
    e.b.store(x, slot := e.b.local(x.type), 1)
    return e.b.load(e.result.type, slot, 1)


pointwise("arith.cmpf", "predicate:word , %* : T0 =i1", "ff>b", _compare)
pointwise("arith.cmpi", "predicate:word , %* : T0 =i1", "ii>b", _compare)
pointwise("llvm.fcmp", "predicate:word %* : T0 =i1", "ff>b", _compare)
pointwise("llvm.icmp", "predicate:word %* : T0 =i1", "xx>b", _compare)
pointwise("index.cmp", "predicate:word ( %* ) =i1", "ii>b", _compare)
pointwise("arith.extf llvm.fpext", CAST, "f>g", partial(_resize, True, False))
pointwise("arith.truncf llvm.fptrunc", CAST, "f>g", partial(_resize, False, False))
pointwise("arith.extsi llvm.sext", CAST, "i>j", partial(_resize, True, True))
pointwise("arith.extui llvm.zext", CAST, "i>j", partial(_resize, True, False))
pointwise("arith.trunci llvm.trunc", CAST, "i>j", partial(_resize, False, False))
pointwise("arith.index_cast index.casts", CAST, "i>j", lambda e, x: e.b.resize(x, e.result.type, True))
pointwise("arith.index_castui index.castu", CAST, "i>j", lambda e, x: e.b.resize(x, e.result.type))
pointwise("arith.bitcast llvm.bitcast complex.bitcast tensor.bitcast", CAST, "x>y", _same_bits)
for _opcode, _signature in {"sitofp": "i>f", "uitofp": "i>f", "fptosi": "f>i", "fptoui": "f>i"}.items():
    pointwise(f"arith.{_opcode} llvm.{_opcode}", CAST, _signature, partial(_convert, _opcode))
pointwise("llvm.ptrtoint", CAST, "x>i", partial(_convert, "ptrtoint"))
pointwise("llvm.inttoptr", CAST, "i>x", partial(_convert, "inttoptr"))
pointwise("llvm.freeze", SAME, "x>x", lambda e, x: e.b.emit("freeze", x.type, x))
pointwise("arith.select llvm.select", select, "bxx>x", lambda e, *operands: e.b.select(*operands))

# Functions of floats

_INTRINSICS = (
    "sqrt sin cos exp exp2 log log2 log10 pow fabs copysign fma fmuladd floor ceil trunc rint round roundeven"
)


def real(b: Builder, name: str, *operands: Value) -> Value:
    """A function of libm. Like MLIR, we compute it in f32 for narrower floats."""
    type_ = operands[0].type
    wide = DOUBLE if type_ is DOUBLE else FLOAT
    arguments = [b.resize(operand, wide) for operand in operands]
    if name in _INTRINSICS.split():
        return b.resize(b.intrinsic(name, *arguments), type_)
    return b.resize(b.call(name + "f" * (wide is FLOAT), wide, *arguments, suffix=PURE), type_)


def _real(name: str, e: Site, *operands: Value) -> Value:
    return real(e.b, name, *operands)


_FUNCTIONS = {
    1: "sqrt cbrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp exp2 exp10 "
    "expm1 log log2 log10 log1p erf erfc fabs floor ceil trunc rint nearbyint round roundeven",
    2: "pow atan2 copysign",
    3: "fma fmuladd",
}
for _count, _names in _FUNCTIONS.items():
    for _name in _names.split():
        _in_math = {"pow": "powf", "fabs": "absf"}.get(_name, _name)
        pointwise(f"math.{_in_math}", SAME, "f" * _count + ">f", partial(_real, _name))
        pointwise(f"llvm.intr.{_name}", CALL, "f" * _count + ">f", partial(_real, _name))


def _whole_power(e: Site, x: Value, n: Value) -> Value:
    b, wide = e.b, DOUBLE if x.type is DOUBLE else FLOAT
    assert isinstance(n.type, types.IntType)
    if n.type.bits > 32:
        return b.resize(real(b, "pow", b.resize(x, DOUBLE), b.cast("sitofp", n, DOUBLE)), x.type)
    power = b.call(f"llvm.powi.{wide.suffix}.i32", wide, b.resize(x, wide), b.resize(n, I32, True))
    return b.resize(power, x.type)


def _is_class(mask: int, e: Site, x: Value) -> Value:
    return e.b.call(f"llvm.is.fpclass.{types.mangled(x.type)}", I1, x, number(I32, mask))


pointwise("math.rsqrt", SAME, "f>f", lambda e, x: e.b.binary("fdiv", 1, real(e.b, "sqrt", x)))
pointwise("math.sincos", f"{SAME} =same", "f>ff", partial(_real, "sin"), partial(_real, "cos"))
pointwise("math.fpowi", "% , % : T0R , T1", "fi>f", _whole_power)
pointwise("llvm.intr.powi", CALL, "fi>f", _whole_power)
pointwise(
    "math.clampf",
    "% to [ %* ] : T01R",
    "fff>f",
    lambda e, x, low, high: e.b.intrinsic("maximum", e.b.intrinsic("minimum", x, high), low),
)
for _name, _mask in {"isnan": 0x3, "isinf": 0x204, "isfinite": 0x1F8, "isnormal": 0x108}.items():
    pointwise(f"math.{_name}", "% : T0 =i1", "f>b", partial(_is_class, _mask))

# Functions of integers


def _defined_everywhere(name: str, e: Site, x: Value) -> Value:
    return e.b.call(f"llvm.{name}.{x.type}", x.type, x, zero(I1))


def _integer_power(e: Site, base: Value, exponent: Value) -> Value:
    """A negative power is 0, unless the base is 1 or -1."""
    type_: Type = base.type
    with helper(e.b.module, f"power.{type_}", type_, [type_, I64], PURE) as power:
        if b := power.builder:
            x, n = power.parameters
            with b.when(b.compare("eq", n, 0)):
                b.ret(1)
            root = b.call(power.name, type_, b.mul(x, x), b.binary("lshr", n, 1))
            b.ret(b.mul(root, b.select(b.resize(n, I1), x, 1)))
    b, count = e.b, e.b.resize(exponent, I64, True)
    vanishes = b.binary("and", b.compare("slt", count, 0), b.compare("ugt", b.add(base, 1), 2))
    return b.select(vanishes, 0, b.call(power.name, type_, base, count))


for _name, _opcode in {"absi": "abs", "ctlz": "ctlz", "cttz": "cttz"}.items():
    pointwise(f"math.{_name}", SAME, "i>i", partial(_defined_everywhere, _opcode))
    pointwise(f"llvm.intr.{_opcode}", CALL, "i>i", partial(_defined_everywhere, _opcode))
pointwise("math.ctpop", SAME, "i>i", partial(_intrinsic, "ctpop"))
pointwise("llvm.intr.ctpop", CALL, "i>i", partial(_intrinsic, "ctpop"))
pointwise("math.ipowi", SAME, "ii>i", _integer_power)
