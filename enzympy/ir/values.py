"""Values, instructions, blocks and functions. Values keep their own use lists."""

import re
from collections.abc import Iterable, Iterator, Sequence

from enzympy.ir.types import PTR, VOID, Path, Type

TERMINATORS = frozenset({"br", "switch", "ret", "invoke", "resume", "unreachable", "indirectbr"})


class Value:
    __slots__ = ("name", "type", "users")

    def __init__(self, type_: Type, name: str = "") -> None:
        self.type = type_
        self.name = name
        self.users: dict[Instruction, None] = {}
        """An ordered set, so that output does not depend on addresses. Empty for constants."""

    def __repr__(self) -> str:
        return f"{self.type} %{self.name}"

    def replace_with(self, other: "Value") -> None:
        for user in list(self.users):
            user.replace_operand(self, other)


class Constant(Value):
    __slots__ = ("text",)

    def __init__(self, type_: Type, text: str) -> None:
        super().__init__(type_)
        self.text = text

    def __repr__(self) -> str:
        return f"{self.type} {self.text}"


class Symbol(Constant):
    """The address of a function or global variable."""

    __slots__ = ()

    def __init__(self, name: str, type_: Type = PTR) -> None:
        super().__init__(type_, "@" + quoted(name))
        self.name = name


class Compound(Constant):
    """A struct, array or vector that lists its elements."""

    __slots__ = ("elements",)

    def __init__(self, type_: Type, text: str, elements: list[Value]) -> None:
        super().__init__(type_, text)
        self.elements = elements


class Expression(Constant):
    """A constant expression, with the instruction that would compute it."""

    __slots__ = ("instruction",)

    def __init__(self, text: str, instruction: "Instruction") -> None:
        super().__init__(instruction.type, text)
        self.instruction = instruction


class Parameter(Value):
    __slots__ = ("attributes",)

    def __init__(self, type_: Type, name: str = "", attributes: str = "") -> None:
        super().__init__(type_, name)
        self.attributes = attributes


class Instruction(Value):
    """Any instruction. What we never interpret stays text: `flags` before the operands, `suffix` after."""

    __slots__ = (
        *("opcode", "operands", "blocks", "flags", "suffix", "element", "indices"),
        *("attributes", "signature", "metadata", "block", "previous", "next"),
    )
    block: "Block"

    def __init__(
        self,
        opcode: str,
        type_: Type = VOID,
        operands: Iterable[Value] = (),
        blocks: Iterable["Block"] = (),
        flags: str = "",
        suffix: str = "",
    ) -> None:
        super().__init__(type_)
        self.opcode, self.flags, self.suffix = opcode, flags, suffix
        self.operands: list[Value] = []
        """A call's callee comes last."""
        self.blocks = list(blocks)
        """The targets of a terminator, or the predecessors of a phi."""
        self.element = VOID
        """The type that a getelementptr indexes or an alloca holds."""
        self.indices: Path = ()
        self.attributes: Sequence[str] = ()
        """Of a call's arguments; may be shorter than they are."""
        self.signature = ""
        """The parameter list of a variadic callee."""
        self.metadata: dict[str, str] = {}
        self.previous: Instruction | None = None
        self.next: Instruction | None = None
        self.set_operands(operands)

    def __repr__(self) -> str:
        return f"%{self.name} = {self.opcode} {self.type}"

    def set_operands(self, operands: Iterable[Value]) -> None:
        fresh = list(operands)
        for operand in self.operands:
            operand.users.pop(self, None)
        self.operands = fresh
        for operand in fresh:
            if not isinstance(operand, Constant):
                operand.users[self] = None

    def set_operand(self, index: int, value: Value) -> None:
        operands = self.operands.copy()
        operands[index] = value
        self.set_operands(operands)

    def replace_operand(self, old: Value, new: Value) -> None:
        self.set_operands(new if operand is old else operand for operand in self.operands)

    def copy(self, operands: Iterable[Value] | None = None) -> "Instruction":
        twin = Instruction(self.opcode, self.type, (), self.blocks, self.flags, self.suffix)
        twin.set_operands(self.operands if operands is None else operands)
        twin.element, twin.indices, twin.signature = self.element, self.indices, self.signature
        twin.name, twin.attributes, twin.metadata = self.name, self.attributes, self.metadata.copy()
        return twin

    def unlink(self) -> None:
        self.block.join(self.previous, self.next)

    def erase(self) -> None:
        self.unlink()
        self.set_operands(())

    @property
    def is_call(self) -> bool:
        return self.opcode in ("call", "invoke")

    @property
    def arguments(self) -> list[Value]:
        return self.operands[:-1]

    @property
    def callee(self) -> str:
        """The name of the function that this calls directly, else an empty string."""
        return self.operands[-1].name if self.is_call and isinstance(self.operands[-1], Symbol) else ""

    def argument_attributes(self, index: int) -> str:
        return self.attributes[index] if index < len(self.attributes) else ""

    @property
    def predicate(self) -> str:
        return self.flags.rpartition(" ")[2]

    @property
    def align(self) -> int:
        found = re.search(r"align (\d+)", self.suffix)
        return int(found[1]) if found else 1

    def incoming(self, block: "Block") -> Value:
        return self.operands[self.blocks.index(block)]

    def set_incoming(self, pairs: Iterable[tuple[Value, "Block"]]) -> None:
        listed = list(pairs)
        self.set_operands(value for value, _ in listed)
        self.blocks = [block for _, block in listed]

    def edges(self) -> list[tuple[Value, "Block"]]:
        return list(zip(self.operands, self.blocks, strict=True))


