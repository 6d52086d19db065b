"""The command as a user meets it: mistakes, odd files, and what it leaves behind."""

import os
import pty
import select
import subprocess
import sys

import pytest
from toolchain import ENZYMPY, NEWEST, ROOT, run

from enzympy.driver.inputs import MAX_BYTES, MAX_NESTING
from enzympy.llvm.optimize import SINGLE_PASSES

TRIPLE = ROOT / "tests/lit/driver/Inputs/triple.ll"


def refusal(*arguments, input=b""):
    done = subprocess.run([*ENZYMPY, *arguments], input=input, capture_output=True)
    message = done.stderr.decode()
    assert done.returncode == 1
    assert not done.stdout
    assert "Traceback" not in message
    assert len(message.splitlines()) <= 6
    return message


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-enzyme-lose-types"], "did you mean `-enzyme-loose-types`?"),
        (["-passes=function(instcombin)"], "did you mean `instcombine`?"),
        (["-passes=function(sroa"], "misplaced parenthesis"),
        (["-passes=sroa)"], "misplaced parenthesis"),
        (["-passes=sroa(dce)"], "cannot hold other passes"),
        (["-enzyme-inline-count=many"], "invalid value for -enzyme-inline-count"),
        (["-S=maybe"], "maybe"),
        (["-llvm-version=14"], "15<=x<=22"),
        (["-o"], "-o needs a value"),
        (["-o", "no/such/directory.ll"], "cannot write no/such/directory.ll"),
        (["missing.ll"], "cannot read missing.ll: No such file"),
        (["-run"], "no `main`"),
        (["--", "argument"], "need -run"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(arguments, message):
    assert message in refusal(TRIPLE, *arguments)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n", "is empty"),
        (b"\x7fELF\2\1\1\0\0", "neither LLVM bitcode nor UTF-8 text"),
        (TRIPLE.read_text().encode("utf-16"), "neither LLVM bitcode nor UTF-8 text"),
        (b"declare void @f()\n\0declare void @g()\n", "neither LLVM bitcode nor UTF-8 text"),
        (b"BC\xc0\xde5\x14\0\0", "damaged or cut short"),
        (b'target triple = "abacus"\n', "no back end for the target abacus"),
        (b"@g = external global " + b"{" * 100_000 + b"}" * 100_000, f"limit of {MAX_NESTING}"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(content, message):
    assert message in refusal(input=content)


def test_brackets_in_strings_and_comments_do_not_nest():
    text = f'; {"(" * 999}\n@s = constant [999 x i8] c"{"[" * 999}"\n'
    assert "[" * 999 in run(*ENZYMPY, "-S", input=text)


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.ll", "wb") as file:
        file.truncate(MAX_BYTES + 1)
    assert "larger than the limit" in refusal(tmp_path / "huge.ll")


@pytest.mark.parametrize("cut_at", ["  ret ", "oid @__enzyme_autodiff(ptr noundef", "attributes #0", "!2 ="])
def test_a_truncated_file_is_recognised(cut_at):
    text = run(*NEWEST.cc, "-O2", "-S", "-emit-llvm", ROOT / "examples/projectile.c", "-o", "-")
    assert "cut short" in refusal(input=text[: text.index(cut_at)].encode())


def test_a_truncated_file_that_still_parses_gets_a_warning():
    text = "; ModuleID = 'a.c'\ndefine void @f() #0 {\n  ret void\n}\n"
    assert "cut short" in subprocess.run([*ENZYMPY, "-S"], input=text, capture_output=True, text=True).stderr


def test_line_ends_and_a_byte_order_mark_change_nothing(tmp_path):
    (tmp_path / "windows.ll").write_text(TRIPLE.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert run(*ENZYMPY, "-S", tmp_path / "windows.ll") == run(*ENZYMPY, "-S", TRIPLE)


def test_the_output_is_replaced_through_a_link_and_keeps_its_mode(tmp_path):
    real, link = tmp_path / "real.ll", tmp_path / "link.ll"
    real.touch(0o600)
    link.symlink_to(real)
    run(*ENZYMPY, TRIPLE, "-o", link)
    assert "@triple" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o600
    assert sorted(tmp_path.iterdir()) == [link, real]


def test_every_llvm_pass_runs_and_keeps_the_meaning():
    text = run(*NEWEST.cc, "-O1", "-S", "-emit-llvm", ROOT / "tests/unit/spelling/kernels.c", "-o", "-")
    passes = f"-passes={','.join(SINGLE_PASSES)}"
    assert run(*ENZYMPY, passes, "-run", input=text) == run(*ENZYMPY, "-run", input=text)


def test_version_and_help():
    assert "LLVM 22" in run(*ENZYMPY, "-version")
    assert "-llvm-version N" in run(*ENZYMPY, "--help")


def test_a_plain_run_does_not_import_rich():
    command = [sys.executable, "-X", "importtime", "-m", "enzympy", TRIPLE, "-O2", "-S"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "llvmlite" in imports
    assert " rich" not in imports


def test_a_long_run_shows_progress_on_a_terminal():
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*ENZYMPY, "-disable-output"], stdin=subprocess.PIPE, stderr=terminal, env=environment
    ) as process:
        shown = b""
        while b"read" not in shown and select.select([screen], [], [], 30)[0]:
            shown += os.read(screen, 4096)
        process.communicate(TRIPLE.read_bytes())
    os.close(screen)
    os.close(terminal)
    assert b"read" in shown
    assert process.returncode == 0
