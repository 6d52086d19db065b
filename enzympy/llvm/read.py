"""Text or bitcode in, LLVM 22's canonical text out. Bad input raises `LLVMError`."""

from collections.abc import Sequence

import llvmlite.binding as llvm

from enzympy.llvm.isolate import isolated
from enzympy.llvm.optimize import parse
from enzympy.llvm.target import native_layout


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
    return str(module).encode()
