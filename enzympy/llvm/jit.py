"""Running a module's code in this process."""

import ctypes
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import count

import llvmlite.binding as llvm

from enzympy.diagnostics import EnzympyError
from enzympy.llvm.optimize import parse
from enzympy.llvm.target import hide_foreign_features, native_layout

# What a C++ compiler links by default. libgcc_s has the JIT's thread-local storage.
_LIBRARIES = (
    ["libc++.1.dylib"] if sys.platform == "darwin" else ["libm.so.6", "libgcc_s.so.1", "libstdc++.so.6"]
)

# The JIT keeps an `atexit` list of its own, which the C library's `exit` knows nothing of.
_ATEXIT = """
declare i32 @__cxa_atexit(ptr, ptr, ptr)
define i32 @enzympy.atexit(ptr %handler) {
  %status = call i32 @__cxa_atexit(ptr %handler, ptr null, ptr null)
  ret i32 %status
}
"""

# Code for `bfloat` calls these, which libgcc has only from version 13. They round to nearest, ties to even.
BFLOAT_ROUNDING = """
define bfloat @__truncsfbf2(float %x) {
  %bits = bitcast float %x to i32
  %upper = lshr i32 %bits, 16
  %odd = and i32 %upper, 1
  %half = add i32 %odd, 32767
  %sum = add i32 %bits, %half
  %rounded = lshr i32 %sum, 16
  %nan = fcmp uno float %x, 0.0
  %chosen = select i1 %nan, i32 32704, i32 %rounded
  %short = trunc i32 %chosen to i16
  %result = bitcast i16 %short to bfloat
  ret bfloat %result
}
define bfloat @__truncdfbf2(double %x) {
  %near = fptrunc double %x to float
  %back = fpext float %near to double
  %wanted = bitcast double %x to i64
  %got = bitcast double %back to i64
  %overshot = icmp ugt i64 %got, %wanted
  %inexact = icmp ne i64 %got, %wanted
  %bits = bitcast float %near to i32
  %step = zext i1 %overshot to i32
  %towards.zero = sub i32 %bits, %step
  %sticky = zext i1 %inexact to i32
  %odd = or i32 %towards.zero, %sticky
  %narrow = bitcast i32 %odd to float
  %result = call bfloat @__truncsfbf2(float %narrow)
  ret bfloat %result
}
"""

_NUMBERS = count()
_Main = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.POINTER(ctypes.c_char_p), ctypes.c_void_p)
_Register = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)


def run_main(text: str, arguments: Sequence[str], libraries: Sequence[str] = ()) -> None:
    """Become the program: run its constructors, `main` and destructors, and exit with its status."""
    definition = re.search(r"^define (.*)@main\(", text, re.MULTILINE)
    if not definition:
        raise EnzympyError("there is no `main` to run", hint="add the file that defines it to the inputs")
    load_libraries(libraries)
    module = for_this_machine(text)
    destructors = _expose_destructors(module)
    sys.stdout.flush()
    program = link(module, ["main", "enzympy.atexit", *destructors], {})
    for name in destructors:
        _Register(program["enzympy.atexit"])(program[name])
    libc = ctypes.CDLL(None)
    argv = (ctypes.c_char_p * (len(arguments) + 1))(*map(os.fsencode, arguments), None)
    status = _Main(program["main"])(len(arguments), argv, ctypes.c_void_p.in_dll(libc, "environ"))
    libc.exit(0 if definition[1].endswith("void ") else status)


def link(module: llvm.ModuleRef, exports: Iterable[str], imports: Mapping[str, int]) -> llvm.ResourceTracker:
    """Compile a module and run its constructors. `imports` are addresses from modules linked before."""
    text = str(module)
    undefined = [each for each in _undefined(module) if imports.keys().isdisjoint(spellings(each.name))]
    weak = [value for value in undefined if value.linkage == llvm.Linkage.external_weak]
    _refuse_if_used([value.name for value in undefined if value.linkage != llvm.Linkage.external_weak], text)
    builder = (
        llvm.JITLibraryBuilder().add_ir(_with_null_for(weak, module)).add_ir(_ATEXIT).add_current_process()
    )
    if "bfloat" in text and "@__truncsfbf2(" not in text:
        builder.add_ir(BFLOAT_ROUNDING)
    for name in exports:
        builder.export_symbol(name)
    for name, address in imports.items():
        builder.import_symbol(name, address)
    try:
        return builder.link(_compiler(), f"program{next(_NUMBERS)}")
    except RuntimeError:  # The JIT has printed the cause.
        raise EnzympyError("the JIT cannot link this program", hint="use -filetype=obj") from None


def spellings(name: str) -> tuple[str, str]:
    """What the JIT calls a symbol: as a rule, and if it is thread-local."""
    return name, f"__emutls_v.{name}"


@cache
def _compiler() -> llvm.LLJIT:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    return llvm.create_lljit_compiler()


def load_libraries(libraries: Sequence[str]) -> None:
    for library in [*_LIBRARIES, *libraries]:
        try:
            llvm.load_library_permanently(library)
        except RuntimeError as error:
            raise EnzympyError(f"cannot load a library: {error}") from None


def for_this_machine(text: str) -> llvm.ModuleRef:
    module = parse(hide_foreign_features(text))
    host = llvm.get_process_triple()
    if llvm.get_triple_parts(module.triple).Arch != llvm.get_triple_parts(host).Arch:
        raise EnzympyError(f"code for {module.triple} cannot run on {host}", hint="use -filetype=obj")
    module.data_layout = native_layout(host)
    for function in module.functions:
        if function.name == "atexit" and function.is_declaration:
            function.name = "enzympy.atexit"
    return module


def _undefined(module: llvm.ModuleRef) -> list[llvm.ValueRef]:
    """The declarations that no loaded library defines."""
    libraries = ctypes.CDLL(None)
    return [
        value
        for value in [*module.functions, *module.global_variables]
        if value.is_declaration
        and not value.name.startswith(("llvm.", "enzympy.atexit", "__dso_handle"))
        and not hasattr(libraries, value.name.removeprefix("\1"))
    ]


def _refuse_if_used(undefined: Sequence[str], text: str) -> None:
    # The one mention of an unused symbol is its declaration.
    missing = [name for name in undefined if len(re.findall(rf'@"?{re.escape(name)}(?![-\w.$])', text)) > 1]
    if missing:
        raise EnzympyError(
            f"cannot run: no definition of {', '.join(missing)}",
            hint="add -enzyme"
            if any("__enzyme_" in name for name in missing)
            else "add the file that has it to the inputs, or its library with -dlopen",
        )


def _with_null_for(symbols: Sequence[llvm.ValueRef], module: llvm.ModuleRef) -> str:
    """A linker leaves an undefined weak symbol null, but the JIT takes address 0 for a failure."""
    for index, symbol in enumerate(symbols):
        symbol.name = f"enzympy.null.{index}"
    text = re.sub(r"\n(declare [^@\n]*)?@enzympy\.null\..*", "", str(module))
    return re.sub(r"@enzympy\.null\.\d+", "null", text)


def _expose_destructors(module: llvm.ModuleRef) -> list[str]:
    """The functions of `llvm.global_dtors`, made external. The last is to run first."""
    lists = "".join(str(each) for each in module.global_variables if each.name == "llvm.global_dtors")
    entries = re.findall(r'i32 (\d+), ptr @"?([^",]+)', lists)
    names = [name for _, name in sorted(entries, key=lambda entry: int(entry[0]))]
    for name in names:
        module.get_function(name).linkage = "external"
    return names
