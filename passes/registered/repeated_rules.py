"""Runs a custom rule for each direction of a width, although its function must seem to run once.

A rule also does its function's writes. So all directions but one run a *rehearsal*: a copy of the rule
that saves the primal memory it overwrites, and puts it back at the end. Every direction then starts
from the same state, however inputs, outputs and globals overlap.
"""

import re
from collections import defaultdict
from enum import Enum, auto

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.printer import Printer
from enzympy.ir.types import I64, PTR, VOID, Type
from enzympy.ir.values import Constant, Function, Instruction, Symbol, Value
from enzympy.llvm.optimize import canonicalize
from enzympy.passes import linking
from enzympy.passes.preparation import attributes
from enzympy.passes.registered.rule_adapters import Adapter
from enzympy.rules import library
from enzympy.rules.library import Role
from enzympy.runtime import tape
from enzympy.runtime.helpers import PREFIX, helper

_MOST_TEXT_TO_INLINE = 1 << 20
"""With more code than this behind a rule, inlining all of it may take minutes."""
_HARMLESS = re.compile(re.escape(PREFIX) + r"ghost\.(load|store)\..*|_ZNSaI\w+E[CD][12]E.*")
"""Ghosts lie on the tape of the derivative that stands in for a rule, and `std::allocator` is empty."""
_NEVER_THE_SAME = re.compile(r"rand(om)?|[dlm]rand48|f?getc|getchar|.*random_device.*")


class Unrepeatable(Exception):
    """Its text says what the rule does."""


def unrepeatable(function: str, reason: Unrepeatable) -> str:
    return f"a custom rule of @{function} {reason}, so it cannot run for each direction of `enzyme_width`"


class _Origin(Enum):
    PRIMAL = auto()
    GLOBAL = auto()
    SHADOW = auto()
    """Memory of one direction: a shadow or a tape."""
    DIRECTION = auto()
    """No memory: the value differs between directions."""


Facts = set[_Origin | Instruction]
"""Where a value may point. An instruction stands for the memory that it allocates."""
_SHARED: Facts = {_Origin.PRIMAL, _Origin.GLOBAL}
_VARIES: Facts = {_Origin.DIRECTION}


def for_each_direction(module: Module, adapter: Adapter, width: int, nested: bool) -> Adapter:
    """Takes the operands of each direction in turn, and returns an array of their results."""
    declared, repeat = module.declaration(adapter.name), rehearsal(module, adapter, nested)
    parameters = [parameter.type for parameter in declared.parameters]
    result = VOID if adapter.result is VOID else types.array(width, adapter.result)
    name, count = f"{width}.of.{adapter.name}", len(parameters)
    with helper(module, name, result, parameters * width, declared.suffix) as made:
        if b := made.builder:
            callees = [repeat] * (width - 1) + [adapter.name]
            results = [
                b.call(symbol(callee, PTR), adapter.result, *made.parameters[n * count : (n + 1) * count])
                for n, callee in enumerate(callees)
            ]
            b.ret(None if result is VOID else b.pack(result, results))
    return adapter._replace(name=made.name, result=result)


def rehearsal(module: Module, adapter: Adapter, nested: bool) -> str:
    """A function that does what the adapter does to shadows and tapes, and leaves no other trace."""
    name = adapter.name + ".rehearsal"
    if name in module.symbols and not nested:
        return name
    work = _inlined(module, adapter.name)
    function = work.function(adapter.name)
    writes = _Writes(work, function, adapter).shared()
    if not writes:
        return adapter.name
    if nested:  # The outer derivative would not see the writes being undone.
        raise Unrepeatable("writes primal memory inside a higher derivative")
    b = Builder(work, function.blocks[0]).at(function.instructions()[0])
    journal = b.local(tape.TYPE, "journal")
    tape.open_tape(b, journal)
    for write, (address, size) in writes.items():
        b.at(write)
        tape.redo_later(b, journal, address, size if isinstance(size, int) else b.resize(size, I64))
    for end in (each for each in function.instructions() if each.opcode in ("ret", "resume")):
        b.at(end)
        if end.opcode == "resume":  # No other run follows an exception, so these writes are the ones to stay.
            b.store(tape.NULL, tape.word(b, journal, tape.REDO))
        tape.close_tape(b, journal)
    for parameter in function.parameters:
        parameter.attributes = ""
    for instruction in function.instructions():
        instruction.metadata = {}
    function.name, function.prefix, function.suffix = name, "internal", attributes.lasting(function)
    work.define(function)
    return linking.adopt(module, work, [name], [name])[0]


