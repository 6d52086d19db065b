"""The object files of one link, and which of them the linker will take each symbol from."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from enzympy.diagnostics import EnzympyError
from enzympy.ir.module import Module
from enzympy.llvm.isolate import LLVMError
from enzympy.llvm.read import read_bitcode
from enzympy.wrapper.elf import Carried, ObjectFile
from enzympy.wrapper.linking import THIN_ARCHIVE
from enzympy.wrapper.toolchain import read_file

ARCHIVES = (b"!<arch>\n", THIN_ARCHIVE)
_HEADER = 60


@dataclass(eq=False)
class Unit:
    """An object file, on its own or in an archive."""

    name: str
    content: bytes
    carried: Carried | None
    is_loaded: bool = True
    """The linker takes a member of an archive only if something needs it."""

    @cached_property
    def symbols(self) -> tuple[dict[str, bool], set[str]]:
        parsed = ObjectFile.parse(self.content)
        return parsed.symbols() if parsed else ({}, set())

    @cached_property
    def text(self) -> str:
        assert self.carried
        try:
            return read_bitcode(self.carried.bitcode) + self.carried.added
        except LLVMError as error:
            hint = "compile it with a clang from version 15 to 22"
            raise EnzympyError(f"cannot read the IR of {self.name}: {error}", hint=hint) from None

    @cached_property
    def module(self) -> Module:
        return Module(self.text)

    def mentions(self, pattern: re.Pattern[bytes]) -> bool:
        """A quick test that does not read the IR, and may say yes wrongly."""
        return bool(
            self.carried and any(map(pattern.search, (self.carried.bitcode, self.carried.added.encode())))
        )


def members(path: str, archive: bytes) -> Iterator[tuple[str, bytes]]:
    """The name and content of each member. A thin archive only has the paths of its members."""
    at, long_names = len(THIN_ARCHIVE), b""
    while (size := archive[at + 48 : at + 58].strip()).isdigit():
        name, at = archive[at : at + 16].rstrip(), at + _HEADER
        is_table = name in (b"/", b"//", b"/SYM64/")
        is_inside = is_table or not archive.startswith(THIN_ARCHIVE)
        content = archive[at : at + int(size) * is_inside]
        at += len(content) + len(content) % 2
        if name == b"//":
            long_names = content
        elif not is_table:
            name = (
                long_names[int(name[1:]) :].partition(b"\n")[0]
                if name[1:].isdigit() and name[:1] == b"/"
                else name
            )
            text = os.fsdecode(name.removesuffix(b"/"))
            yield text, content if is_inside else read_file(os.path.join(os.path.dirname(path), text))


def resolve(units: Sequence[Unit], roots: Iterable[str]) -> dict[str, Unit]:
    """Mark the members that get loaded, and return the unit that defines each symbol."""
    offered = _definitions([unit for unit in units if not unit.is_loaded])
    loaded = [unit for unit in units if unit.is_loaded]
    defined = set(_definitions(loaded))
    needed = [*roots, *(name for unit in loaded for name in sorted(unit.symbols[1]))]
    for name in needed:
        if name not in defined and (member := offered.get(name)):
            member.is_loaded = True
            defined.update(member.symbols[0])
            needed += sorted(member.symbols[1])
    return offered | _definitions([unit for unit in units if unit.is_loaded])


def _definitions(units: Sequence[Unit]) -> dict[str, Unit]:
    """The first strong definition wins, or else the first weak one."""
    found: dict[str, Unit] = {}
    for strength in (True, False):
        for unit in units:
            for name, is_strong in unit.symbols[0].items():
                if is_strong == strength:
                    found.setdefault(name, unit)
    return found
