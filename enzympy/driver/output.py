"""Writing the result, so that a failure leaves an existing file as it was."""

import os
import sys
from contextlib import suppress

from enzympy.diagnostics import EnzympyError


def write_output(path: str, content: bytes) -> None:
    try:
        if path == "-":
            sys.stdout.flush()
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
        elif os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe cannot be replaced.
            with open(path, "wb") as device:
                device.write(content)
        else:
            _replace(os.path.realpath(path), content)
    except OSError as error:
        raise EnzympyError(
            f"cannot write {'the output' if path == '-' else path}: {error.strerror}"
        ) from None


def _replace(path: str, content: bytes) -> None:
    partial = os.path.join(os.path.dirname(path), f".enzympy-{os.urandom(6).hex()}")
    try:
        with open(partial, "xb") as file:
            file.write(content)
        with suppress(FileNotFoundError):
            os.chmod(partial, os.stat(path).st_mode)
        os.replace(partial, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(partial)
