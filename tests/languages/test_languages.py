"""Build the self-checking Rust and Fortran programs here as docs/supported.md says, and run them."""

import shutil
from pathlib import Path

import pytest
from toolchain import ENZYMPY, NEWEST, ROOT, run

from enzympy.ir.module import Module
from enzympy.runtime.models.rust_names import allocator

HERE = Path(__file__).parent
FLANG = shutil.which("flang-22")
needs_rust = pytest.mark.skipif(not (shutil.which("rustc") and NEWEST), reason="needs rustc and clang")
needs_flang = pytest.mark.skipif(not FLANG, reason="needs flang 22")


def programs(suffix):
    found = [path for path in sorted(HERE.glob("*" + suffix)) if path.stem != "check"]
    return pytest.mark.parametrize("source", found, ids=lambda path: path.stem)


def run_rust(source, level, folder):
    ir, libraries = folder / "program.ll", run("rustc", "--print", "target-libdir").strip()
    options = ("-C", f"opt-level={level}", "-C", "prefer-dynamic", *["-g"] * (level == "0"))
    run("rustc", "--edition=2021", *options, "--emit=llvm-ir", source, "-o", ir)
    run(*ENZYMPY, "-enzyme", ir, "-filetype=obj", "-o", folder / "program.o")
    standard = next(Path(libraries).glob("libstd-*.so"))
    run(
        *NEWEST.cc, folder / "program.o", standard, f"-Wl,-rpath,{libraries}", "-lm", "-o", folder / "program"
    )
    return run(folder / "program")


def run_fortran(source, level, folder):
    run(FLANG, "-c", ROOT / "enzympy/include/enzyme.f90", cwd=folder)
    run(FLANG, f"-O{level}", "-S", "-emit-llvm", source, "-o", "program.ll", cwd=folder)
    run(*ENZYMPY, "-enzyme", folder / "program.ll", "-o", folder / "differentiated.ll")
    run(FLANG, "differentiated.ll", "enzyme.o", "-o", "program", cwd=folder)
    return run(folder / "program")


@needs_rust
@pytest.mark.parametrize("level", "03", ids=["debug", "release"])
@programs(".rs")
def test_rust(source, level, tmp_path):
    run_rust(source, level, tmp_path)


@needs_flang
@pytest.mark.parametrize("level", "02", ids=["O0", "O2"])
@programs(".f90")
def test_fortran(source, level, tmp_path):
    run_fortran(source, level, tmp_path)


@needs_rust
def test_rust_example(tmp_path):
    assert run_rust(ROOT / "examples/rosenbrock.rs", "3", tmp_path) == "minimum at [1.0000, 1.0000, 1.0000]\n"


@needs_rust
def test_rust_refusal_has_a_remedy_in_rust(tmp_path):
    source = tmp_path / "outside.rs"
    program = f"""#[path = "{ROOT}/enzympy/include/enzyme.rs"] mod enzyme;
        unsafe extern "C" {{ safe fn elsewhere(x: f32) -> f32; }}
        #[inline(never)] fn f(x: f32) -> f32 {{ elsewhere(x) }}
        fn main() {{ enzyme::gradient(|x| f(x[0]), &[2.0]); }}"""
    source.write_text(program)
    with pytest.raises(AssertionError, match=r"(?s)@elsewhere has no body.*static __enzyme_inactivefn"):
        run_rust(source, "0", tmp_path)


@needs_flang
def test_shadow_with_other_strides_stops_the_program(tmp_path):
    with pytest.raises(AssertionError, match="differ in shape or strides"):
        run_fortran(HERE / "wrong" / "strided_shadow.f90", "2", tmp_path)


@needs_flang
def test_fortran_example(tmp_path):
    printed = run_fortran(ROOT / "examples/heat.f90", "2", tmp_path)
    assert printed.split() == ["gradient:", "0.6250", "0.9375", "1.0000", "0.9375", "0.6250"]


@needs_rust
def test_name_of_the_allocator_follows_from_the_version(tmp_path):
    """A debug build that only uses `Vec` never mentions it."""
    names = []
    for body in ("Box<u8> { Box::new(1) }", "u8 { 1 }"):
        options = ("-O", "--crate-type=lib", "--emit=llvm-ir", "-o", tmp_path / "f.ll")
        run("rustc", *options, "-", input=f"#[no_mangle] pub fn f() -> {body}")
        text = (tmp_path / "f.ll").read_text()
        names.append(allocator(Module(text), "alloc"))
        assert (f"@{names[-1]}(" in text) == ("Box" in body)
    assert names[0] == names[1]