def _inlined(module: Module, name: str) -> Module:
    """A module in which the function holds the code of its callees, as far as LLVM can inline them."""
    work = module.empty_copy()
    translate = work.importer(module)
    size = sum(map(len, module.reachable([name], module.symbols.__getitem__).values()))

    def text_of(each: str) -> str:
        if not module.has_body(each) or _known_effects(each):
            return attributes.declaration(module, each)
        function = module.function(each)
        linking.strip_metadata(function)
        function.prefix = attributes.relinked(function.prefix, "dso_local")
        kept = attributes.without(function, "noinline|optnone|optsize|minsize")
        function.suffix = "alwaysinline " * (size <= _MOST_TEXT_TO_INLINE) + kept
        return translate(Printer(function).text())

    work.symbols = module.reachable([name], text_of)
    return Module(canonicalize(str(work)))


def _known_effects(name: str) -> library.Effects | None:
    return library.READS_ONLY if _HARMLESS.fullmatch(name) else library.effects_of(name)


def _on_the_way_to_a_return(function: Function) -> list[Instruction]:
    """What leads only to an exception or an exit happens once, since no other run follows it."""
    blocks = {end.block for end in function.returns()}
    while more := {each for each in function.blocks if not blocks.isdisjoint(each.successors)} - blocks:
        blocks |= more
    return [instruction for instruction in function.instructions() if instruction.block in blocks]


def _holds_pointer(type_: Type) -> bool:
    return any(leaf.is_pointer for _, _, leaf in type_.leaves())


