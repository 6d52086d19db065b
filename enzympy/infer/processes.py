"""Runs each chain in a process of its own, so that a model may use globals, and may crash."""

import ctypes
import faulthandler
import os
import signal
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count, takewhile
from multiprocessing.connection import Connection, Pipe, wait
from typing import BinaryIO, NoReturn, cast

import numpy as np
from numpy.typing import NDArray

from enzympy.diagnostics import EnzympyError, ErrorKind
from enzympy.infer.building import Program
from enzympy.infer.settings import Settings
from enzympy.llvm.isolate import scratch_file

_BATCH_SECONDS, _BATCH_CELLS = 0.05, 1 << 22
"""Draws are handed over about this often. An interrupt loses only those of the last batch."""


@dataclass
class Chain:
    number: int
    sites: list[str] = field(default_factory=list)
    batches: list[NDArray[np.float64]] = field(default_factory=list)
    iterations: int = 0
    seconds: float = 0.0
    """Of processor time."""


@dataclass
class _Worker:
    chain: Chain
    process: int
    log: BinaryIO


def run(
    program: Program, settings: Settings, on_progress: Callable[[Chain], None]
) -> tuple[list[Chain], bool]:
    """The chains, and whether they were interrupted."""
    chains = [Chain(number) for number in range(settings.chains)]
    waiting, running = chains[::-1], dict[Connection, _Worker]()
    processors = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    try:
        while waiting or running:
            while waiting and len(running) < (settings.threads or processors or 1):
                _fork(program, settings, waiting.pop(), running)
            for pipe in cast(list[Connection], wait(list(running))):
                chain = running[pipe].chain
                try:
                    sites, rows, chain.iterations, chain.seconds = pipe.recv()
                except (EOFError, OSError):
                    pipe.close()
                    _finish(running.pop(pipe), settings)
                    continue
                chain.sites = chain.sites or sites
                chain.batches.append(rows)
                on_progress(chain)
    except KeyboardInterrupt:
        return chains, True
    finally:
        for pipe, worker in running.items():
            os.kill(worker.process, signal.SIGKILL)
            os.waitpid(worker.process, 0)
            pipe.close()
            worker.log.close()
    return chains, False


def _fork(program: Program, settings: Settings, chain: Chain, running: dict[Connection, _Worker]) -> None:
    (receiver, sender), log = Pipe(duplex=False), scratch_file()
    ctypes.CDLL(None).fflush(None)
    # An interrupt is for the parent alone, once that knows of the child.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        with warnings.catch_warnings():  # The child takes none of the locks that other threads may hold.
            warnings.filterwarnings("ignore", r".*\bfork\(\)")
            process = os.fork()
        if process == 0:
            for pipe in (receiver, *running):
                pipe.close()
            faulthandler.disable()  # A crash is the model's, and the parent reports it.
            os.dup2(log.fileno(), 2)
            _work_and_exit(program, settings, chain.number, sender)
        running[receiver] = _Worker(chain, process, log)
        sender.close()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _work_and_exit(program: Program, settings: Settings, number: int, pipe: Connection) -> NoReturn:
    status, libc = 1, ctypes.CDLL(None)
    try:
        own_seed = ctypes.c_uint(hash((settings.seed, number)))  # For samplers that use the C library's.
        libc.srand(own_seed), libc.srand48(ctypes.c_long(own_seed.value))
        native, began = settings.for_chain(program.method, number), time.process_time()
        chain = program.start(ctypes.byref(native))
        seconds = time.process_time() - began
        names = takewhile(
            lambda name: name is not None, (program.column_name(chain, index) for index in count())
        )
        sites = [name.decode(errors="replace") for name in names]
        columns, done, batch = len(program.statistics) + len(sites), 0, 1
        while left := settings.warmup + settings.draws - done:
            batch = min(batch, left)
            rows = np.zeros((max(0, min(batch, done + batch - settings.warmup)), columns))
            address, began = rows.ctypes.data, time.process_time()
            program.advance(chain, batch, address)
            taken = time.process_time() - began
            done, seconds = done + batch, seconds + taken
            pipe.send((sites if done == batch else [], rows, done, seconds))
            batch = max(
                1, min(4 * batch, int(batch * _BATCH_SECONDS / (taken + 1e-9)), _BATCH_CELLS // columns)
            )
        status = 0
    except Exception as error:
        os.write(2, f"enzympy: {error!r}\n".encode())
    finally:
        libc.fflush(None)
        os._exit(status)


def _finish(worker: _Worker, settings: Settings) -> None:
    status = os.waitstatus_to_exitcode(os.waitpid(worker.process, 0)[1])
    with worker.log as log:
        log.seek(0)
        said, ours, message = log.read().rpartition(b"enzympy: ") if status == 1 else (log.read(), b"", b"")
    os.write(2, said if ours or not message else message)
    if ours:
        reason, _, hint = message.decode(errors="replace").strip().partition("; ")
        raise EnzympyError(reason, hint=hint, kind=ErrorKind.RUN_TIME)
    if worker.chain.iterations < settings.warmup + settings.draws:
        how = (
            f"was stopped by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
        )
        raise EnzympyError(
            f"the model {how} in chain {worker.chain.number + 1}",
            hint="check its indices against the data, and that no local array is too large for the stack",
            kind=ErrorKind.RUN_TIME,
        )
