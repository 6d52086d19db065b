"""The run-time side of `__enzyme_todense`.

A virtual pointer is an address that no process has: 8 bits that name its source, which is a load and
a store function, a ticket of 16 bits, and 40 bits of offset. The ticket finds the extra operands in a
ring that each thread has for each source.
"""

from typing import NamedTuple

from enzympy.diagnostics import EnzympyError
from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import zero
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, I64, PTR, VOID, StructType, Type, VectorType
from enzympy.ir.values import Function, Instruction, Value
from enzympy.runtime.helpers import INLINE, PREFIX, fail_if, helper

RING = 1024
_FIRST_TAG, _MOST_SOURCES = 0x80, 126
_TAG_SHIFT, _TICKET_SHIFT, _TICKETS = 56, 40, 1 << 16
_ORIGIN = 1 << 39
"""Offset 0, which leaves room for negative ones."""
_NAME = "virtual."


def is_own(name: str) -> bool:
    return name.startswith(PREFIX + _NAME)


def makes_pointer(name: str) -> bool:
    return name.startswith(f"{PREFIX}{_NAME}make.")


class Source(NamedTuple):
    load: Function
    store: Function

    @property
    def entry(self) -> StructType:
        """A ticket, plus one so that zero is none, and the extra operands."""
        return types.struct(I64, *(parameter.type for parameter in self.load.parameters[1:]))


