"""Build each self-checking C and C++ program below this folder through enzympy, and run it.

A program is right when it exits with 0; check.h makes one in a dozen lines. Those in every_compiler/
are built by each clang at each level, the others by the newest clang at -O0 and -O2. All of them also
run under AddressSanitizer. Two kinds of comment line change the build:

    // flags: -g -ffast-math     more options for the compiler
    // with: parts/other.c       more sources for enzympy to link; a parts/ folder holds no programs
"""

import re
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from toolchain import CLANGS, EIGEN, ENZYMPY, NEWEST, ROOT, run

HERE = Path(__file__).parent
PROGRAMS = sorted(
    path for path in HERE.rglob("*") if path.suffix in (".c", ".cpp") and path.parent.name != "parts"
)

# The sanitizer instruments only functions that ask for it, and generated functions do not.
SANITIZE = ("-O1", "-fsanitize=address", "-mllvm", "-force-attribute=sanitize_address")

pytestmark = pytest.mark.skipif(NEWEST is None, reason="needs clang")


def name(source):
    return source.relative_to(HERE).as_posix()


def directive(source, key):
    return " ".join(re.findall(rf"(?m)^// {key}: (.*)", source.read_text())).split()


def compile_to_ir(source, clang, flags, folder):
    ir = folder / f"{source.stem}.ll"
    run(*(clang.cc if source.suffix == ".c" else clang.cxx), *flags, "-S", "-emit-llvm", source, "-o", ir)
    return ir


def link_and_run(clang, link_flags, folder):
    run(*clang.cxx, *link_flags, "-pthread", folder / "differentiated.ll", "-o", folder / "program")
    run(folder / "program")


def build_and_run(source, clang, level, link_flags, folder):
    flags = [f"-O{level}", f"-I{HERE}", f"-I{ROOT}/enzympy/include", *directive(source, "flags")]
    if "<Eigen/" in source.read_text():
        if EIGEN is None:
            pytest.skip("needs Eigen")
        flags.append(f"-I{EIGEN}")
    sources = [source, *(source.parent / part for part in directive(source, "with"))]
    inputs = [compile_to_ir(each, clang, flags, folder) for each in sources]
    run(*ENZYMPY, "-enzyme", *inputs, "-o", folder / "differentiated.ll")
    link_and_run(clang, link_flags, folder)


def builds():
    for source in PROGRAMS:
        everywhere = source.parent.name == "every_compiler"
        for clang in CLANGS if everywhere else [NEWEST]:
            for level in "0123" if everywhere else "02":
                yield pytest.param(source, clang, level, id=f"{name(source)}-{clang}-O{level}")


@cache
def has_sanitizer():
    with TemporaryDirectory() as folder:
        try:
            run(*NEWEST.cxx, *SANITIZE, "-x", "c++", "-", "-o", f"{folder}/empty", input="int main() {}")
            run(f"{folder}/empty")
        except AssertionError:
            return False
    return NEWEST.version >= 19


@pytest.fixture
def sanitize():
    if not has_sanitizer():
        pytest.skip("needs clang 19 or newer with AddressSanitizer's run-time library")
    return SANITIZE


@pytest.mark.parametrize(("source", "compiler", "level"), list(builds()))
def test_program(source, compiler, level, tmp_path):
    # Eigen's solvers are so large that one more round of optimisation would double the time.
    is_large = source.parent.name == "eigen"
    build_and_run(source, compiler, level, ["-O0" if is_large else f"-O{level}"], tmp_path)
    if compiler is NEWEST and level == "2" and has_sanitizer():
        link_and_run(compiler, SANITIZE, tmp_path)


def test_the_sanitizer_watches_generated_code(sanitize, tmp_path):
    with pytest.raises(AssertionError, match="heap-buffer-overflow"):
        build_and_run(HERE / "parts" / "shadow_too_short.c", NEWEST, "2", sanitize, tmp_path)


def test_the_header_notices_a_lost_derivative(tmp_path):
    with pytest.raises(AssertionError, match=r"(?s)reverse derivative: got.*forward derivative: got"):
        build_and_run(HERE / "parts" / "fine_staircase.c", NEWEST, "2", [], tmp_path)
