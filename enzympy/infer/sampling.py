"""The Python interface."""

import secrets
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from enzympy.api.sources import FilePath, Source
from enzympy.diagnostics import EnzympyError
from enzympy.infer import data as data_files
from enzympy.infer import processes
from enzympy.infer.building import Program
from enzympy.infer.posterior import Posterior
from enzympy.infer.settings import METHODS, Settings
from enzympy.llvm.host import LOCK

Files = FilePath | Sequence[FilePath] | Source
MOST_DIMENSIONS = 10**5
_INCLUDE = Path(__file__).resolve().parent.with_name("include")


def read_source(files: Files, flags: Sequence[str] = ()) -> Source:
    if isinstance(files, Source):
        return files
    paths = files if isinstance(files, Sequence) and not isinstance(files, str) else [files]
    return Source.read(*paths, flags=[f"-I{_INCLUDE}", *flags])


class Sampler:
    """A model with its data, compiled once for any number of runs."""

    def __init__(
        self,
        files: Files,
        model: str | None = None,
        data: data_files.Given = None,
        *,
        method: str = "nuts",
        dimension: int | None = None,
        flags: Sequence[str] = (),
        dlopen: Sequence[str] = (),
        warn: Callable[[str], None] = warnings.warn,
    ) -> None:
        if method not in METHODS:
            raise EnzympyError(f"unknown method {method!r}", hint=f"use one of {', '.join(METHODS)}")
        if dimension is not None and not 1 <= dimension <= MOST_DIMENSIONS:
            raise EnzympyError(f"the dimension is {dimension}, but must be from 1 to {MOST_DIMENSIONS}")
        if dimension is not None and method == "mh":
            raise EnzympyError(
                "a plain log density has nothing for Metropolis-Hastings to propose from", hint="use NUTS"
            )
        values, source = data_files.read(data), read_source(files, flags)
        with LOCK:
            self._program = Program(source.text, model, values, method, dimension, dlopen, warn)

    def run(
        self,
        settings: Settings | None = None,
        on_progress: Callable[[processes.Chain], None] = lambda chain: None,
    ) -> Posterior:
        """After an interrupt, the result holds the draws so far."""
        settings = settings or Settings()
        settings = settings if settings.seed is not None else replace(settings, seed=secrets.randbelow(10**9))
        chains, interrupted = processes.run(self._program, settings, on_progress)
        chains = [chain for chain in chains if any(map(len, chain.batches))]
        if not chains:
            raise KeyboardInterrupt
        for chain in (chain for chain in chains if chain.sites != chains[0].sites):
            odd = min(set(chain.sites) ^ set(chains[0].sites), default=None)
            raise EnzympyError(
                "the sites change between runs: "
                + (f"`{odd}` is only in some" if odd else "their order differs"),
                hint="sample every site in every run, and let the branch choose among their values",
            )
        return Posterior(
            [*self._program.statistics, *chains[0].sites],
            {chain.number + 1: np.concatenate(chain.batches) for chain in chains},
            len(self._program.statistics),
            settings,
            self._program.method,
            sum(chain.seconds for chain in chains),
            interrupted,
        )


def infer(
    files: Files,
    model: str | None = None,
    data: data_files.Given = None,
    *,
    method: str = "nuts",
    dimension: int | None = None,
    flags: Sequence[str] = (),
    dlopen: Sequence[str] = (),
    **settings: Any,
) -> Posterior:
    """Sample the posterior of a model in C, C++ or IR. `settings` are those of `Settings`.

    With a `dimension`, the model is a log density `double f(const double *x, int n)`.
    """
    chosen = Settings(**settings)
    posterior = Sampler(
        files, model, data, method=method, dimension=dimension, flags=flags, dlopen=dlopen
    ).run(chosen)
    for problem in posterior.problems():
        warnings.warn(problem, stacklevel=2)
    return posterior