class VirtualMemory:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.rings: dict[Source, Value] = {}
        self.read, self.write = (symbol(f"{PREFIX}{_NAME}{name}", PTR) for name in ("read", "write"))
        """Functions of a virtual pointer, a buffer and a size."""

    def pointer(self, b: Builder, source: Source, extras: list[Value]) -> Value:
        if source not in self.rings:
            if len(self.rings) == _MOST_SOURCES:
                reason = f"`__enzyme_todense` is given more than {_MOST_SOURCES} pairs of functions"
                raise EnzympyError(reason, hint="merge some, and tell them apart by an extra operand")
            name = self.module.fresh_name("enzympy.ring")
            layout = types.struct(I64, types.array(RING, source.entry))
            self.module.symbols[name] = (
                f"@{name} = internal thread_local global {layout} zeroinitializer, align 64"
            )
            self.rings[source] = symbol(name, PTR)
        number, ring = list(self.rings).index(source), self.rings[source]
        with helper(self.module, f"{_NAME}make.{number}", PTR, source.entry.fields[1:], INLINE) as made:
            if body := made.builder:
                ticket = body.load(I64, ring)
                body.store(body.binary("and", body.add(ticket, 1), _TICKETS - 1), ring)
                entry = body.pack(source.entry, [body.add(ticket, 1), *made.parameters])
                body.store(entry, self._entry(body, source, ticket), 8)
                fixed = ((_FIRST_TAG + number << _TAG_SHIFT) + _ORIGIN) - (1 << 64)
                body.ret(body.reinterpret(body.add(body.binary("shl", ticket, _TICKET_SHIFT), fixed), PTR))
        return b.call(made.name, PTR, *extras)

    def _entry(self, b: Builder, source: Source, ticket: Value) -> Value:
        return b.index(b.index(self.rings[source], 8), b.binary("urem", ticket, RING), source.entry)

    def is_virtual(self, b: Builder, pointer: Value) -> Value:
        tag = b.binary("lshr", b.reinterpret(pointer, pointer.type.like(I64)), _TAG_SHIFT)
        found = b.compare("ult", b.sub(tag, _FIRST_TAG), len(self.rings))
        if isinstance(found.type, VectorType):
            return b.compare("ne", b.cast("bitcast", found, types.integer(found.type.count)), 0)
        return found

    def define_transfers(self) -> None:
        """Each does nothing if its pointer is real."""
        for name in ("read", "write"):
            with helper(self.module, _NAME + name, VOID, [PTR, PTR, I64], "") as made:
                b = made.builder
                if not b:
                    reason = "`__enzyme_todense` was already lowered in a part of this module"
                    raise EnzympyError(reason, hint="pass all files that call it to enzympy at once")
                bits = b.bits(made.parameters[0])
                for tag, source in enumerate(self.rings, _FIRST_TAG):
                    with b.when(b.compare("eq", b.binary("lshr", bits, _TAG_SHIFT), tag)):
                        self._transfer(
                            b, source, bits, made.parameters[1], made.parameters[2], name == "write"
                        )
                b.ret()

    def _transfer(
        self, b: Builder, source: Source, bits: Value, buffer: Value, size: Value, writes: bool
    ) -> None:
        element, user = source.load.result, source.store if writes else source.load
        ticket = b.binary("and", b.binary("lshr", bits, _TICKET_SHIFT), _TICKETS - 1)
        entry = b.load(source.entry, self._entry(b, source, ticket), 8)
        expired = (
            f"a pointer from __enzyme_todense is used on another thread, or after {RING} newer ones were made"
        )
        fail_if(b, b.compare("ne", b.extract(entry, 0), b.add(ticket, 1)), f"for {user.name}: {expired}")
        steps = b.binary("udiv", b.add(size, element.stride - element.size), element.stride)
        whole = b.compare("ule", size, b.mul(steps, element.stride))
        fail_if(
            b, b.binary("xor", whole, 1), f"for {user.name}: an access is not a whole number of {element}s"
        )
        start = b.sub(b.binary("and", bits, (1 << _TICKET_SHIFT) - 1), _ORIGIN)
        extras = [b.extract(entry, n) for n in range(1, source.entry.count)]
        with b.repeat(steps) as index:
            at = b.mul(index, element.stride)
            offset = b.resize(b.add(start, at), source.load.parameters[0].type)
            value = [b.load(element, b.index(buffer, at), 1)] if writes else []
            call = b.call(user.name, user.result, *value, offset, *extras)
            call.flags = " ".join(word for word in user.prefix.split() if word.endswith("cc"))
            call.attributes = [parameter.attributes for parameter in user.parameters]
            if not writes:
                b.store(call, b.index(buffer, at), 1)

    def intercept(self, b: Builder, access: Instruction, index: int, type_: Type) -> None:
        """Send a load or store through a buffer, if its operand `index` is virtual."""
        address, buffer = access.operands[index], b.local(type_)
        buffer.suffix = f", align {max(access.align, type_.align)}"
        access.set_operand(index, b.select(self.is_virtual(b, address), buffer, address))
        access.metadata = {kind: node for kind, node in access.metadata.items() if kind == "dbg"}
        if access.opcode == "store":
            b.after(access).call(self.write, VOID, address, buffer, type_.size)
        else:
            b.call(self.read, VOID, address, buffer, type_.size)

    def intercept_range(self, b: Builder, call: Instruction, copies: bool) -> None:
        """The same for `memcpy`, `memmove` and `memset`, with a buffer on the heap."""
        size = b.resize(call.operands[2], I64)
        addresses = call.operands[: 1 + copies]
        virtual = [self.is_virtual(b, address) for address in addresses]
        with helper(self.module, _NAME + "buffer", PTR, [I1, I64], INLINE) as made:
            if body := made.builder:
                with body.when(made.parameters[0]):
                    body.ret(body.call("malloc", PTR, made.parameters[1]))
                body.ret(zero(PTR))
        buffers = [b.call(made.name, PTR, test, size) for test in virtual]
        for index, (test, buffer, address) in enumerate(zip(virtual, buffers, addresses, strict=True)):
            call.set_operand(index, b.select(test, buffer, address))
        if copies:
            b.call(self.read, VOID, addresses[1], buffers[1], size)
        call.attributes = ()  # The buffers need not be as aligned.
        call.replace_with(addresses[0])
        b.after(call).call(self.write, VOID, addresses[0], buffers[0], size)
        for buffer in buffers:
            b.call("free", VOID, buffer)
