"""From the files that a user names to one module of IR.

To add a language, give its suffix a reader in `READERS`. Where its functions are not called as C's are,
the reader also returns their signatures; see `Signature`.
"""

import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

import click

from enzympy.diagnostics import EnzympyError
from enzympy.driver.inputs import Input, link_inputs, parse_input, read_input
from enzympy.driver.report import describe
from enzympy.llvm.host import LOCK
from enzympy.wrapper.command import Command
from enzympy.wrapper.compiling import Compilation
from enzympy.wrapper.toolchain import SETTING, Failed, Toolchain

if TYPE_CHECKING:
    from enzympy.api.engine import Engine
    from enzympy.api.signatures import Signature

FilePath = str | os.PathLike[str]
Signatures = Mapping[str, "Callable[[Engine], Signature]"]
"""By the name of a function, what makes its signature when it is first asked for."""

# As in the benchmarks: loops stay as they were written, and no call that has a rule is inlined.
_FOR_DERIVATIVES = ("-O2", "-Xclang", "-disable-llvm-passes", "-fno-math-errno", "-fPIC")
_FOR_MESSAGES = ("-gline-tables-only", "-fno-discard-value-names")


@contextmanager
def describing_errors(inputs: Sequence[Input] = (), module: str = "") -> Iterator[None]:
    """Give errors the text that the command would print."""
    try:
        yield
    except EnzympyError as error:
        text = click.unstyle(describe(error, inputs, module))
        error.args = (re.sub("^enzympy: error: |(?<=: )error: ", "", text, count=1),)
        raise


@contextmanager
def _reading() -> Iterator[None]:
    """IR is read in a child process. That needs no lock but LLVM's, so other threads are no danger to it."""
    with LOCK, describing_errors(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r".*\bfork\(\)")
        yield


class Source(NamedTuple):
    text: str
    """The module, as LLVM 22 prints it."""
    inputs: Sequence[Input] = ()
    """What errors quote."""
    signatures: Signatures = MappingProxyType({})

    @staticmethod
    @_reading()
    def parse(text: str) -> "Source":
        """Read LLVM IR from a string."""
        found = parse_input(text.encode(), "<string>")
        return Source(found.module, [found])

    @staticmethod
    @_reading()
    def read(*paths: FilePath, flags: Sequence[str] = ()) -> "Source":
        """Read and link files of IR, bitcode or source code. `flags` go to the compiler."""
        if not paths:
            raise TypeError("name at least one file")
        if isinstance(flags, str):
            raise TypeError("flags must be a list of strings")
        names = [os.fspath(path) for path in paths]
        sources = [READERS.get(Path(name).suffix, _read_ir)(name, flags) for name in names]
        return Source(
            link_inputs(
                [Input(name, None, each.text, None) for name, each in zip(names, sources, strict=True)]
            ),
            [each for source in sources for each in source.inputs],
            {name: make for source in sources for name, make in source.signatures.items()},
        )


def _read_ir(path: str, flags: Sequence[str]) -> Source:
    found = read_input(path)
    return Source(found.module, [found])


def _compile(path: str, flags: Sequence[str]) -> Source:
    try:
        toolchain = Toolchain(is_cxx=not path.endswith(".c"))
    except Failed:
        hint = f"install one, name it in {SETTING}, or install enzympy with its `clang` extra"
        raise EnzympyError(f"found no clang to compile {path} with", hint=hint) from None
    with toolchain:
        output, source = toolchain.scratch("module.ll"), os.path.join("." * path.startswith("-"), path)
        command = Command([*_FOR_DERIVATIVES, *_FOR_MESSAGES, *flags, source])
        compilation = Compilation(toolchain, command, command.inputs[-1])
        trial = compilation.attempt(["-S", "-emit-llvm", "-fno-color-diagnostics", "-o", output])
        if trial.status:
            raise EnzympyError(f"cannot compile {path}:\n{trial.messages.decode(errors='replace').strip()}")
        return Source(read_input(output).module)


def _read_mlir(path: str, flags: Sequence[str]) -> Source:
    from enzympy.api import mlir_signatures  # xDSL is slow to import.

    text, signatures = mlir_signatures.read(path)
    return Source(text, (), signatures)


READERS: dict[str, Callable[[str, Sequence[str]], Source]] = {
    **dict.fromkeys([".c", ".cc", ".cpp", ".cxx", ".c++", ".C"], _compile),
    ".mlir": _read_mlir,
}
"""By suffix, what reads a file, given the user's compiler flags. Any other file is LLVM IR."""
