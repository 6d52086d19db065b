"""`enzympy-cc` builds what clang builds, and finds in other files what a derivative needs."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from toolchain import CLANGS, NEWEST
from wrapper_commands import environment, shell

from enzympy.wrapper.attributes import translate
from enzympy.wrapper.command import Command

HERE = Path(__file__).parent
SQUARE = """#include <enzyme/enzyme.h>
#include <stdio.h>
double square(double x) { return x * x; }
int main(void) { printf("%g\\n", __enzyme_autodiff((void *)square, 3.0)); }
"""


@pytest.fixture
def folder(tmp_path):
    copy = shutil.copytree(HERE / "project", tmp_path / "a project")
    (copy / "square.c").write_text(SQUARE)
    (copy / "plain.c").write_text('#include "empty.h"\nint main(void) { return 0; }\n')
    (copy / "bad.c").write_text("int x = y;\n")
    (copy / "empty.h").write_text("")
    return copy


@pytest.mark.parametrize(
    ("compiler", "flags", "archive", "libraries"),
    [
        (CLANGS[0], "-O0 -g", "rcsT", "libparts.a"),
        (NEWEST, "-O2 -fPIC -flto -Wall -Werror", "rcs", "-L. -Wl,-Bstatic -lparts -Wl,-Bdynamic"),
    ],
    ids=["oldest", "newest"],
)
def test_derivatives_reach_into_other_files(compiler, flags, archive, libraries, folder):
    script = f"""
        enzympy-cc -std=c2x {flags} -c main.c library.c requests.c rules.c unused.c
        ar {archive} libparts.a requests.o library.o rules.o unused.o
        rm *.c
        enzympy-cc main.o {libraries} -o program
        ./program"""
    assert shell(script, folder, env=environment(compiler)) == "0 wrong\n"


def test_virtual_functions_and_templates_of_other_files(folder):
    script = "enzympy-c++ -std=c++17 -O1 -g shapes.cpp growth.cpp && ./a.out"
    assert shell(script, folder, env=environment(CLANGS[0])) == "once 12 10 27\n"


def test_a_gradient_through_an_adaptive_solver_of_boost(tmp_path):
    rows = shell(f"enzympy-c++ -O1 '{HERE}/odeint.cpp' && ./a.out", tmp_path).splitlines()
    gradient, exact = zip(*(map(float, row.split()) for row in rows), strict=True)
    assert len(gradient) == 3
    assert gradient == pytest.approx(exact, rel=1e-7)


def test_ordinary_tools_take_the_objects(folder):
    script = (
        "enzympy-cc -O2 -c square.c && ar rcs square.a square.o && cc square.a && ./a.out && nm -s square.a"
    )
    printed = shell(script, folder)
    assert printed.startswith("6\n") and "square in square.o" in printed and "__enzyme" not in printed
    assert b".enzympy" not in (folder / "a.out").read_bytes()


def test_an_object_that_was_changed_is_not_compiled_again(folder):
    (folder / "extra.c").write_text(
        '#include <stdio.h>\n__attribute__((constructor)) void hi() { puts("hi"); }'
    )
    script = """enzympy-cc -c square.c && cc -c extra.c && ld -r square.o extra.o -o both.o
        enzympy-cc both.o -mllvm -enzyme-fast-math=0 && ./a.out"""
    assert shell(script, folder) == "hi\n6\n"


def test_a_shared_library_from_a_response_file_with_the_options_of_enzyme(folder):
    (folder / "square.c").rename(folder / "it's square.c")
    options = r"""-shared -fPIC "it's square.c" -o lib\ square.so -O1 -fplugin=/opt/ClangEnzyme-19.so
        -Xclang -load -Xclang ClangEnzyme-19.so -mllvm -enzyme-loose-types -Wl,-mllvm,-enzyme-inline=1
        -Wl,--load-pass-plugin=LLDEnzyme-19.so"""
    (folder / "options").write_bytes(options.replace("\n", "\r\n").encode("utf-8-sig"))
    assert shell("enzympy-cc @options && cc './lib square.so' && ./a.out", folder) == "6\n"


def test_assembly_and_standard_input_are_differentiated_too(folder):
    (folder / "square.c").write_text("__attribute__((enzyme_inactive)) void unused(void);\n" + SQUARE)
    assert (
        shell("enzympy-cc -S -x c - -o - < square.c > out.s && enzympy-cc out.s && ./a.out", folder) == "6\n"
    )


@pytest.mark.parametrize(
    "use",
    [
        "-c -MD plain.c && cat plain.d",
        "-MMD plain.c -o built && cat built.d",
        "-S -MMD -MP -MF listed plain.c && cat listed && grep -c main plain.s",
        "-E plain.c",
        "-dumpmachine",
        "-Werror -c -x c /dev/null -o /dev/null",
        "-Werror -c -x assembler /dev/null -o empty.o",
        "--coverage -g -gsplit-dwarf -c plain.c -o named.o && ls named.*",
        "-c bad.c || echo $?",
        "-c missing.c || echo $?",
    ],
)
def test_other_uses_give_what_clang_gives(use, folder):
    twin = shutil.copytree(folder, folder.with_name("twin"))
    assert shell(f"enzympy-cc {use}", folder) == shell(f"{NEWEST.cc[0]} {use}", twin)
    assert sorted(os.listdir(folder)) == sorted(os.listdir(twin))


def test_an_error_at_the_link_shows_the_source_line(folder):
    (folder / "model.c").write_text(
        "double outside(double);\ndouble nowhere(double x) {\n  return outside(x);\n}"
    )
    script = "enzympy-cc -O2 -c model.c unused.c && mkdir build && cd build && enzympy-cc ../*.o -shared"
    printed = shell(script, folder, status=1)
    assert printed.startswith("../model.c:3:10: error: @outside has no body")
    assert "return outside(x);" in printed and "called from @never_called at ../unused.c:5" in printed
    assert "hint: compile the file that defines it with enzympy-cc" in printed
    assert not os.listdir(folder / "build")


def test_a_definition_that_the_linker_bypasses_is_not_differentiated(folder):
    (folder / "model.c").write_text("double nowhere(double x) { return x; }")
    printed = shell("enzympy-cc -shared -fPIC model.c unused.c -Wl,--wrap=nowhere", folder, status=1)
    assert "@nowhere has no body" in printed


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("enzympy-cc -c square.c -mllvm -enzyme-fast-mat", "-enzyme-fast-math"),
        (
            "sed -i s/3.0/3.0,1/ square.c; enzympy-cc -c square.c",
            "square.c:4:33: error: 1 operand is left over",
        ),
        ("enzympy-cc plain.c -o", "argument to `-o` is missing"),
        ("echo @loop > loop; enzympy-cc @loop", "includes itself"),
        ("ENZYMPY_CLANG=no-such-clang enzympy-cc plain.c", "ENZYMPY_CLANG is `no-such-clang`"),
        ("ENZYMPY_CLANG=enzympy-cc enzympy-cc plain.c", "not a clang"),
        ("ENZYMPY_CLANG=gcc enzympy-cc plain.c", "not a clang"),
        ("echo '[[enzyme::inactive]] void f();' > m.cppm; enzympy-c++ -c m.cppm", "m.cppm is a C++ module"),
    ],
)
def test_bad_input_gets_a_message(command, message, folder):
    printed = shell(command, folder, status=1)
    assert message in printed and "Traceback" not in printed
    assert not (folder / "square.o").exists()


def test_a_file_without_requests_loads_nothing_heavy(folder):
    program = "import sys; sys.path += sys.argv.pop().split(':'); from enzympy.wrapper.cli import cc; "
    program += "print(cc(), {'re', 'typing', 'click', 'llvmlite'} & set(sys.modules))"
    assert (
        shell(f'"{sys.executable}" -S -c "{program}" plain.c "{HERE.parent.parent}"', folder) == "0 set()\n"
    )


def test_only_the_options_of_enzyme_are_taken_out():
    kept = "-mllvm -inline-threshold=9 -Xclang -load -Xclang Other.so -I Enzyme -DX=-enzyme-y Enzyme.c"
    command = Command(f"-Xclang -mllvm -Xclang -enzyme-a {kept} -mllvm=-enzyme-b=1 --enzympy-c".split())
    assert command.words() == kept.split()
    assert command.settings == ["-enzyme-a", "-enzyme-b=1", "--enzympy-c"]


def test_attributes_are_translated_only_where_they_are_attributes():
    untouched = b"""extern int enzyme_nofree; // [[enzyme::inactive]]
        puts("__attribute__((enzyme_inactive))"); f(a[b[enzyme_nofree]]);
        __attribute__((annotate("enzyme_inactive"), section("enzyme_nofree"))) int x;"""
    assert translate(untouched) == untouched
    assert translate(b"[[nodiscard, enzyme::nofree]]") == b'[[nodiscard, clang::annotate("enzyme_nofree")]]'
    assert translate(b"#if __has_attribute(enzyme_inactive)") == b"#if __has_attribute(annotate)"
