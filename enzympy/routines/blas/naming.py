"""The spellings and calling conventions of BLAS and LAPACK: reads a call, and makes others like it."""

import re
from typing import NamedTuple

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.types import DOUBLE, FLOAT, I8, I32, I64, PTR, VOID, Type
from enzympy.ir.values import Instruction, Value
from enzympy.routines.blas.numbers import NO, Number

_NAME = re.compile(
    r"(cblas_|LAPACKE_|)(i?)(?:d(?=znrm2)|s(?=cnrm2))?([sdcz])([a-z0-9]+?)(_sub|_work|)(_?64_?|_|)"
)
ROW_MAJOR, COLUMN_MAJOR = 101, 102
_SCALARS = ("alpha", "beta")
_ARRAYS = ("a", "b", "c", "x", "y", "ap", "w", "work", "iwork", "ipiv", "info", "result")


class _Option(NamedTuple):
    """Its values when it is off and on."""

    letters: str
    codes: tuple[int, int]


_OPTIONS = {
    "trans": _Option("NT", (111, 112)),
    "uplo": _Option("UL", (121, 122)),
    "diag": _Option("NU", (131, 132)),
    "side": _Option("LR", (141, 142)),
    "jobz": _Option("NV", (0, 0)),
}
_CONJUGATE = _Option("CR", (113, 114))
"""With and without transposition. The second is OpenBLAS's own."""


class Flag(NamedTuple):
    """An option of a call that is being made."""

    name: str
    is_on: Value
    conjugates: Value = NO


class Naming(NamedTuple):
    prefix: str
    letter: str
    routine: str
    variant: str
    suffix: str
    integer: Type

    @staticmethod
    def of(call: Instruction) -> "Naming | None":
        found = _NAME.fullmatch(call.callee)
        if not found:
            return None
        prefix, index, letter, routine, variant, suffix = found.groups()
        is_wide = "64" in suffix or bool(prefix and any(each.type is I64 for each in call.arguments))
        return Naming(prefix, letter, index + routine, variant, suffix, I64 if is_wide else I32)

    @property
    def element(self) -> Type:
        return FLOAT if self.letter in "sc" else DOUBLE

    @property
    def parts(self) -> int:
        return 2 if self.letter in "cz" else 1

    def parameters(self, reference: str) -> list[str]:
        """From those of the reference implementation."""
        names = reference.split()
        if not self.prefix:
            return names
        has_layout = "a" in names or "ap" in names
        hidden = ("info",) if self.variant == "_work" else ("info", "work", "lwork", "iwork", "liwork")
        names = ["layout"] * has_layout + [name for name in names if name not in hidden]
        return names + ["result"] * (self.variant == "_sub")

    def _type(self, name: str) -> Type:
        if not self.prefix or name in _ARRAYS or (name in _SCALARS and self.parts > 1):
            return PTR
        return self._value_type(name)

    def _value_type(self, name: str) -> Type:
        if name.removeprefix("real_") in _SCALARS:
            return self.element
        if name[:5] in _OPTIONS:
            return I32 if self.prefix == "cblas_" else I8
        return I32 if name == "layout" else self.integer

    def fits(self, call: Instruction, names: list[str]) -> bool:
        """Fortran adds the length of each string, and C callers often leave those out."""
        given, lengths = call.arguments[: len(names)], call.arguments[len(names) :]
        strings = 0 if self.prefix else sum(name[:5] in _OPTIONS for name in names)
        return len(lengths) in (0, strings) and [each.type for each in given] == list(map(self._type, names))

    def read(self, b: Builder, name: str, argument: Value) -> tuple[Value, ...]:
        """The value of an argument, in its parts."""
        if name == "real_alpha":
            return b.load(self.element, argument) if argument.type is PTR else argument, zero(self.element)
        if name in _ARRAYS or argument.type is not PTR:
            return (argument,)
        return Number.load(b, self._value_type(name), self.parts if name in _SCALARS else 1, argument).parts

    def is_on(self, b: Builder, name: str, given: Value) -> Value:
        option = _OPTIONS[name[:5]]
        is_on = self._equals(b, given, option, 1)
        return b.binary("or", is_on, self._equals(b, given, _CONJUGATE, 0)) if "trans" in name else is_on

    def conjugates(self, b: Builder, trans: Value) -> Value:
        if self.parts == 1:
            return NO
        return b.binary("or", self._equals(b, trans, _CONJUGATE, 0), self._equals(b, trans, _CONJUGATE, 1))

    def _equals(self, b: Builder, given: Value, option: _Option, index: int) -> Value:
        if given.type is I8:
            return b.compare("eq", b.binary("and", given, ~32), ord(option.letters[index]))
        return b.compare("eq", given, option.codes[index])

    def call(
        self, b: Builder, routine: str, *arguments: Value | Number | Flag, matrices: bool = True
    ) -> None:
        """Call a routine of BLAS in column-major order. LAPACKE stands on the Fortran one."""
        is_c = self.prefix == "cblas_"
        suffix = self.suffix if self.prefix != "LAPACKE_" else "_64_" if "64" in self.suffix else "_"
        name = f"{'cblas_' * is_c}{self.letter}{routine}{suffix}"
        values = [self._passed(b, each, is_c) for each in arguments]
        lengths = [] if is_c else [number(I64, 1) for each in arguments if isinstance(each, Flag)]
        if b.module.is_function(name) and len(b.module.declaration(name).parameters) == len(values):
            lengths = []
        b.call(
            name,
            VOID,
            *[number(I32, COLUMN_MAJOR)] * (is_c and matrices),
            *values,
            *lengths,
            suffix="nounwind",
        )

    def _passed(self, b: Builder, argument: Value | Number | Flag, is_c: bool) -> Value:
        if isinstance(argument, Number):
            if is_c and self.parts == 1:
                return argument.real
            argument.store(slot := b.local(types.array(self.parts, self.element)))
            return slot
        if isinstance(argument, Flag):
            options, type_ = (_OPTIONS[argument.name], _CONJUGATE), I32 if is_c else I8
            (off, on), (conjugate, _) = (each.codes if is_c else map(ord, each.letters) for each in options)
            argument = b.select(
                argument.is_on, b.select(argument.conjugates, number(type_, conjugate), on), off
            )
        elif argument.type is PTR:
            return argument
        elif is_c:
            return b.resize(argument, self.integer)
        # An integer stays 64 bits wide: a library whose name hides that it wants only 32 reads the low ones.
        if not is_c:
            b.store(argument, slot := b.local(argument.type))
            return slot
        return argument
