"""Each clang compiles what LLVM 22 made of its IR, and the program still does the same."""

import re
import subprocess
from pathlib import Path

import pytest
from toolchain import EIGEN, ENZYMPY, NEWEST, run

from enzympy.diagnostics import EnzympyError
from enzympy.llvm.read import read_text
from enzympy.spelling.producer import bitcode_version, text_version
from enzympy.spelling.respell import respell

HERE = Path(__file__).parent
CXX_FLAGS = ["-std=c++17", *(["-DWITH_EIGEN", f"-I{EIGEN}"] if EIGEN else [])]


def silently(*command):
    """LLVM only warns as it drops debug information that it finds invalid."""
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def output_of(compiler, module):
    silently(*compiler, "-g", "-Wno-override-module", module, "-lm", "-o", module.with_suffix(""))
    return run(module.with_suffix(""))


@pytest.mark.parametrize(
    ("source", "flags", "variable"),
    [
        ("kernels.c", ["-S", "-O1", "-march=native", "-ffast-math"], b"exponent"),
        ("kernels.c", ["-c", "-O0", "-Xclang", "-disable-O0-optnone"], b"exponent"),
        ("library.cpp", ["-S", "-O1", "-march=native", *CXX_FLAGS], b"shapes"),
        ("library.cpp", ["-c", "-O1", "-std=c++17"], b"shapes"),
    ],
    ids=["c-text", "c-bitcode", "c++-text", "c++-bitcode"],
)
def test_a_program_survives_o3(clang, source, flags, variable, tmp_path):
    compiler = clang.cxx if source.endswith(".cpp") else clang.cc
    suffix = ".ll" if "-S" in flags else ".bc"
    before, after = tmp_path / f"before{suffix}", tmp_path / f"after{suffix}"
    run(*compiler, *flags, "-g", "-emit-llvm", HERE / source, "-o", before)
    silently(*ENZYMPY, "-O3", before, "-o", after)
    assert output_of(compiler, after) == output_of(compiler, before)
    assert b"\0" + variable + b"\0" in after.with_suffix("").read_bytes()


def test_the_version_can_be_chosen(clang, tmp_path):
    newest, spelled = tmp_path / "newest.ll", tmp_path / "spelled.ll"
    run(*NEWEST.cc, "-O2", "-g", "-ffast-math", "-S", "-emit-llvm", HERE / "kernels.c", "-o", newest)
    silently(*ENZYMPY, newest, f"-llvm-version={clang.version}", "-o", spelled)
    assert output_of(clang.cc, spelled) == output_of(NEWEST.cc, newest)


def test_lowered_intrinsics_compute_what_llvm_22_does(clang, tmp_path):
    source, spelled = HERE / "new_in_llvm_22.ll", tmp_path / "spelled.ll"
    silently(*ENZYMPY, source, f"-llvm-version={clang.version}", "-o", spelled)
    assert output_of(clang.cc, spelled) == run(*ENZYMPY, source, "-run")


@pytest.mark.parametrize(
    ("effects", "version", "expected"),
    [
        ("none", 15, "readnone"),
        ("argmem: read", 15, "argmemonly readonly"),
        ("argmem: read, inaccessiblemem: write", 15, "inaccessiblemem_or_argmemonly"),
        ("read, argmem: readwrite", 15, None),
        ("errnomem: write", 15, "writeonly"),
        ("argmem: read, errnomem: write", 20, "memory(write, argmem: read, inaccessiblemem: none)"),
        ("target_mem0: read", 21, "memory(none, inaccessiblemem: read)"),
    ],
)
def test_memory_effects_are_never_understated(effects, version, expected):
    text = respell(read_text(f"declare void @f(ptr) memory({effects})"), version)
    assert re.findall(r"attributes #0 = \{ (.*) \}", text) == ([expected] if expected else [])


def test_intrinsics_that_the_x86_back_end_of_llvm_22_fails_on():
    text = read_text("""
        define i32 @main() {
          %parts = call <2 x i32> @llvm.vector.partial.reduce.add(
              <2 x i32> <i32 1, i32 2>, <4 x i32> <i32 4, i32 8, i32 16, i32 32>)
          %last = call i32 @llvm.experimental.vector.extract.last.active(
              <2 x i32> %parts, <2 x i1> splat (i1 true), i32 0)
          ret i32 %last
        }""")
    done = subprocess.run([*ENZYMPY, "-run"], input=respell(text, 19), text=True, timeout=60)
    assert done.returncode == 2 + 8 + 32


def test_names_and_strings_that_look_like_syntax_are_kept():
    lines = ['@"x nneg " = global [16 x i8] c" captures(none) "', "@range = global i32 0"]
    text = respell(read_text("\n".join(lines)), 15)
    assert all(line in text for line in lines)


def test_what_has_no_older_spelling_is_refused():
    text = read_text("define void @f(ptr %p) { atomicrmw usub_sat ptr %p, i32 1 monotonic  ret void }")
    assert "usub_sat" in respell(text, 20)
    with pytest.raises(EnzympyError, match="LLVM 19 has no way to say `atomicrmw usub_sat`"):
        respell(text, 19)


@pytest.mark.parametrize(
    ("producer", "version"),
    [
        ("Debian clang version 19.1.7 (3)", 19),
        ("Apple clang version 15.0.0 (clang-1500.3.9.4)", 16),
        ("flang-new version 18.1.8", 18),
        ("rustc version 1.81.0 (eeb90cda1 2024-09-04)", 18),
        ("rustc version 1.82.0 (f6e511eec 2024-10-15)", 19),
        ("a compiler of my own", None),
    ],
)
def test_the_producer_gives_the_version(producer, version):
    assert text_version(f'!llvm.ident = !{{!0}}\n!0 = !{{!"{producer}"}}\n') == version


def test_bitcode_gives_its_version_without_an_ident(clang, tmp_path):
    run(*clang.cc, "-fno-ident", "-c", "-emit-llvm", HERE / "kernels.c", "-o", tmp_path / "a.bc")
    assert bitcode_version((tmp_path / "a.bc").read_bytes()) == clang.version
