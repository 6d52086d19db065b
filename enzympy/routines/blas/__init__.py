"""BLAS and LAPACK: the table of routines, and what a call of one declares."""

from collections.abc import Mapping
from typing import NamedTuple

from enzympy.ir.builder import Builder
from enzympy.ir.module import Module
from enzympy.ir.types import VOID
from enzympy.ir.values import Instruction, Value
from enzympy.routines.blas import lapack, products, spectra, vectors
from enzympy.routines.blas.naming import Naming
from enzympy.routines.blas.rule import Derivatives, Rule
from enzympy.routines.blas.views import Kind
from enzympy.routines.routine import Array, Routine
from enzympy.routines.site import Site
from enzympy.rules import library
from enzympy.rules.library import Effects


class Row(NamedTuple):
    rule: type[Rule]
    parameters: str
    """As the reference implementation has them."""
    writes: str = ""
    letters: str = "sd"


_PAIR, _ALL = "n x incx y incy", "sdcz"
_TRMV, _TRMM = "uplo trans diag n a lda x incx", "side uplo trans diag m n alpha a lda b ldb"
_GER = "m n alpha x incx y incy a lda"
_SYEV = "jobz uplo n a lda w work lwork"

ROUTINES = {
    "dot": Row(vectors.Dot, _PAIR),
    "dotu": Row(vectors.Dot, _PAIR, "result", "cz"),
    "dotc": Row(vectors.Dot, _PAIR, "result", "cz"),
    "nrm2": Row(vectors.Nrm2, "n x incx", "", _ALL),
    "asum": Row(vectors.Asum, "n x incx"),
    "scal": Row(vectors.Scal, "n alpha x incx", "x", _ALL),
    "dscal": Row(vectors.Scal, "n real_alpha x incx", "x", "z"),
    "sscal": Row(vectors.Scal, "n real_alpha x incx", "x", "c"),
    "axpby": Row(vectors.Axpby, "n alpha x incx beta y incy", "y"),
    "rot": Row(vectors.Rot, f"{_PAIR} alpha beta", "x y"),
    "axpy": Row(vectors.Axpy, "n alpha x incx y incy", "y", _ALL),
    "copy": Row(vectors.Copy, _PAIR, "y", _ALL),
    "swap": Row(vectors.Swap, _PAIR, "x y", _ALL),
    "gemv": Row(products.Gemv, "trans m n alpha a lda x incx beta y incy", "y", _ALL),
    "symv": Row(products.Symv, "uplo n alpha a lda x incx beta y incy", "y"),
    "spmv": Row(products.Symv, "uplo n alpha ap x incx beta y incy", "y"),
    "trmv": Row(products.Trmm, _TRMV, "x"),
    "trsv": Row(products.Trsm, _TRMV, "x"),
    "ger": Row(products.Ger, _GER, "a"),
    "geru": Row(products.Ger, _GER, "a", "cz"),
    "gerc": Row(products.Ger, _GER, "a", "cz"),
    "syr": Row(products.Syr, "uplo n alpha x incx a lda", "a"),
    "syr2": Row(products.Syr2, "uplo n alpha x incx y incy a lda", "a"),
    "gemm": Row(products.Gemm, "transa transb m n k alpha a lda b ldb beta c ldc", "c", _ALL),
    "symm": Row(products.Symm, "side uplo m n alpha a lda b ldb beta c ldc", "c"),
    "syrk": Row(products.Syrk, "uplo trans n k alpha a lda beta c ldc", "c"),
    "syr2k": Row(products.Syr2k, "uplo trans n k alpha a lda b ldb beta c ldc", "c"),
    "trmm": Row(products.Trmm, _TRMM, "b"),
    "trsm": Row(products.Trsm, _TRMM, "b"),
    "lacpy": Row(vectors.Copy, "uplo m n a lda b ldb", "b", _ALL),
    "laset": Row(vectors.Laset, "uplo m n alpha beta a lda", "a"),
    "potrf": Row(lapack.Potrf, "uplo n a lda info", "a info"),
    "potrs": Row(lapack.Potrs, "uplo n nrhs a lda b ldb info", "b info"),
    "posv": Row(lapack.Posv, "uplo n nrhs a lda b ldb info", "a b info"),
    "getrf": Row(lapack.Getrf, "m n a lda ipiv info", "a ipiv info"),
    "getrs": Row(lapack.Getrs, "trans n nrhs a lda ipiv b ldb info", "b info"),
    "gesv": Row(lapack.Gesv, "n nrhs a lda ipiv b ldb info", "a ipiv b info"),
    "potri": Row(lapack.Potri, "uplo n a lda info", "a info"),
    "getri": Row(lapack.Getri, "n a lda ipiv work lwork info", "a work info"),
    "syev": Row(spectra.Syev, f"{_SYEV} info", "a w work info"),
    "syevd": Row(spectra.Syev, f"{_SYEV} iwork liwork info", "a w work iwork info"),
    "trtrs": Row(lapack.Trtrs, "uplo trans diag n nrhs a lda b ldb info", "b info"),
}


