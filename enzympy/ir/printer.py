"""Prints a function, giving each value a name of its own."""

import re

from enzympy.ir.parser import BINARY, CASTS, NAME
from enzympy.ir.types import VOID
from enzympy.ir.values import Block, Constant, Function, Instruction, Value, quoted

_MENTION = re.compile(rf'(?<=[\w>}}\])"] )%({NAME})(?=[,)])')


class Printer:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.names: dict[Value | Block, str] = {}
        self._taken: set[str] = set()
        self._last_number = -1
        self._renamed: dict[str, str] = {}
        for parameter in function.parameters:
            self._name(parameter)
        for block in function.blocks:
            self._name(block)
            for instruction in block:
                if instruction.type is not VOID:
                    self._name(instruction)

    def _name(self, item: Value | Block) -> None:
        name = item.name
        if name.isdigit() and int(name) > self._last_number:
            self._last_number = int(name)
        elif not name or name.isdigit() or name in self._taken:
            name = f"{'v' if not name or name.isdigit() else name}.{len(self.names)}_"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        self.names[item] = "%" + quoted(name)
        if isinstance(item, Value):
            self._renamed.setdefault(item.name, self.names[item])

    def _suffix(self, instruction: Instruction) -> str:
        """Debug records and operand bundles mention values in their text."""
        if "%" not in instruction.suffix:
            return instruction.suffix
        return _MENTION.sub(lambda name: self._renamed.get(name[1].strip('"'), "poison"), instruction.suffix)

    def value(self, value: Value) -> str:
        return value.text if isinstance(value, Constant) else self.names[value]

    def typed(self, value: Value, attributes: str = "") -> str:
        return f"{value.type.text} {attributes + ' ' if attributes else ''}{self.value(value)}"

    def header(self, define: bool) -> str:
        function = self.function
        parameters = [self.typed(p, p.attributes) for p in function.parameters] + ["..."] * function.variadic
        attachments = "".join(f" !{kind} {node}" for kind, node in function.metadata.items())
        header = _words(
            function.prefix,
            f"{function.result} @{quoted(function.name)}({', '.join(parameters)})",
            function.suffix,
        )
        return f"define {header}{attachments} {{" if define else f"declare{attachments} {header}"

    def text(self) -> str:
        if not self.function.blocks:
            return self.header(define=False)
        lines = [self.header(define=True)]
        for block in self.function.blocks:
            lines.append(self.names[block][1:] + ":")
            lines += map(self.instruction, block)
        return "\n".join([*lines, "}"])

    def instruction(self, instruction: Instruction) -> str:
        if instruction.opcode == "#record":
            return "    " + self._suffix(instruction)
        result = "" if instruction.type is VOID else self.names[instruction] + " = "
        text = _words(instruction.opcode, instruction.flags, self._operands(instruction))
        text += self._suffix(instruction)
        if instruction.opcode == "invoke":
            text += " to label {} unwind label {}".format(*(self.names[b] for b in instruction.blocks))
        return f"  {result}{text}" + "".join(f", !{k} {node}" for k, node in instruction.metadata.items())

    def _operands(self, instruction: Instruction) -> str:
        opcode, operands = instruction.opcode, instruction.operands
        if opcode in BINARY or opcode in ("icmp", "fcmp"):
            return f"{self.typed(operands[0])}, {self.value(operands[1])}"
        if opcode in CASTS:
            return f"{self.typed(operands[0])} to {instruction.type}"
        if opcode == "phi":
            edges = (f"[ {self.value(value)}, {self.names[block]} ]" for value, block in instruction.edges())
            return f"{instruction.type} {', '.join(edges)}"
        if instruction.is_call:
            arguments = (
                self.typed(a, instruction.argument_attributes(i)) for i, a in enumerate(operands[:-1])
            )
            call = f"{self.value(operands[-1])}({', '.join(arguments)})"
            return _words(instruction.type.text, instruction.signature, call)
        items = [self.typed(operand) for operand in operands]
        labels = ["label " + self.names[block] for block in instruction.blocks]
        if opcode == "switch":
            cases = " ".join(f"{case}, {label}" for case, label in zip(items[1:], labels[1:], strict=True))
            return f"{items[0]}, {labels[0]} [ {cases} ]"
        if opcode == "indirectbr":
            return f"{items[0]}, [{', '.join(labels)}]"
        if opcode in ("load", "landingpad") or (opcode == "ret" and not operands):
            items.insert(0, instruction.type.text)
        elif opcode in ("alloca", "getelementptr"):
            items.insert(0, instruction.element.text)
        return ", ".join([*items, *labels, *map(str, instruction.indices)])


def _words(*parts: str) -> str:
    return " ".join(filter(None, parts))
