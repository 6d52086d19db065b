"""Finds where an instruction came from, for diagnostics."""

import re

from enzympy.diagnostics import EnzympyError, Frame
from enzympy.ir.module import Module
from enzympy.ir.values import Function, Instruction

_NO_FILE = "<instruction>"
_LINE_FIELDS = {
    "DISubprogram": ("name", "file", "line", "unit", "keyInstructions"),
    "DICompileUnit": ("file",),
}
_MINIMAL = {
    "DISubprogram": "type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition",
    "DICompileUnit": "language: DW_LANG_C, emissionKind: LineTablesOnly",
}


class Refusal(EnzympyError):
    """An instruction that cannot be differentiated. Whoever catches it knows the module and adds frames."""

    def __init__(self, reason: str, *, at: Instruction, hint: str) -> None:
        super().__init__(reason, hint=hint)
        self.at = at


def _field(module: Module, node: str, name: str) -> str:
    found = re.search(rf'\b{name}: ("[^"]*"|[!\w]+)', module.metadata.get(node, ""))
    return found[1].strip('"') if found else ""


def unescaped(text: str) -> str:
    return re.sub(rb"\\([0-9A-F]{2})", lambda byte: bytes.fromhex(byte[1].decode()), text.encode()).decode(
        errors="replace"
    )


def frames_of(module: Module, instruction: Instruction) -> list[Frame]:
    """The instruction's position, then those of the calls that it was inlined through."""
    frames, location = [], instruction.metadata.get("dbg", "")
    while location:
        scope = _field(module, location, "scope")
        file = _field(module, scope, "file")
        while scope and "DISubprogram" not in module.metadata[scope]:
            scope = _field(module, scope, "scope")
        name, path = _field(module, scope, "name"), unescaped(_field(module, file, "filename"))
        line, column = (int(_field(module, location, key) or 0) for key in ("line", "column"))
        frames.append(Frame(name, None if path == _NO_FILE else path, line, column))
        location = _field(module, location, "inlinedAt")
    return frames


def frames_in_input(module: Module, instruction: Instruction) -> list[Frame]:
    """The position of an instruction in a function that has not been changed yet."""
    function = instruction.block.function
    return frames_of(module, instruction) or [
        Frame(function.name, None, _counted(function).index(instruction) + 1)
    ]


def _counted(function: Function) -> list[Instruction]:
    return [instruction for instruction in function.instructions() if instruction.opcode != "#record"]


def lines_only(node: str) -> str:
    """A metadata node without the types and variables of debug information, which are most of it."""
    for kind, fields in _LINE_FIELDS.items():
        if node.startswith(f"distinct !{kind}("):
            kept = [field[0] for field in re.finditer(r'(\w+): ("[^"]*"|[!\w]+)', node) if field[1] in fields]
            return f"distinct !{kind}({', '.join(kept)}, {_MINIMAL[kind]})"
    return node


def without_variables(function: str) -> str:
    return re.sub(r"(?m)^    #dbg.*\n|, !(?:DIAssignID|heapallocsite) !\d+", "", function)


def number_instructions(module: Module) -> None:
    """Give functions without debug information some, so that positions survive optimisation."""
    file = module.node(f'!DIFile(filename: "{_NO_FILE}", directory: "")')
    unit = module.node(f"distinct !DICompileUnit(file: {file}, {_MINIMAL['DICompileUnit']})")
    units = re.findall(r"!\d+", module.named_metadata.get("!llvm.dbg.cu", ""))
    module.named_metadata["!llvm.dbg.cu"] = "!{" + ", ".join([*units, unit]) + "}"
    module.named_metadata["!llvm.module.flags"] = (
        "!{" + module.node('!{i32 2, !"Debug Info Version", i32 3}') + "}"
    )
    for name in [name for name in module.symbols if module.has_body(name)]:
        function = module.function(name)
        if "dbg" not in function.metadata:
            fields = f'name: "{name}", file: {file}, unit: {unit}, {_MINIMAL["DISubprogram"]}'
            function.metadata["dbg"] = scope = module.node(f"distinct !DISubprogram({fields})")
            for line, instruction in enumerate(_counted(function), 1):
                instruction.metadata["dbg"] = module.node(f"!DILocation(line: {line}, scope: {scope})")
            module.define(function)