class Block:
    """A linked list of instructions. Iteration runs over a snapshot, so it survives edits."""

    def __init__(self, function: "Function", name: str = "") -> None:
        self.function, self.name = function, name
        self.first: Instruction | None = None
        self.last: Instruction | None = None

    def __repr__(self) -> str:
        return f"label %{self.name}"

    def __iter__(self) -> Iterator[Instruction]:
        snapshot, at = [], self.first
        while at:
            snapshot.append(at)
            at = at.next
        return iter(snapshot)

    def join(self, previous: Instruction | None, following: Instruction | None) -> None:
        if previous:
            previous.next = following
        else:
            self.first = following
        if following:
            following.previous = previous
        else:
            self.last = previous

    def insert(self, instruction: Instruction, before: Instruction | None = None) -> Instruction:
        instruction.block = self
        self.join(before.previous if before else self.last, instruction)
        self.join(instruction, before)
        return instruction

    @property
    def terminator(self) -> Instruction:
        assert self.last
        return self.last

    @property
    def successors(self) -> list["Block"]:
        return list(dict.fromkeys(self.terminator.blocks))

    @property
    def phis(self) -> list[Instruction]:
        found, at = [], self.first
        while at and at.opcode == "phi":
            found.append(at)
            at = at.next
        return found

    @property
    def body_start(self) -> Instruction | None:
        """The first instruction that others may be put in front of."""
        at = self.first
        while at and at.opcode in ("phi", "landingpad"):
            at = at.next
        return at

    def retarget(self, old: "Block", new: "Block") -> None:
        self.terminator.blocks = [new if block is old else block for block in self.terminator.blocks]


class Function:
    def __init__(self, name: str, result: Type, parameters: Iterable[Parameter], prefix: str = "") -> None:
        self.name, self.result, self.parameters = name, result, list(parameters)
        self.prefix = prefix
        """Linkage, calling convention and the result's attributes."""
        self.suffix = ""
        """Attributes, section, personality and the like."""
        self.metadata: dict[str, str] = {}
        self.variadic = False
        self.blocks: list[Block] = []

    def __repr__(self) -> str:
        return f"@{self.name}"

    def add_block(self, name: str = "") -> Block:
        self.blocks.append(Block(self, name))
        return self.blocks[-1]

    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks for instruction in block]

    def returns(self) -> list[Instruction]:
        return [block.terminator for block in self.blocks if block.terminator.opcode == "ret"]


_PLAIN_NAME = re.compile(r"[-a-zA-Z$._][-\w$.]*|\d+", re.ASCII)


def quoted(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else f'"{name}"'
