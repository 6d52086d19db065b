"""Emits instructions at a cursor. Python numbers become constants of the type that fits."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from enzympy.ir import types
from enzympy.ir.constants import compound, float_of, integer_of, number, poison, zero
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, I8, I32, I64, PTR, VOID, NumberType, Path, Type, VectorType
from enzympy.ir.values import Block, Constant, Function, Instruction, Parameter, Value

Operand = Value | float

PURE = "nounwind willreturn memory(none)"


def _value(operand: Operand, type_: Type) -> Value:
    return operand if isinstance(operand, Value) else number(type_, operand)


def _folded(opcode: str, left: Value, right: Value) -> Value | None:
    """Just the simplifications that keep our own output short."""
    if integer_of(right) == {"add": 0, "sub": 0, "mul": 1}.get(opcode, -1) != -1:
        return left
    if opcode == "mul" and integer_of(left) == 1:
        return right
    if opcode == "fdiv" and float_of(left) == 1 and 1e-4 < abs(divisor := float_of(right) or 0) < 1e4:
        return number(left.type, 1 / divisor)
    return None


class Builder:
    def __init__(self, module: Module, block: Block, before: Instruction | None = None) -> None:
        self.module, self.block, self.before = module, block, before

    def at_end(self, block: Block) -> "Builder":
        self.block, self.before = block, None
        return self

    def at(self, instruction: Instruction) -> "Builder":
        self.block, self.before = instruction.block, instruction
        return self

    def after(self, instruction: Instruction) -> "Builder":
        """Move to the first place where the result of `instruction` can be used."""
        self.block = instruction.blocks[0] if instruction.opcode == "invoke" else instruction.block
        self.before = self.block.body_start if instruction.opcode in ("invoke", "phi") else instruction.next
        return self

    def insert(self, instruction: Instruction) -> Instruction:
        return self.block.insert(instruction, self.before)

    def emit(self, opcode: str, type_: Type, *operands: Value, flags: str = "") -> Instruction:
        return self.insert(Instruction(opcode, type_, operands, flags=flags))

    # Arithmetic

    def binary(self, opcode: str, left: Operand, right: Operand, flags: str = "") -> Value:
        type_ = next(operand.type for operand in (left, right) if isinstance(operand, Value))
        operands = _value(left, type_), _value(right, type_)
        return _folded(opcode, *operands) or self.emit(opcode, type_, *operands, flags=flags)

    def add(self, left: Value, right: Operand) -> Value:
        return self.binary("fadd" if left.type.is_float else "add", left, right)

    def sub(self, left: Value, right: Operand) -> Value:
        return self.binary("fsub" if left.type.is_float else "sub", left, right)

    def mul(self, left: Value, right: Operand) -> Value:
        return self.binary("fmul" if left.type.is_float else "mul", left, right)

    def compare(self, predicate: str, left: Value, right: Operand) -> Value:
        opcode = "fcmp" if left.type.is_float else "icmp"
        return self.emit(opcode, left.type.like(I1), left, _value(right, left.type), flags=predicate)

    def select(self, condition: Value, yes: Operand, no: Operand) -> Value:
        type_ = next((operand.type for operand in (yes, no) if isinstance(operand, Value)), I64)
        return self.emit("select", type_, condition, _value(yes, type_), _value(no, type_))

    def cast(self, opcode: str, value: Value, type_: Type) -> Value:
        return value if value.type is type_ else self.emit(opcode, type_, value)

    def resize(self, value: Value, type_: Type, signed: bool = False) -> Value:
        """Convert between integer widths, or between float types."""
        assert isinstance(value.type.scalar, NumberType) and isinstance(type_.scalar, NumberType)
        wider = type_.scalar.bits > value.type.scalar.bits
        if type_.is_float:
            return self.cast("fpext" if wider else "fptrunc", value, type_)
        return self.cast(("sext" if signed else "zext") if wider else "trunc", value, type_)

    def reinterpret(self, value: Value, type_: Type) -> Value:
        """The same bits as another type of the same size."""
        if value.type is type_:
            return value
        if value.type.is_pointer:
            value = self.emit("ptrtoint", value.type.like(I64), value)
        if type_.is_pointer:
            return self.emit("inttoptr", type_, self.cast("bitcast", value, type_.like(I64)))
        return self.cast("bitcast", value, type_)

    def bits(self, value: Value) -> Value:
        return self.reinterpret(value, types.integer(8 * value.type.size))

    # Aggregates and vectors

    def extract(self, whole: Value, *path: int) -> Value:
        for index in path:
            type_ = whole.type.member(index)[1]
            if isinstance(whole, Instruction) and whole.opcode == "insertvalue" and len(whole.indices) == 1:
                inserted = whole.indices[0] == index
                whole = whole.operands[1] if inserted else self.extract(whole.operands[0], index)
            elif isinstance(whole, Constant) and whole.text == "zeroinitializer":
                whole = zero(type_)
            elif isinstance(whole.type, VectorType):
                whole = self.emit("extractelement", type_, whole, number(I32, index))
            else:
                whole = self.emit("extractvalue", type_, whole)
                whole.indices = (index,)
        return whole

    def replace(self, whole: Value, path: Path, part: Value) -> Value:
        """`whole` with the member at `path` replaced."""
        if not path:
            return part
        if len(path) > 1:
            part = self.replace(self.extract(whole, path[0]), path[1:], part)
        if isinstance(whole.type, VectorType):
            return self.emit("insertelement", whole.type, whole, part, number(I32, path[0]))
        result = self.emit("insertvalue", whole.type, whole, part)
        result.indices = path[:1]
        return result

    def pack(self, type_: Type, parts: Sequence[Value]) -> Value:
        whole: Value = poison(type_)
        for index, part in enumerate(parts):
            whole = self.replace(whole, (index,), part)
        return whole

    def shuffle(self, first: Value, second: Value, lanes: Sequence[int]) -> Value:
        type_ = types.vector(len(lanes), I32)
        mask = compound(type_, [number(I32, lane) for lane in lanes]) if any(lanes) else zero(type_)
        return self.emit("shufflevector", mask.type.like(first.type.scalar), first, second, mask)

    def splat(self, value: Value, like: Type) -> Value:
        """`value` in every lane, if `like` is a vector and `value` is not."""
        if not isinstance(like, VectorType) or isinstance(value.type, VectorType):
            return value
        if isinstance(value, Constant):
            return compound(like.like(value.type), [value] * like.count)
        first = self.pack(like.like(value.type), [value])
        return self.shuffle(first, poison(first.type), [0] * like.count)

    def sum_of_lanes(self, floats: Value) -> Value:
        """In any order."""
        name, scalar = f"llvm.vector.reduce.fadd.{types.mangled(floats.type)}", floats.type.scalar
        total = self.call(name, scalar, number(scalar, -0.0), floats)
        total.flags = "reassoc nsz"
        return total

    def anywhere(self, condition: Value) -> Value:
        """Whether a condition holds in some lane."""
        if not isinstance(condition.type, VectorType):
            return condition
        return self.compare("ne", self.cast("bitcast", condition, types.integer(condition.type.count)), 0)

    # Memory

    def local(self, type_: Type, name: str = "", initial: Operand | None = None) -> Instruction:
        """A stack slot in the entry block, given its first value there."""
        entry = self.block.function.blocks[0]
        slot = Instruction("alloca", PTR, suffix=f", align {type_.align}")
        slot.element, slot.name = type_, name
        entry.insert(slot, entry.first)
        if initial is not None:
            Builder(self.module, entry, slot.next).store(_value(initial, type_), slot)
        return slot

    def load(self, type_: Type, address: Value, align: int = 0) -> Instruction:
        return self.insert(Instruction("load", type_, [address], suffix=f", align {align or _align(type_)}"))

    def store(self, value: Value, address: Value, align: int = 0) -> Instruction:
        suffix = f", align {align or _align(value.type)}"
        return self.insert(Instruction("store", VOID, [value, address], suffix=suffix))

    def index(self, address: Value, index: Operand, element: Type = I8, flags: str = "") -> Value:
        """The address `index` elements further on; bytes by default."""
        if integer_of(_value(index, I64)) == 0:
            return address
        result = self.emit("getelementptr", address.type, address, _value(index, I64), flags=flags)
        result.element = element
        return result

    def distance(self, address: Value, base: Value) -> Value:
        return self.sub(self.bits(address), self.bits(base))

    def copy(self, target: Value, source: Value, size: Operand, intrinsic: str = "memcpy") -> Instruction:
        return self.call(f"llvm.{intrinsic}.p0.p0.i64", VOID, target, source, _value(size, I64), zero(I1))

    def clear(self, target: Value, size: Operand) -> Instruction:
        return self.call("llvm.memset.p0.i64", VOID, target, zero(I8), _value(size, I64), zero(I1))

    # Calls

    def call(self, callee: str | Value, result: Type, *arguments: Operand, suffix: str = "") -> Instruction:
        """Call a function, declaring it if the module lacks it. Numbers are passed as i64."""
        values = [_value(argument, I64) for argument in arguments]
        if isinstance(callee, str):
            if callee not in self.module.symbols:
                self.module.define(Function(callee, result, [Parameter(value.type) for value in values]))
            callee = symbol(callee, PTR)
        return self.insert(Instruction("call", result, [*values, callee], suffix=suffix and " " + suffix))

    def intrinsic(self, name: str, first: Value, *others: Operand) -> Value:
        """Call an intrinsic whose operands and result have one type."""
        arguments = (_value(other, first.type) for other in others)
        return self.call(f"llvm.{name}.{types.mangled(first.type)}", first.type, first, *arguments)

    # Control flow

    def phi(self, block: Block, type_: Type, edges: Sequence[tuple[Value, Block]] = ()) -> Instruction:
        phi = block.insert(Instruction("phi", type_), block.first)
        phi.set_incoming(edges)
        return phi

    def jump(self, target: Block) -> None:
        self.insert(Instruction("br", blocks=[target]))

    def branch(self, condition: Value, yes: Block, no: Block, likely: bool | None = None) -> None:
        branch = self.insert(Instruction("br", VOID, [condition], [yes, no]))
        if likely is not None:
            weights = "i32 2000, i32 1" if likely else "i32 1, i32 2000"
            branch.metadata["prof"] = self.module.node(f'!{{!"branch_weights", {weights}}}')

    def switch(self, selector: Value, targets: Sequence[Block]) -> None:
        """Go to `targets[selector]`."""
        cases = [number(selector.type, case) for case in range(1, len(targets))]
        self.insert(Instruction("switch", VOID, [selector, *cases], targets))

    def ret(self, value: Operand | None = None) -> None:
        self.emit("ret", VOID, *([] if value is None else [_value(value, self.block.function.result)]))

    def new_block(self, name: str = "") -> Block:
        return self.block.function.add_block(name)

    def _leave_for(self, target: Block) -> None:
        if not (self.block.last and self.block.last.opcode in ("ret", "unreachable", "br")):
            self.jump(target)

    @contextmanager
    def when(self, condition: Value, unlikely: bool = False) -> Iterator[None]:
        """`if (condition) { ... }`, at the end of a block."""
        then, done = self.new_block("then"), self.new_block("done")
        self.branch(condition, then, done, likely=False if unlikely else None)
        self.at_end(then)
        yield
        self._leave_for(done)
        self.at_end(done)

    @contextmanager
    def forever(self) -> Iterator[Block]:
        """An endless loop. Yields the block after it, for `leave_if`."""
        head, done = self.new_block("loop"), self.new_block("done")
        self.jump(head)
        self.at_end(head)
        yield done
        self._leave_for(head)
        self.at_end(done)

    def leave_if(self, condition: Value, done: Block) -> None:
        stay = self.new_block()
        self.branch(condition, done, stay)
        self.at_end(stay)

    @contextmanager
    def repeat(self, count: Operand) -> Iterator[Value]:
        """`for (i = 0; i < count; i++) { ... }`."""
        counter = self.local(I64)
        self.store(zero(I64), counter)
        with self.forever() as done:
            index = self.load(I64, counter)
            self.leave_if(self.compare("uge", index, count), done)
            self.store(self.binary("add", index, 1, "nuw nsw"), counter)
            yield index


def _align(type_: Type) -> int:
    """What any memory that we address guarantees."""
    return min(type_.scalar.align, 8)


def start_function(
    module: Module, name: str, result: Type, parameters: Sequence[Type], suffix: str = ""
) -> tuple[Builder, Function]:
    function = Function(name, result, map(Parameter, parameters), "internal")
    function.suffix = suffix
    return Builder(module, function.add_block("entry")), function
