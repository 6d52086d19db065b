"""Other targets and the other C++ library, on some of the programs of tests/programs."""

from pathlib import Path

import pytest
from toolchain import AARCH64, ENZYMPY, NEWEST, QEMU, ROOT, run

PROGRAMS = ROOT / "tests/programs"
pytestmark = pytest.mark.skipif(NEWEST is None, reason="needs clang")


def differentiate(source, flags, folder, *options):
    compiler = NEWEST.cc if source.suffix == ".c" else NEWEST.cxx
    run(*compiler, *flags, "-O2", "-S", "-emit-llvm", source, "-o", folder / "in.ll")
    output = folder / ("out.o" if options else "out.ll")
    run(*ENZYMPY, "-enzyme", folder / "in.ll", *options, "-o", output)
    return output


@pytest.mark.skipif(not (AARCH64 and QEMU), reason="needs qemu-user and an AArch64 C library")
@pytest.mark.parametrize(
    "name", ["math/c_complex_numbers.c", "library/ordered_containers.cpp", "library/input_overwrites.cpp"]
)
def test_aarch64_linux(name, tmp_path):
    output = differentiate(PROGRAMS / name, AARCH64, tmp_path)
    run(*NEWEST.cxx, *AARCH64, output, "-o", tmp_path / "program")
    run(*QEMU, tmp_path / "program")


@pytest.mark.skipif(not list(Path("/usr/lib").glob("llvm-22/include/c++/v1")), reason="needs libc++ 22")
@pytest.mark.parametrize(
    "name",
    ["smart_pointers", "sorting_and_heaps", "input_overwrites", "keyed_by_strings", "strings_and_streams"],
)
def test_libcxx(name, tmp_path):
    output = differentiate(PROGRAMS / f"library/{name}.cpp", ["-stdlib=libc++", "-std=c++20"], tmp_path)
    run(*NEWEST.cxx, "-stdlib=libc++", output, "-o", tmp_path / "program")
    run(tmp_path / "program")


WITHOUT_HEADERS = """
void *realloc(void *, unsigned long), free(void *);
void __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
double sin(double), cos(double), lgamma(double);
static void f(double *x, int n) {
  double *history = 0;
  for (int i = 0; i < n; i++) {
    history = realloc(history, (i + 1) * sizeof *history);
    history[i] = *x = sin(*x) * cos(lgamma(*x));
  }
  *x *= history[n / 2];
  free(history);
}
void both(double *x, double *dx, int n) {
  __enzyme_autodiff(f, x, dx, n);
  __enzyme_fwddiff(f, x, dx, n);
}
"""


@pytest.mark.parametrize("target", ["arm64-apple-macosx14", "x86_64-apple-macosx14"])
def test_macos(target, tmp_path):
    source = tmp_path / "in.c"
    source.write_text(WITHOUT_HEADERS)
    run(
        *NEWEST.cc,
        f"--target={target}",
        "-c",
        differentiate(source, [f"--target={target}"], tmp_path),
        cwd=tmp_path,
    )
    by_clang = (tmp_path / "out.o").read_bytes()
    by_us = differentiate(source, [f"--target={target}"], tmp_path, "-filetype=obj").read_bytes()
    for content in (by_clang, by_us):
        assert content.startswith(bytes.fromhex("cffaedfe"))  # Mach-O
        assert b"_malloc_size\0" in content
        assert b"usable_size" not in content and b"__enzyme_" not in content
