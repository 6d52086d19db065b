"""Where a routine emits one part of its derivative: a function of its own, with any control flow.

The code uses the values around the call as they are. `finish` makes parameters of them.
"""

from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple, Protocol

from enzympy.ir import types
from enzympy.ir.builder import Builder, start_function
from enzympy.ir.constants import number, zero
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, I64, PTR, VOID, Type
from enzympy.ir.values import Constant, Instruction, Parameter, Value
from enzympy.routines import spans
from enzympy.routines.spans import Span
from enzympy.runtime import tape
from enzympy.runtime.helpers import fail_if, is_null, is_set

RESULT = "result"


class Shadow(NamedTuple):
    """How to find the derivatives of an array in one direction."""

    pointer: Value
    twin: Value
    exists: Value | None
    """Whether the twin leads to a shadow. None if only comparing the two can tell."""
    has_ghost: bool
    """Whether derivatives are kept in a ghost if it does not."""

    def is_there(self, b: Builder) -> Value:
        return self.exists or b.compare("ne", self.pointer, self.twin)


class Surroundings(Protocol):
    """What the analyses and the sweep know about a call."""

    call: Instruction
    """A copy, which is in no block."""
    tape: Value
    width: int
    is_forward: bool
    differentiable: bool
    position: str

    def is_active(self, item: str | Value) -> bool:
        """Of an array by its name, or of a scalar."""

    def is_written(self, array: str) -> bool: ...

    def shadow(self, array: str, direction: int) -> Shadow: ...

    def is_overwritten(self, array: str) -> bool:
        """Whether an array may change between the call and its reverse. If not, it is kept alive."""

    def derivative(self, value: Value) -> Value:
        """The tangent of a scalar, or the adjoint of the result, in all directions."""

    def local(self, type_: Type) -> Value:
        """A variable of the calling function, which starts as zero."""

    def postpone(self, array: str, type_: Type, finish: "Callable[[Site, Value], None]") -> Value | None:
        """If nothing needs an array's adjoints until a loop has been reversed, a variable to gather them in.

        `finish` emits the code for the end of that loop.
        """


