"""Runs the `RUN:` lines of each file under tests/lit, in bash, as LLVM's lit does.

    %s  the file        %t        a scratch path    %clang    the newest clang
    %S  its directory   %%        a percent sign    %clangxx  the same, for C++

`not COMMAND` succeeds if the command fails without crashing. A line that ends in a backslash goes
on in the next `RUN:` line. Files in a directory named Inputs are not tests.
"""

import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from toolchain import ENZYMPY, NEWEST, ROOT

PRELUDE = f"""
set -o pipefail
enzympy() {{ {shlex.join(ENZYMPY)} "$@"; }}
FileCheck() {{ {shlex.quote(sys.executable)} -m filecheck "$@"; }}
not() {{ "$@"; local status=$?; ((0 < status && status < 126)); }}
"""


def is_lit_test(path):
    return (
        path.is_relative_to(ROOT / "tests" / "lit")
        and path.suffix in {".ll", ".c", ".cpp", ".test"}
        and "Inputs" not in path.parts
    )


class LitFile(pytest.File):
    def collect(self):
        yield LitTest.from_parent(self, name=self.path.stem)


class LitTest(pytest.Item):
    def runtest(self):
        commands = (
            "\n".join(re.findall(r"\bRUN:(.*)", self.path.read_text())).replace("\\\n", "").splitlines()
        )
        if not commands:
            pytest.fail("no RUN: line", pytrace=False)
        with tempfile.TemporaryDirectory() as scratch:
            for command in commands:
                self._run(self._substitute(command.strip(), Path(scratch)), scratch)

    def _substitute(self, command, scratch):
        if "%clang" in command and not NEWEST:
            pytest.skip("needs clang")
        words = {"s": [self.path], "S": [self.path.parent], "t": [scratch / "t"], "%": ["%"]}
        if NEWEST:
            words |= {"clang": NEWEST.cc, "clangxx": NEWEST.cxx}
        return re.sub(r"%(clangxx|clang|[sSt%])", lambda name: shlex.join(map(str, words[name[1]])), command)

    def _run(self, command, directory):
        done = subprocess.run(
            ["bash", "-c", PRELUDE + command],
            cwd=directory,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=600,
        )
        if done.returncode:
            pytest.fail(
                f"{command}\nexit status {done.returncode}\n{done.stdout}{done.stderr}", pytrace=False
            )

    def repr_failure(self, excinfo):
        failed = excinfo.errisinstance(pytest.fail.Exception)
        return str(excinfo.value) if failed else super().repr_failure(excinfo)

    def reportinfo(self):
        return self.path, 0, self.path.name