class _Writes:
    """Follows the pointers of a rule back to its parameters, to tell primal memory from the rest."""

    def __init__(self, module: Module, function: Function, adapter: Adapter) -> None:
        self.module, self.function = module, function
        # A rule that runs its function may well compute a primal and its tangent in one vector.
        self.keeps_no_derivative: Facts = {_Origin.GLOBAL} if adapter.runs_primal else _SHARED
        self.facts: dict[Value, Facts] = defaultdict(set)
        self.contents: dict[_Origin | Instruction, Facts] = defaultdict(set)
        for origin in _SHARED:
            self.contents[origin] = {origin}
        self.contents[_Origin.SHADOW] = {_Origin.SHADOW, _Origin.DIRECTION}
        for parameter, varies in zip(function.parameters, adapter.varies, strict=True):
            self._add(parameter, self.contents[_Origin.SHADOW if varies else _Origin.PRIMAL])
        known = -1
        while known < (known := sum(map(len, (*self.facts.values(), *self.contents.values())))):
            for instruction in function.instructions():
                self._visit(instruction)

    def _add(self, value: Value, facts: Facts) -> None:
        self.facts[value] |= facts if _holds_pointer(value.type) else facts & _VARIES

    def _of(self, *values: Value) -> Facts:
        found: Facts = set()
        for value in values:
            found |= {_Origin.GLOBAL} if self._is_global(value) else self.facts[value]
        return found

    def _is_global(self, value: Value) -> bool:
        if not isinstance(value, Symbol):
            return isinstance(value, Constant) and "@" in value.text
        if self.module.is_function(value.name):
            return False
        variable = self.module.variable(value.name)
        return variable.kind != "constant" or _holds_pointer(variable.type)

    def _loaded(self, addresses: Facts) -> Facts:
        return (addresses & _VARIES).union(*(self.contents[each] for each in addresses))

    def _reached(self, facts: Facts) -> Facts:
        while not (more := self._loaded(facts)) <= facts:
            facts = facts | more
        return facts

    def _effects(self, call: Instruction) -> library.Effects:
        name, known = call.callee, self.module.is_function(call.callee)
        promises = f"{call.suffix} {self.module.declaration(name).suffix if known else ''}"
        return _known_effects(name) or library.effects_from_attributes(Role.UNKNOWN, promises)

    def _written(self, instruction: Instruction) -> tuple[Value, Value | int, Facts] | None:
        """The address, the size and the contents of a write whose extent is known."""
        operands = instruction.operands
        if instruction.opcode == "store":
            return operands[1], operands[0].type.size, self._of(operands[0])
        role = self._effects(instruction).role if instruction.is_call else None
        if role in (Role.COPY, Role.FILL):
            source = self._of(operands[1])
            return operands[0], operands[2], self._loaded(source) if role is Role.COPY else source
        return None

    def _handed_over(self, instruction: Instruction) -> Facts:
        """The memory that any other instruction may write or free."""
        if instruction.opcode in ("atomicrmw", "cmpxchg"):
            return self._of(instruction.operands[0])
        if not instruction.is_call:
            return set()
        effects, callee = self._effects(instruction), instruction.callee
        if effects.role is Role.FREE:
            return self._of(instruction.operands[effects.pointer])
        declared = self.module.declaration(callee).parameters if self.module.is_function(callee) else []
        found: Facts = set()
        for index, argument in enumerate(instruction.arguments):
            promises = instruction.argument_attributes(index) + "".join(
                parameter.attributes for parameter in declared[index : index + 1]
            )
            written = effects.writes is None or index in effects.writes
            # A result that is returned through memory is written afresh by each run.
            if written and not re.search("readonly|readnone|byval|sret", promises):
                found |= self._of(argument)
        return self._reached(found) if effects.writes is None else found

    def _visit(self, instruction: Instruction) -> None:
        given = self._of(*instruction.operands)
        role = self._effects(instruction).role if instruction.is_call else None
        if written := self._written(instruction):
            targets, stored = self._of(written[0]), written[2]
        else:
            targets, stored = self._handed_over(instruction), self._reached(given) & _VARIES
        for target in (each for each in targets if isinstance(each, Instruction)):
            self.contents[target] |= stored
        if instruction.opcode == "alloca" or role is Role.ALLOCATE:
            given = {instruction}
        elif instruction.opcode in ("load", "atomicrmw", "cmpxchg"):
            given = self._loaded(given)
        elif instruction.opcode == "inttoptr":
            given |= {*_SHARED, _Origin.SHADOW}
        elif role and role not in (Role.COPY, Role.FILL, Role.INTERIOR):
            given = self._reached(given) | {_Origin.GLOBAL}
        self._add(instruction, given)

    def shared(self) -> dict[Instruction, tuple[Value, Value | int]]:
        """The writes to memory that all directions share, each with its address and size."""
        found, touched = {}, Facts()
        for instruction in _on_the_way_to_a_return(self.function):
            if not (written := self._written(instruction)):
                self._check_other(instruction)
                continue
            address, size, stored = written
            targets = self._of(address) - _VARIES
            if not targets & _SHARED:
                continue
            if not targets <= _SHARED or address.type is not PTR:
                raise Unrepeatable("writes through a pointer that may lead to primal memory or elsewhere")
            if stored & _VARIES and targets & self.keeps_no_derivative:
                raise Unrepeatable("keeps a derivative in memory that all directions share")
            if any(isinstance(each, Instruction) for each in stored):
                raise Unrepeatable("leaves an allocation in primal memory")
            found[instruction] = address, size
            touched |= targets
        returned = self._of(*(value for end in self.function.returns() for value in end.operands))
        if _Origin.GLOBAL in touched & returned:
            raise Unrepeatable("returns an address in the global memory that it writes")
        return found

    def _check_other(self, instruction: Instruction) -> None:
        name = instruction.callee
        if _NEVER_THE_SAME.fullmatch(name):
            raise Unrepeatable(f"calls @{name}, which would give each direction another value")
        is_foreign = self.module.is_function(name) and not self.module.has_body(name)
        may_write_globals = (
            instruction.is_call and not is_foreign and self._effects(instruction).writes is None
        )
        if may_write_globals or self._handed_over(instruction) & _SHARED:
            through = f"@{name}" if name else "an indirect call" if instruction.is_call else "an atomic"
            raise Unrepeatable(f"may change primal memory through {through}")
