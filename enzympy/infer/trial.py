"""A trial run of a model, which compares each access to memory with the extent of its array.

Data made for Stan counts from 1, and C would read past the end without a word. A second run must
give the same density. The flat copy of the model also shows what the elements behind a pointer are.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from enzympy.ir.constants import number
from enzympy.ir.module import references
from enzympy.ir.types import I64, PTR, VOID, Type, VectorType
from enzympy.ir.values import Function, Instruction, Symbol, Value
from enzympy.passes import locations
from enzympy.passes.generative.density import constrain
from enzympy.passes.generative.flattening import DERIVES, Flat, role_of, roots
from enzympy.passes.generative.sites import Site, as_number, call_function
from enzympy.passes.generative.versions import Generative, Version, define
from enzympy.passes.preparation.prepare import ROOT
from enzympy.rules import library
from enzympy.rules.library import Role
from enzympy.rules.terms import Term
from enzympy.runtime.inference.code import Code, Flag, Int, Pointer, Real, Record, Variable, field, routine


class _Totals(Record):
    coordinate, density = field(Real), field(Real)
    is_random = field(Flag)
    recorded = field(Real)
    """Keeps the reads behind records alive."""


class Extent(NamedTuple):
    name: str
    element: Type
    length: int
    is_read_whole: bool
    """Nothing else tells whether the data is too long."""


class _Access(NamedTuple):
    instruction: Instruction
    place: int
    size: Value
    is_write: bool


class _Trial(Version):
    label, attribute = "trial", "alwaysinline"
    extra = (PTR,)

    def __init__(self, generative: Generative, draws: bool) -> None:
        super().__init__(generative)
        self.draws = draws

    def at_site(self, c: Code, site: Site, extra: Sequence[Value]) -> Value:
        totals, value = _Totals(c, extra[0]), site.value
        if not value and (self.draws or site.is_discrete):
            value, totals.is_random = site.draw(c), True
        if not value:  # Equal values could make a matrix singular.
            totals.coordinate = 3.9 * totals.coordinate * (1 - totals.coordinate)
            value = constrain(c, site, totals.coordinate)[0]
        totals.density += site.score(c, value)
        totals.recorded += 0.0 if site.density else as_number(c, value)
        return value


class Trial:
    def __init__(self, c: Code, generative: Generative, model: Function, draws: bool) -> None:
        """With `draws` the sites take their values from their samplers, which NUTS never calls."""
        copy = generative.version(_Trial, draws).copy(model.name)

        def run(c: Code, values: Sequence[Value]) -> None:
            call_function(c, copy, values)

        self._flat = flat = Flat(generative, define(c, "trial", VOID, [PTR], run).name)
        self._function = flat.root()
        self._accesses: dict[Value | str, list[_Access]] = defaultdict(list)
        """By the allocation, or by the name of the global."""
        self._hidden: set[Value | str] = {
            used
            for name, text in flat.module.symbols.items()
            for used in references(text)
            if name not in (ROOT, used)
        }
        """What has uses besides those."""
        for instruction in self._function.instructions():
            self._note(instruction)

    def _note(self, instruction: Instruction) -> None:
        if instruction.opcode in (*DERIVES, "icmp", "ptrtoint") or instruction.callee == "llvm.assume":
            return
        accesses = {each.place: each for each in _accesses_of(instruction)}
        for place, operand in enumerate(instruction.operands):
            found = roots(operand) if operand.type.is_pointer else []
            keys = [each.name if isinstance(each, Symbol) else each for each in found]
            if len(keys) == 1 and place in accesses:
                self._accesses[keys[0]].append(accesses[place])
            else:
                self._hidden.update(keys)

    def sees_all_of(self, name: str) -> bool:
        return name not in self._hidden

    def only_reads(self, name: str) -> bool:
        return self.sees_all_of(name) and {each.is_write for each in self._accesses[name]} == {False}

    def element_of(self, name: str) -> Type | None:
        """The one type that a global is read as. A copy, which may go through an integer, shows none."""
        types = {
            each.type.element if isinstance(each.type, VectorType) else each.type
            for each, *_ in self._accesses[name]
            if each.opcode == "load"
            and (each.type.is_float or any(use.opcode not in ("store", "bitcast") for use in each.users))
        }
        return types.pop() if len(types) == 1 else None

    def emit(self, outer: Code, data: Mapping[str, Extent]) -> None:
        """Run it. `data` goes by the names of the symbols."""
        function = self._function
        for step in (each for each in function.instructions() if each.opcode == "getelementptr"):
            step.flags = ""  # Or LLVM may assume what is to be checked.
        for key, accesses in self._accesses.items():
            self._check_all(key, accesses, data.get(key) if isinstance(key, str) else None)
        _run_twice(outer, self._flat.adopt(function))

    def _check_all(self, key: Value | str, accesses: list[_Access], extent: Extent | None) -> None:
        module, entry = self._flat.module, self._function.blocks[0]
        c = Code(module, entry, entry.first)
        reached = Variable(c, 0)
        for instruction, place, size, _ in accesses:
            pointer = instruction.operands[place]
            base = roots(pointer)[0]
            c.at(instruction)
            room = c.term(extent.length * extent.element.stride) if extent else _room(c, base)
            if room is None or (pointer is base and not extent and not instruction.is_call):
                continue
            offset, length = c.term(c.bits(pointer)) - c.term(c.bits(base)), c.convert(c.term(size), I64)
            unit = extent.element.stride if extent else 1 if instruction.is_call else length
            name = f"`{extent.name}`" if extent else "an array"
            _check(c, offset, length, room, unit, name, self._position(instruction))
            reached.now = (offset + length).where(offset + length < reached.now, reached.now)
        for ret in self._function.returns() if extent and extent.is_read_whole and accesses else ():
            assert extent
            c.at(ret)
            _check_whole(c, reached.now, extent.length, extent.element.stride, extent.name)

    def _position(self, instruction: Instruction) -> str:
        frames = locations.frames_of(self._flat.module, instruction)
        own = (each for each in frames if each.file and each.line and "/include/" not in each.file)
        return next((f", at {each.file}:{each.line}" for each in own), "")


def _accesses_of(instruction: Instruction) -> Iterator[_Access]:
    operands = instruction.operands
    if instruction.opcode == "load":
        yield _Access(instruction, 0, number(I64, instruction.type.size), False)
    elif instruction.opcode == "store":
        yield _Access(instruction, 1, number(I64, operands[0].type.size), True)
    elif instruction.callee.startswith(("llvm.memcpy", "llvm.memmove", "llvm.memset")):
        yield _Access(instruction, 0, operands[2], True)
        yield _Access(instruction, 1, operands[2], False)


def _room(c: Code, base: Value) -> Term | None:
    """The bytes of an allocation, if they are known."""
    if isinstance(base, Symbol):
        size = 0 if c.module.is_function(base.name) else c.module.variable(base.name).type.size
        return c.term(size) if size else None
    if not isinstance(base, Instruction):
        return None
    if base.opcode == "alloca":
        room, factors = c.term(base.element.stride), list(base.operands)
    elif role_of(base) is Role.ALLOCATE and (effects := library.effects_of(base.callee)) and effects.size:
        room, factors = c.term(1), [base.operands[place] for place in effects.size]
    else:
        return None
    for factor in factors:
        room *= c.convert(c.term(factor), I64)
    return room


@routine
def _run_twice(c: Code, function: Pointer) -> None:
    first, second = _Totals.on_stack(c), _Totals.on_stack(c)
    for totals in (first, second):
        totals.coordinate = 0.5
        c.invoke(function, VOID, totals)
    c.fail_if(
        ~first.is_random & (abs(first.density - second.density) > 1e-6 * abs(first.density)),
        "the model gives the log density %g and then %g for the same values; do not let it change its data, "
        "keep state between runs, or draw random numbers outside its sites",
        *(first.density, second.density),
    )


@routine
def _check(c: Code, offset: Int, size: Int, room: Int, unit: Int, name: Pointer, position: Pointer) -> None:
    with c.when(((size > 0) & ((offset < 0) | (offset + size > room))).value, unlikely=True):
        first = room.where((offset < 0) | (offset > room), offset)
        c.fail(
            "the model uses element %ld of %s, whose length is %ld%s; check the sizes in the data, and "
            "that its indices count from 0, where Stan's count from 1",
            *(c.apply("sdiv", first, unit), name, c.apply("sdiv", room, unit), position),
        )


@routine
def _check_whole(c: Code, reached: Int, count: Int, unit: Int, name: Pointer) -> None:
    c.fail_if(
        reached < count * unit,
        "`%s` has %ld elements in the data, but the model reads only the first %ld; check the sizes in the "
        "data, or state its shape with SHAPE",
        *(name, count, c.apply("sdiv", reached, unit)),
    )
