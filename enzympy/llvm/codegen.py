"""Object code and assembly."""

import llvmlite.binding as llvm

from enzympy.diagnostics import EnzympyError
from enzympy.llvm.isolate import LLVMError, isolated
from enzympy.llvm.optimize import parse
from enzympy.llvm.target import find_target, hide_foreign_features


def compile_module(text: str, level: int, *, assembly: bool = False) -> bytes:
    """Position-independent code, which links into a program and a shared library alike."""

    def work() -> bytes:
        module = parse(hide_foreign_features(text))
        target = find_target(module.triple)
        llvm.initialize_all_asmprinters()
        llvm.initialize_native_asmparser()
        machine = target.create_target_machine(opt=level, reloc="pic", codemodel="default")
        code: bytes = machine.emit_assembly(module).encode() if assembly else machine.emit_object(module)
        return code

    try:
        return isolated(work)
    except LLVMError as error:
        raise EnzympyError(
            f"LLVM cannot generate code for this module: {error}",
            hint="write IR with -S, and compile that with the compiler that made the input",
        ) from None