class Site:
    def __init__(
        self, module: Module, name: str, attributes: str, around: Surroundings, kept: Mapping[Hashable, Value]
    ) -> None:
        self.b, self._function = start_function(module, module.fresh_name(name), VOID, [], attributes)
        self.around, self.kept, self.tape = around, kept, around.tape
        self.directions = range(around.width)
        self._outputs: dict[Hashable, Instruction] = {}
        self._temporaries: list[Value] = []
        self._write_backs: list[Callable[[], None]] = []

    def primal(self, replaced: Mapping[int, Value] | None = None) -> Value:
        """Make the call, or make it with some other arguments."""
        result = self.again(replaced or {})
        if result.type is not VOID:
            self.keep(RESULT, result)
        return result

    def again(self, replaced: Mapping[int, Value]) -> Value:
        call = self.around.call
        return self.b.insert(call.copy(replaced.get(n, each) for n, each in enumerate(call.operands)))

    def fail_if(self, condition: Value, reason: str) -> None:
        fail_if(self.b, condition, f"{self.around.position}: {reason}")

    # Values

    def keep(self, key: Hashable, value: Value) -> None:
        """Hand a value out. It is zero if this is not reached. The reverse finds it in `kept`."""
        self.b.store(value, self._output(key, value.type))

    def derivative(self, value: Value, direction: int) -> Value:
        whole = self.around.derivative(value)
        return whole if self.around.width == 1 else self.b.extract(whole, direction)

    def contribute(self, value: Value, direction: int, term: Value) -> None:
        """Give the result its tangent, or a scalar a term of its adjoint."""
        if (value, direction) in self._outputs:
            term = self.b.add(self.b.load(term.type, self._outputs[value, direction]), term)
        self.keep((value, direction), term)

    def _output(self, key: Hashable, type_: Type) -> Instruction:
        if key not in self._outputs:
            self._outputs[key] = self.b.local(type_, initial=zero(type_))
        return self._outputs[key]

    # Memory

    def temporary(self, size: Value) -> Value:
        """Memory that lasts until the end of this code, or until this line runs again."""
        self._temporaries.append(slot := self.b.local(PTR, initial=0))
        self._release(slot)
        self.b.store(memory := allocate(self.b, size), slot)
        return memory

    def _release(self, slot: Value) -> None:
        with self.b.when(is_set(self.b, memory := self.b.load(PTR, slot))):
            self.b.call("free", VOID, memory)

    def shadow(self, array: str, direction: int, span: Span, optional: bool = False) -> Span:
        """The derivatives of an array. Ask for them outside of all branches.

        Where there is no shadow, a packed stand-in serves until the end of this code. An `optional`
        array that has no ghost either gets a null pointer instead.
        """
        b, is_written = self.b, self.around.is_written(array)
        pointer, twin, exists, ghost = shadow = self.around.shadow(array, direction)
        if exists is number(I1, 1):
            return span._replace(pointer=twin)
        exists = shadow.is_there(b)
        if optional and not ghost:
            return span._replace(pointer=b.select(exists, twin, 0))
        lacks, slot = b.compare("eq", exists, 0), b.local(PTR, initial=0)
        keys = span._replace(pointer=spans.ghost_key(b, pointer, number(I64, direction)))
        gathers = is_written or self.around.is_forward
        with b.when(lacks):
            b.store(memory := self.temporary(span.size(b)), slot)
            if ghost and gathers:
                with spans.in_ghost(b, self.tape, keys, memory) as (there, here):
                    b.store(b.load(span.element, there), here)
            else:
                b.clear(memory, span.size(b))
        stand_in = b.load(PTR, slot)

        def write_back() -> None:
            with b.when(lacks), spans.in_ghost(b, self.tape, keys, stand_in) as (there, here):
                value = b.load(span.element, here)
                b.store(value if is_written else b.add(b.load(span.element, there), value), there)

        if ghost and (is_written or not self.around.is_forward):
            # Sums come last, since the span that is written may include theirs.
            self._write_backs.insert(0 if is_written else len(self._write_backs), write_back)
        return span._replace(
            pointer=b.select(exists, twin, stand_in), stride=b.select(exists, span.stride, span.length)
        )

    def preserve(self, array: str, span: Span, is_result: bool = False, is_large: bool = False) -> None:
        """See to it that the reverse finds what an array holds now."""
        b, around = self.b, self.around
        is_replaced = around.is_written(array) and not is_result
        if not is_replaced and not around.is_overwritten(array):
            return
        size, last = span.size(b), types.struct(PTR, span.length.type)
        if not is_large or around.is_written(array) or around.differentiable:
            spans.pack(b, span, copy := tape.allocate(b, self.tape, size))
            self.keep((array, is_result), copy)
            return
        # What the analysis could not rule out seldom happens, so the last copy may still serve.
        latest = around.local(last)
        latest_size = b.index(latest, PTR.size)
        with b.when(b.compare("eq", b.load(size.type, latest_size), size)):
            b.store(b.select(spans.matches(b, span, b.load(PTR, latest)), size, -1), latest_size)
        with b.when(b.compare("ne", b.load(size.type, latest_size), size)):
            spans.pack(b, span, copy := tape.allocate(b, self.tape, size))
            b.store(copy, latest)
            b.store(size, latest_size)
        self.keep((array, is_result), b.load(PTR, latest))

    def preserved(self, array: str, span: Span, is_result: bool = False) -> Span:
        copy = self.kept.get((array, is_result))
        return span.packed(copy) if copy else span

    # The function

    def finish(self, outer: Builder) -> dict[Hashable, Value]:
        """Call the code, and return what it hands out."""
        b, function = self.b, self._function
        for write_back in self._write_backs:
            write_back()
        for slot in self._temporaries:
            self._release(slot)
        values = [b.load(slot.element, slot) for slot in self._outputs.values()]
        function.result = types.struct(*(value.type for value in values)) if values else VOID
        b.ret(b.pack(function.result, values) if values else None)
        captured: dict[Value, Parameter] = {}
        for instruction in function.instructions():
            for operand in dict.fromkeys(filter(self._is_outside, instruction.operands)):
                instruction.replace_operand(operand, captured.setdefault(operand, Parameter(operand.type)))
        function.parameters = list(captured.values())
        b.module.define(function)
        call = outer.call(symbol(function.name, PTR), function.result, *captured)
        return {key: outer.extract(call, index) for index, key in enumerate(self._outputs)}

    def _is_outside(self, value: Value) -> bool:
        if isinstance(value, Instruction):
            return value.block.function is not self._function
        return not isinstance(value, Constant)


def allocate(b: Builder, size: Value) -> Value:
    memory = b.call("malloc", PTR, b.intrinsic("umax", size, 1))
    fail_if(b, is_null(b, memory), "out of memory for the derivative of a library call")
    return memory
