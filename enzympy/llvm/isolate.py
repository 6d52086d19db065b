"""Surviving LLVM, which ends the process on some bad input instead of returning an error."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, NoReturn


class LLVMError(Exception):
    """What LLVM said as it gave up."""


def scratch_file() -> BinaryIO:
    if sys.platform == "linux":
        return open(os.memfd_create("enzympy"), "w+b")
    import tempfile  # Slow to import.

    return tempfile.TemporaryFile()


@contextmanager
def stderr_into(log: BinaryIO) -> Iterator[None]:
    """Divert file descriptor 2, which LLVM writes to directly."""
    saved = os.dup(2)
    os.dup2(log.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        log.seek(0)


def isolated(work: Callable[[], bytes]) -> bytes:
    """Do `work` in a child process. An error, an abort and a crash all become `LLVMError`."""
    with scratch_file() as result, scratch_file() as log:
        child = os.fork()
        if child == 0:
            _work_and_exit(work, result, log)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        log.seek(0)
        said = log.read().decode(errors="replace")
        if status:
            raise LLVMError(said.strip() or "LLVM crashed")
        sys.stderr.write(said)
        result.seek(0)
        return result.read()


def _work_and_exit(work: Callable[[], bytes], result: BinaryIO, log: BinaryIO) -> NoReturn:
    status = 1
    try:
        os.dup2(log.fileno(), 2)
        result.write(work())
        result.flush()
        status = 0
    except Exception as error:
        os.write(2, str(error).encode())
    finally:
        os._exit(status)
