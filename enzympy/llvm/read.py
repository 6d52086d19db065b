"""Text or bitcode in, LLVM 22's canonical text out. Bad input raises `LLVMError`."""

import re
from collections.abc import Sequence

import llvmlite.binding as llvm

from enzympy.llvm.isolate import isolated
from enzympy.llvm.optimize import parse, run_passes
from enzympy.llvm.target import native_layout

_NUMBERED_TYPE = re.compile(r"^%\d+ = type ", re.MULTILINE)


def read_text(text: str) -> str:
    return isolated(lambda: _print(parse(text))).decode()


def read_bitcode(bitcode: bytes) -> str:
    def work() -> bytes:
        module = llvm.parse_bitcode(bitcode, llvm.create_context())
        module.verify()
        return _print(module)

    return isolated(work).decode()


def link(texts: Sequence[str]) -> str:
    def work() -> bytes:
        context = llvm.create_context()
        first, *others = (llvm.parse_assembly(text, context) for text in texts)
        for other in others:
            first.link_in(other)
        first.verify()
        return _print(first)

    return isolated(work).decode()


def _print(module: llvm.ModuleRef) -> bytes:
    module.name = "<string>"
    module.triple = module.triple or llvm.get_process_triple()
    module.data_layout = module.data_layout or native_layout(module.triple)
    text = str(module)
    return (_name_types(text) if _NUMBERED_TYPE.search(text) else text).encode()


def _name_types(text: str) -> str:
    """Linking leaves some structs with numbers, which would change from one module of ours to the next."""
    # Once values have names, only types have numbers. The pass skips `optnone` functions.
    text = run_passes(text.replace(" optnone ", ' "optnone" '), ["instnamer"]).replace('"optnone"', "optnone")
    return re.sub(r'"[^"]*"|%(\d+)\b', lambda found: f"%unnamed.{found[1]}" if found[1] else found[0], text)
