"""Build the self-checking programs that call BLAS and LAPACK, and run them with OpenBLAS."""

import os
import re
import shutil
from ctypes.util import find_library
from pathlib import Path

import pytest
from toolchain import CLANGS, ENZYMPY, NEWEST, ROOT, run

HERE = Path(__file__).parent
FLANG = shutil.which("flang-22")
ONE_THREAD = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}

pytestmark = pytest.mark.skipif(
    not (NEWEST and all(map(find_library, ("openblas", "openblas64", "lapacke")))),
    reason="needs clang, LAPACKE, and OpenBLAS with integers of both sizes",
)


def differentiate(compiler, source, *flags, text=None):
    ir = run(*compiler, "-O2", "-w", *flags, "-S", "-emit-llvm", source, "-o", "-", input=text)
    return run(*ENZYMPY, "-enzyme", "-S", "-o", "-", input=ir)


def link_and_run(compiler, ir, folder, *libraries):
    (folder / "program.ll").write_text(ir)
    run(*compiler, "-w", folder / "program.ll", *libraries, "-lm", "-o", folder / "program")
    assert run(folder / "program", env=ONE_THREAD) == ""  # OpenBLAS prints what it finds wrong with a call.


@pytest.mark.parametrize(
    "macros",
    [
        "PRECISION=d CBLAS",
        "PRECISION=s SINGLE SUFFIX=_64_ INTEGER=long",
        "PRECISION=z COMPLEX CBLAS",
        "PRECISION=c SINGLE COMPLEX SUFFIX=_",
    ],
)
def test_every_routine(macros, tmp_path):
    ir = differentiate(NEWEST.cc, HERE / "every_blas_routine.c", *(f"-D{each}" for each in macros.split()))
    libraries = ["-llapacke", "-lopenblas"]
    if "_64_" in macros:  # Debian's library has such integers under the plain names.
        assert not re.search(r"@s[a-z2]+_\(", ir)
        ir, libraries = ir.replace("_64_(", "_("), ["-lopenblas64"]
    link_and_run(NEWEST.cc, ir, tmp_path, *libraries)


def test_programs(tmp_path):
    oldest = CLANGS[0].cxx
    ir = differentiate(oldest, HERE / "blas_in_programs.cpp", f"-I{ROOT}/tests/programs")
    link_and_run(oldest, ir, tmp_path, "-lopenblas")


@pytest.mark.skipif(not FLANG, reason="needs flang 22")
def test_fortran(tmp_path):
    run(FLANG, "-c", ROOT / "enzympy/include/enzyme.f90", cwd=tmp_path)
    ir = run(FLANG, "-O2", "-S", "-emit-llvm", HERE / "least_squares.f90", "-o", "-", cwd=tmp_path)
    derivative = run(*ENZYMPY, "-enzyme", "-S", "-o", "-", input=ir)
    link_and_run([FLANG], derivative, tmp_path, tmp_path / "enzyme.o", "-lopenblas")


GRADIENT = """
#include <cblas.h>
#include <stdlib.h>
void __enzyme_autodiff(void *, ...), dgeqrf_(double *), dgemm(double *, int);
double f(int n, double *restrict a, double *restrict x, double *restrict y) {{ {}; return y[0]; }}
void gradient(int n, double **p) {{ __enzyme_autodiff((void *)f, n, p[0], p[1], p[2], p[3], p[4], p[5]); }}
"""
PRODUCT = "cblas_dgemm(102, 111, 111, n, n, n, 1, {}, n, x, n, 0, y, n)"


def gradient_of(code):
    return differentiate((*NEWEST.cc, "-x", "c"), "-", text=GRADIENT.format(code))


@pytest.mark.parametrize(
    ("code", "copies"),
    [
        (PRODUCT.format("a"), False),
        (f"double *t = calloc(n, 8); *t = *a; {PRODUCT.format('t')}; free(t)", False),
        (PRODUCT.format("a") + "; a[1] = 0", True),
    ],
    ids=["unchanged", "freed", "overwritten"],
)
def test_only_an_overwritten_matrix_is_copied(code, copies):
    derivative = gradient_of(code).partition("define internal void @diffef")[2]
    primal, _, transposed = re.findall(r"call void @cblas_dgemm\(.*?ptr [^%]*(%[\w.]+)", derivative)
    assert (primal != transposed) == copies


@pytest.mark.parametrize(("code", "name"), [("dgeqrf_(a)", "dgeqrf_"), ("dgemm(y, n)", "dgemm")])
def test_other_routines_and_prototypes_are_refused(code, name):
    with pytest.raises(AssertionError, match=f"@{name} has no body and no derivative rule"):
        gradient_of(code)
