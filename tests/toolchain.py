"""The C and C++ compilers that this machine has.

@pytest.mark.parametrize("clang", CLANGS, ids=str)
def test_it(clang, tmp_path):
    run(*clang.cc, "-O2", "-S", "-emit-llvm", "a.c", "-o", tmp_path / "a.ll")
    run(*ENZYMPY, "-enzyme", tmp_path / "a.ll", "-o", tmp_path / "b.ll")
"""

import importlib.util
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENZYMPY = (sys.executable, "-m", "enzympy")
VERSIONS = range(15, 23)


@dataclass(frozen=True)
class Clang:
    name: str
    version: int
    cc: tuple[str, ...]
    cxx: tuple[str, ...]

    def __str__(self):
        return self.name


def run(*command, **settings):
    """Run a command that must succeed, and return its standard output."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=600, **settings)
    if done.returncode:
        raise AssertionError(f"{' '.join(words)}\nexit status {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout


def _probe(name, cc, cxx):
    return Clang(name, int(re.search(r"#define __clang_major__ (\d+)", _macros(cc))[1]), cc, cxx)


def _macros(cc):
    return run(*cc, "-dM", "-E", "-x", "c", "-", input="")


def _find_clangs():
    found = [
        Clang(f"clang-{version}", version, (f"clang-{version}",), (f"clang++-{version}",))
        for version in VERSIONS
        if shutil.which(f"clang-{version}")
    ]
    if not found and shutil.which("clang"):
        found = [clang for clang in [_probe("clang", ("clang",), ("clang++",))] if clang.version in VERSIONS]
    if not found and importlib.util.find_spec("ziglang"):
        zig = (sys.executable, str(ROOT / "tests" / "zig_clang.py"))
        found = [_probe("zig", (*zig, "cc"), (*zig, "c++"))]
    return found


CLANGS = _find_clangs()
"""Every usable clang, oldest first. `make test` installs one if there is none."""

NEWEST = CLANGS[-1] if CLANGS else None

EIGEN = next(
    (
        path
        for path in map(
            Path, ["/usr/include/eigen3", "/usr/local/include/eigen3", "/opt/homebrew/include/eigen3"]
        )
        if path.is_dir()
    ),
    None,
)

QEMU = ("qemu-aarch64",) if shutil.which("qemu-aarch64") else None

AARCH64 = (
    ("--target=aarch64-linux-gnu", "-static", "-fuse-ld=lld", "-Qunused-arguments")
    if Path("/usr/aarch64-linux-gnu/include/c++").is_dir()
    else None
)
"""What makes clang build a program for `QEMU`."""
