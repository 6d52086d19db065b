"""`python zig_clang.py cc|c++ ARGUMENT...`: the clang in PyPI's ziglang, made to behave like any other."""

import subprocess
import sys
import tempfile
from pathlib import Path

language, *arguments = sys.argv[1:]

# Unasked, zig turns on a sanitizer, the host's features and debug information.
plain = ["-fno-sanitize=undefined", "-mcpu=baseline", "-Qunused-arguments"]
if not any(argument.startswith("-g") for argument in arguments):
    plain.append("-g0")

with tempfile.TemporaryDirectory() as scratch:
    piped = Path(scratch, "output")  # Nor does it know `-o -`.
    if "-o" in arguments and arguments[output := arguments.index("-o") + 1] == "-":
        arguments[output] = piped
    status = subprocess.call([sys.executable, "-m", "ziglang", language, *plain, *arguments])
    if piped.exists():
        sys.stdout.buffer.write(piped.read_bytes())
sys.exit(status)
