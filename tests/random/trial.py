"""Build one random program through a differentiator, run it, and say what became of it."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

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

    def failure(self, program):
        """Return None if the program is right."""
        with TemporaryDirectory() as folder:
            source, before, after, executable = (
                f"{folder}/{name}" for name in (f"random.{program.language}", "in.ll", "out.ll", "random")
            )
            Path(source).write_text(program.source())
            compiler = self.clang.cc if program.language == "c" else self.clang.cxx
            flags = [f"-O{self.level}", "-w", f"-I{HERE}", *program.flags, *self.flags]
            link = [*self.clang.cxx, f"-O{self.level}", "-w", *self.link_flags]
            stages = {
                "does not compile": [*compiler, *flags, "-S", "-emit-llvm", source, "-o", before],
                "refused": self.tool and [*self.tool, before, "-o", after],
                "does not link": [*link, after if self.tool else before, "-o", executable],
                "wrong": [executable],
            }
            failures = (attempt(kind, command) for kind, command in stages.items() if command)
            return next(filter(None, failures), None)


def attempt(kind, command):
    try:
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
