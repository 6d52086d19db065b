"""Build one random program through a differentiator, run it, and say what became of it."""

import os
import re
import signal
import subprocess
import sys
import traceback
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, mkstemp

from toolchain import ENZYMPY, NEWEST, Clang

HERE = Path(__file__).parent
HANG = 120  # seconds


@dataclass(frozen=True)
class Failure:
    kind: str
    output: str

    def __str__(self):
        """The kind, and the line of output that says most."""
        exceptions = re.findall(r"(?m)^[\w.]+Error\b.*", self.output)
        lines = exceptions[-1:] or self.output.strip().splitlines() or [""]
        return f"{self.kind}: {lines[0][:160]}"


@dataclass(frozen=True)
class Trial:
    """With no tool, the program is only compiled and run."""

    level: str
    tool: tuple[str, ...] = (*ENZYMPY, "-enzyme")
    clang: Clang = NEWEST
    flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
    headers: str = ""
    """For a long run, a folder for precompiled headers. The tool is then forked, not started."""

    def failure(self, program):
        """Return None if the program is right."""
        with TemporaryDirectory() as folder:
            source, before, after, executable = (
                f"{folder}/{name}" for name in (f"random.{program.language}", "in.ll", "out.ll", "random")
            )
            Path(source).write_text(program.source())
            compiler = self.clang.cc if program.language == "c" else self.clang.cxx
            flags = [f"-O{self.level}", "-w", f"-I{HERE}", *program.flags, *self.flags]
            if self.headers and program.language == "cpp":
                flags += ["-include-pch", precompiled(self.headers, *compiler, *flags)]
            link = [*self.clang.cxx, f"-O{self.level}", "-w", *self.link_flags]
            stages = {
                "does not compile": [*compiler, *flags, "-S", "-emit-llvm", source, "-o", before],
                "refused": self.tool and [*self.tool, before, "-o", after],
                "does not link": [*link, after if self.tool else before, "-o", executable],
                "wrong": [executable],
            }
            failures = (
                attempt(kind, command, bool(self.headers)) for kind, command in stages.items() if command
            )
            return next(filter(None, failures), None)


@cache
def precompiled(folder, *command):
    handle, path = mkstemp(".pch", dir=folder)
    os.close(handle)
    subprocess.run(
        [*command, "-x", "c++-header", HERE / "prelude.h", "-fpch-instantiate-templates", "-o", path],
        check=True,
    )
    return path


def run_forked(arguments):
    """The enzympy command without the time that Python takes to start and import it."""
    from enzympy import cli
    from enzympy.passes import registry  # noqa: F401

    with TemporaryFile("w+", errors="replace") as output:
        if not (child := os.fork()):
            status = 1
            try:
                for descriptor in (1, 2):
                    os.dup2(output.fileno(), descriptor)
                signal.setitimer(signal.ITIMER_PROF, HANG)  # A busy machine is not a hang.
                sys.argv, sys.stderr = ["enzympy", *arguments], sys.__stderr__
                cli.main()
            except SystemExit as stop:
                status = stop.code or 0
            except BaseException:
                traceback.print_exc()
            finally:
                sys.stderr.flush()
                os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        output.seek(0)
        return subprocess.CompletedProcess(arguments, status, "", output.read())


def attempt(kind, command, fork):
    try:
        if fork and tuple(command[: len(ENZYMPY)]) == ENZYMPY:
            done = run_forked(command[len(ENZYMPY) :])
        else:
            done = subprocess.run(command, check=False, capture_output=True, errors="replace", timeout=HANG)
    except subprocess.TimeoutExpired:
        return Failure("timed out", " ".join(command))
    output = done.stderr + done.stdout
    if done.returncode < 0 or "Traceback" in output:
        return Failure(
            "program crashed" if kind == "wrong" else "tool crashed", output or str(done.returncode)
        )
    if done.returncode:
        return Failure("primal differs" if output.startswith("plain call") else kind, output)
    return None
