"""Debug information in its older forms."""

import re

from enzympy.spelling.syntax import declare, rewrite_lines, split_list


def records_to_calls(text: str) -> str:
    """`#dbg_value(..., !location)` becomes `call void @llvm.dbg.value(...), !dbg !location`."""
    declarations = {}

    def as_call(record: str) -> str:
        start = record.index("(")
        name = f"llvm.dbg.{record[:start].strip().removeprefix('#dbg_')}"
        *operands, location = split_list(record, start)[0]
        declarations[name] = f"declare void @{name}({', '.join(['metadata'] * len(operands))})"
        return f"  call void @{name}(metadata {', metadata '.join(operands)}), !dbg {location}"

    return declare(rewrite_lines(text, "#dbg_", as_call), declarations)


def plain_label(line: str) -> str:
    return re.sub(r", (column|isArtificial): \w+", "", line)


def unknown_location(record: str) -> str:
    """The record of a variable whose location an older LLVM cannot describe."""
    if "#dbg_" not in record:
        return record
    start = record.index("(")
    _, variable, expression, *_, location = split_list(record, start)[0]
    fragment = "".join(re.findall(r"DW_OP_LLVM_fragment, \d+, \d+", expression))
    return f"    #dbg_value(i1 poison, {variable}, !DIExpression({fragment}), {location})"


def retain_only_locals(text: str) -> str:
    """Reading old bitcode moves a function's `using` declarations to where old LLVM rejects them."""
    imports = set(re.findall(r"\n(!\d+) = (?:distinct )?!DIImportedEntity", text))
    retained = set(re.findall(r"retainedNodes: (!\d+)", text))

    def filtered(node: re.Match[str]) -> str:
        if node[1] not in retained:
            return node[0]
        return f"\n{node[1]} = !{{{', '.join(each for each in node[2].split(', ') if each not in imports)}}}"

    return re.sub(r"\n(!\d+) = !\{(.*)\}", filtered, text)
