"""`__enzyme_todense`: pointers whose loads and stores call the user's functions.

Each access that such a pointer may reach tests for one when it runs, and then goes through a buffer
(`runtime/virtual_memory.py`). So a virtual pointer can be chosen, passed, stored and taped like any other.

    %x = load double, ptr %p    =>    %x = load double, ptr (virtual(%p) ? fetch(%buffer, %p, 8) : %p)
"""

import re
from collections import defaultdict

from enzympy.ir.builder import Builder
from enzympy.ir.module import Module, references
from enzympy.ir.types import PTR
from enzympy.ir.values import Function, Instruction, Value
from enzympy.passes.calls import entry_calls
from enzympy.passes.calls.markers import Operands
from enzympy.passes.locations import Refusal
from enzympy.passes.preparation.simplify import accessed, address_of
from enzympy.rules import library
from enzympy.rules.library import Role
from enzympy.runtime import virtual_memory
from enzympy.runtime.helpers import fail_if
from enzympy.runtime.virtual_memory import Source, VirtualMemory

KEY = re.compile("__enzyme_todense")
_IGNORES_ADDRESS = re.compile(r"llvm\.(lifetime|invariant|assume|prefetch|objectsize|is\.constant|fake\.use)")
_DEREFERENCEABLE = re.compile(r'("[^"]*")| dereferenceable(?:_or_null)?\(\d+\)')


def lower(text: str) -> str:
    if not KEY.search(text):
        return text
    module = Module(text)
    memory = VirtualMemory(module)
    hosts = entry_calls.replace_all(module, KEY, lambda b, call: _make_pointer(memory, b, call))
    if not hosts:
        return text
    spread = _Spread(module, hosts)
    memory.define_transfers()
    for function in spread.functions.values():
        if any([_intercept(memory, spread, instruction) for instruction in function.instructions()]):  # noqa: C419
            module.define(function)
    entry_calls.forget_memory_promises(module)
    for name in spread.functions:  # LLVM may load from a dereferenceable pointer before the test.
        module.symbols[name] = _DEREFERENCEABLE.sub(lambda match: match[1] or "", module.symbols[name])
    return str(module)


def _make_pointer(memory: VirtualMemory, b: Builder, call: Instruction) -> Value:
    load, store = (
        entry_calls.function_of(b.module, call, n, role) for n, role in enumerate(("load", "store"))
    )
    loads, stores = ([parameter.type for parameter in each.parameters] for each in (load, store))
    if not load.result.size or load.result.is_aggregate or not loads or not loads[0].is_integer:
        hint = "it takes an offset in bytes and the extra operands, and returns a number"
        raise Refusal(f"@{load.name} cannot serve as a load", at=call, hint=hint)
    if stores != [load.result, *loads]:
        hint = f"to match @{load.name}, give it the parameters ({', '.join(map(str, [load.result, *loads]))})"
        raise Refusal(f"@{store.name} cannot serve as a store", at=call, hint=hint)
    if call.type is not PTR:
        raise Refusal(
            f"@{call.callee} is declared to return {call.type}", at=call, hint="make it return a pointer"
        )
    if len(call.arguments) != 1 + len(loads):
        reason = (
            f"@{load.name} takes {len(loads) - 1} extra operands, but {len(call.arguments) - 2} are given"
        )
        raise Refusal(reason, at=call, hint="pass one for each parameter after the offset")
    cursor = Operands(b, call, 2)
    extras = [cursor.take(type_, f"extra operand {n}") for n, type_ in enumerate(loads[1:], 1)]
    return memory.pointer(b, Source(load, store), extras)