def describe(b: Builder, call: Instruction, user: Module) -> Routine | Effects | None:
    """None for any other function, which is refused if something active reaches it."""
    naming = Naming.of(call)
    if naming and naming.routine == "iamax" and call.type.is_integer:
        return library.READS_ONLY
    row = ROUTINES.get(naming.routine) if naming else None
    if not naming or not row or naming.letter not in row.letters:
        return None
    names = naming.parameters(row.parameters)
    if not naming.fits(call, names) or not _returns_its_type(call, naming, row, names):
        return None
    arguments = {
        name.removeprefix("real_"): naming.read(b, name, value)
        for name, value in zip(names, call.operands, strict=False)
    }
    return _Call(naming, row, arguments)


def _returns_its_type(call: Instruction, naming: Naming, row: Row, names: list[str]) -> bool:
    """What a subroutine is declared to return means nothing."""
    if naming.prefix == "LAPACKE_":
        return call.type.is_integer
    if row.writes not in ("", "result") or "result" in names:
        return call.type is VOID or call.type.is_integer
    scalars = {leaf.scalar for _, _, leaf in call.type.leaves()}
    parts = 1 if row.rule is vectors.Nrm2 else naming.parts
    return scalars == {naming.element} and call.type.size == parts * naming.element.size


class _Call(Routine):
    def __init__(self, naming: Naming, row: Row, arguments: Mapping[str, tuple[Value, ...]]) -> None:
        self.naming, self.rule, self.arguments = naming, row.rule, arguments
        positions, written = {name: n for n, name in enumerate(arguments)}, row.writes.split()
        self.arrays = {
            name: Array(
                positions[name],
                naming.element,
                reads=name != "result",
                writes=name in written,
                length=naming.parts if name == "result" else None,
            )
            for name in ("a", "b", "c", "x", "y", "ap", "w", "work", "result")
            if name in positions
        }
        self.scalars = [part for name in ("alpha", "beta") for part in arguments.get(name, ())]
        self.writes = [positions[name] for name in written if name in positions]

    def forward(self, site: Site) -> None:
        rule = self.rule(site, self.naming, self.arguments)
        directions = [Derivatives(rule, direction) for direction in site.directions]
        rule.prepare()
        for derivatives in directions:
            rule.tangent_before(derivatives)
        rule.called(site.primal())
        for derivatives in directions:
            rule.tangent_after(derivatives)

    def augment(self, site: Site) -> None:
        rule = self.rule(site, self.naming, self.arguments)
        for name in dict.fromkeys(view.name for view in rule.inputs_needed()):
            site.preserve(name, rule.views[name].span, is_large=rule.views[name].kind is not Kind.VECTOR)
        rule.called(site.primal())
        for view in rule.outputs_needed():
            site.preserve(view.name, rule.views[view.name].span, is_result=True)

    def reverse(self, site: Site) -> None:
        rule = self.rule(site, self.naming, self.arguments)
        rule.prepare()
        for direction in site.directions:
            rule.adjoint(Derivatives(rule, direction))
