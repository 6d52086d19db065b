"""From the files that a user names to one module of IR.

To add a language, give its suffix a reader in `READERS`. Where its functions are not called as C's are,
the reader also returns their signatures; see `Signature`.
"""

import os
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from enzympy.diagnostics import EnzympyError
from enzympy.driver.inputs import Input, link_inputs, read_input

if TYPE_CHECKING:
    from enzympy.api.engine import Engine
    from enzympy.api.signatures import Signature

FilePath = str | os.PathLike[str]
Signatures = Mapping[str, "Callable[[Engine], Signature]"]
"""By the name of a function, what makes its signature when it is first asked for."""

# As in the benchmarks: loops stay as they were written, and no call that has a rule is inlined.
_FOR_DERIVATIVES = ("-O2", "-Xclang", "-disable-llvm-passes", "-fno-math-errno", "-fPIC")
_FOR_MESSAGES = ("-gline-tables-only", "-fno-discard-value-names")


class Source(NamedTuple):
    text: str
    """The module, as LLVM 22 prints it."""
    inputs: Sequence[Input] = ()
    """What errors quote."""
    signatures: Signatures = MappingProxyType({})


def _read_ir(path: str, flags: Sequence[str]) -> Source:
    found = read_input(path)
    return Source(found.module, [found])


def _compile(path: str, flags: Sequence[str]) -> Source:
    clang = next(filter(shutil.which, [f"clang-{n}" for n in range(22, 14, -1)]), "clang")
    include = str(Path(__file__).parent.with_name("include"))
    with TemporaryDirectory() as folder:
        output = os.path.join(folder, "module.ll")
        words = [*_FOR_DERIVATIVES, *_FOR_MESSAGES, *flags, "-S", "-emit-llvm", "-o", output, path]
        done = subprocess.run([clang, "-idirafter", include, *words], capture_output=True, text=True)
        if done.returncode:
            raise EnzympyError(f"cannot compile {path}:\n{done.stderr.strip()}")
        return Source(read_input(output).module)


READERS: dict[str, Callable[[str, Sequence[str]], Source]] = dict.fromkeys(
    [".c", ".cc", ".cpp", ".cxx", ".c++", ".C"], _compile
)
"""By suffix, what reads a file, given the user's compiler flags. Any other file is LLVM IR."""


def read(*paths: FilePath, flags: Sequence[str] = ()) -> Source:
    """Read and link files of IR, bitcode or source code. `flags` go to the compiler."""
    if not paths:
        raise TypeError("name at least one file")
    names = [os.fspath(path) for path in paths]
    sources = [READERS.get(Path(name).suffix, _read_ir)(name, flags) for name in names]
    return Source(
        link_inputs([Input(name, None, each.text, None) for name, each in zip(names, sources, strict=True)]),
        [each for source in sources for each in source.inputs],
        {name: make for source in sources for name, make in source.signatures.items()},
    )