class _Spread:
    """The values that may be virtual pointers. Erring towards too many only costs time."""

    def __init__(self, module: Module, hosts: list[str]) -> None:
        self.module = module
        self.values: dict[Value, None] = {}
        self.functions: dict[str, Function] = {}
        self._pending: list[Value] = []
        self._escaped = False
        self._mentions: dict[str, list[str]] = defaultdict(list)
        self._names = [n for n in module.symbols if module.has_body(n) and not virtual_memory.is_own(n)]
        for name in self._names:
            for mentioned in references(module.symbols[name].partition("\n")[2]):
                self._mentions[mentioned].append(name)
        for host in hosts:
            self._add(
                *(i for i in self._function(host).instructions() if virtual_memory.makes_pointer(i.callee))
            )
        while self._pending:
            value = self._pending.pop()
            for user in value.users:
                self._follow(value, user)

    def _function(self, name: str) -> Function:
        if name not in self.functions:
            self.functions[name] = self.module.function(name)
        return self.functions[name]

    def _add(self, *values: Value) -> None:
        for value in values:
            if value not in self.values and value.type.size >= 8 and value.type.scalar.size >= 8:
                self.values[value] = None
                self._pending.append(value)

    def _follow(self, value: Value, user: Instruction) -> None:
        if user.opcode in ("store", "atomicrmw", "cmpxchg"):
            if accessed(user) is value and not self._follow_slot(address_of(user)):
                self._escape()
        elif user.opcode == "ret":
            name = user.block.function.name
            uses = [i for each in self._mentions[name] for i in self._function(each).instructions()]
            self._add(*(call for call in uses if call.callee == name))
            if re.search(rf"@{re.escape(name)}(?![-\w$.(])", "\n".join(self.module.symbols.values())):
                self._escape()  # It may be called indirectly.
        elif user.is_call and self.module.has_body(user.callee):
            parameters = self._function(user.callee).parameters
            self._add(
                *(p for p, argument in zip(parameters, user.arguments, strict=False) if argument is value)
            )
            if value in user.arguments[len(parameters) :]:
                self._escape()
        elif user.is_call and not self.module.is_function(user.callee):
            self._escape()
        elif user.opcode != "load" and not (user.opcode == "getelementptr" and value is not user.operands[0]):
            self._add(user)

    def _follow_slot(self, slot: Value) -> bool:
        """Unoptimised code keeps each variable on the stack."""
        plain = (
            isinstance(slot, Instruction)
            and slot.opcode == "alloca"
            and all(
                user.opcode == "load"
                or (user.opcode == "store" and accessed(user) is not slot)
                or _IGNORES_ADDRESS.match(user.callee)
                for user in slot.users
            )
        )
        self._add(*(user for user in slot.users if plain and user.opcode == "load"))
        return plain

    def _escape(self) -> None:
        """From here on, any word that is loaded, passed or returned may be one."""
        if not self._escaped:
            self._escaped = True
            for function in map(self._function, self._names):
                sources = (
                    i for i in function.instructions() if i.is_call or i.opcode in ("load", "atomicrmw")
                )
                self._add(*(v for v in (*function.parameters, *sources) if not v.type.is_float))


def _intercept(memory: VirtualMemory, spread: _Spread, user: Instruction) -> bool:
    """Returns whether the instruction may touch virtual memory."""
    module = memory.module
    if user.opcode in ("load", "store", "atomicrmw", "cmpxchg"):
        addresses = [address_of(user)]
    elif user.is_call and not _IGNORES_ADDRESS.match(user.callee):
        outside = module.is_function(user.callee) and not module.has_body(user.callee)
        addresses = [
            a for n, a in enumerate(user.arguments) if outside or "byval" in user.argument_attributes(n)
        ]
    else:
        return False
    addresses = [address for address in addresses if address.type.is_pointer and address in spread.values]
    b, effects = Builder(module, user.block, user), library.effects_of(user.callee)
    if not addresses:
        return False
    if user.opcode in ("load", "store"):
        memory.intercept(b, user, int(user.opcode == "store"), accessed(user).type)
    elif effects and effects.role in (Role.COPY, Role.FILL) and user.opcode == "call":
        memory.intercept_range(b, user, copies=effects.role is Role.COPY)
    else:
        what = f"@{user.callee}" if user.callee else f"`{user.opcode}`"
        for address in addresses:
            message = f"in {user.block.function.name}: {what} cannot use a pointer from __enzyme_todense"
            fail_if(b, memory.is_virtual(b, address), message + "; copy the data with loads and stores")
    return True
