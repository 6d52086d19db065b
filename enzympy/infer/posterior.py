"""The draws of a run, what they come to, and whether they can be trusted."""

import csv
import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from enzympy.infer.settings import Settings

Array = NDArray[np.float64]

MOST_R_HAT, LEAST_ESS_PER_CHAIN, LEAST_BFMI = 1.01, 100, 0.3
_FEWEST_FOR_DIAGNOSTICS = 4
_INDEXED = re.compile(r"(.+)\[(\d+(?:,\d+)*)\]")
_WHOLE = ("treedepth__", "n_leapfrog__", "divergent__")


class Summary(NamedTuple):
    mean: float
    sd: float
    q5: float
    median: float
    q95: float
    ess_bulk: float
    ess_tail: float
    r_hat: float


class Posterior(Mapping[str, Array]):
    """Maps each site to an array by chain and draw. The sites `w[i,j]` are also one larger array, `w`."""

    def __init__(
        self,
        columns: list[str],
        chains: dict[int, Array],
        first_site: int,
        settings: Settings,
        method: str,
        seconds: float,
        interrupted: bool,
    ) -> None:
        self.columns, self.chains = columns, chains
        """By number, every row of each chain. The arrays below stop where the shortest chain does."""
        self.settings, self.method, self.interrupted = settings, method, interrupted
        self.seconds = seconds
        """Processor time of all the chains, with their warm-up."""
        length = min(map(len, chains.values()))
        table = np.stack([rows[:length] for rows in chains.values()])
        self._draws = table[:, :, first_site:]
        self.sites = {name: self._draws[:, :, place] for place, name in enumerate(columns[first_site:])}
        self.statistics = {name: table[:, :, place] for place, name in enumerate(columns[:first_site])}

    @cached_property
    def _variables(self) -> dict[str, Array]:
        families: dict[str, dict[tuple[int, ...], str]] = defaultdict(dict)
        for name in self.sites:
            if (found := _INDEXED.fullmatch(name)) and found[1] not in self.sites:
                families[found[1]][tuple(map(int, found[2].split(",")))] = name
            else:
                families[name][()] = name
        variables = {}
        for name, members in families.items():
            shape = [max(axis) + 1 for axis in zip(*members, strict=False)]
            if len({len(index) for index in members}) == 1 and np.prod(shape, dtype=float) == len(members):
                elements = [self.sites[members[index]] for index in product(*map(range, shape))]
                variables[name] = np.stack(elements, axis=-1).reshape(*elements[0].shape, *shape)
            else:  # Indices that start at 1, or have gaps, would shift in an array.
                variables |= {each: self.sites[each] for each in members.values()}
        return variables

    def __getitem__(self, name: str) -> Array:
        return self.sites[name] if name in self.sites else self._variables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    @cached_property
    def summary(self) -> dict[str, Summary]:
        """ESS and R-hat are rank-normalised, and NaN for a site that never varies."""
        from arviz_stats.base import array_stats  # Slow to import.

        draws = np.ascontiguousarray(np.moveaxis(self._draws, 2, 0))
        pooled = draws.reshape(len(draws), -1)
        diagnostics = np.full((3, len(draws)), np.nan)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            moments = [pooled.mean(1), pooled.std(1, ddof=1), *np.quantile(pooled, [0.05, 0.5, 0.95], axis=1)]
            varies = np.ptp(pooled, axis=1) > 0
            if varies.any() and (half := draws.shape[2] // 2) >= _FEWEST_FOR_DIAGNOSTICS:
                chosen = draws[varies]
                diagnostics[0, varies] = array_stats.ess(chosen, method="bulk")
                diagnostics[1, varies] = array_stats.ess(chosen, method="tail", prob=(0.05, 0.95))
                halves = chosen[:, :, : 2 * half].reshape(len(chosen), -1, half)
                diagnostics[2, varies] = array_stats.rhat(chosen if len(self.chains) > 1 else halves)
        rows = np.array([*moments, *diagnostics]).T.tolist()
        return {name: Summary(*row) for name, row in zip(self.sites, rows, strict=True)}

    @property
    def divergences(self) -> int:
        return self._count("divergent__", 1)

    def _count(self, statistic: str, value: int) -> int:
        places = [place for place, name in enumerate(self.columns) if name == statistic]
        return sum(int((rows[:, places] == value).sum()) for rows in self.chains.values())

    def problems(self) -> list[str]:
        """Why the run is not to be trusted, in plain words. Nothing, if no check fails."""
        total, summary, found = sum(map(len, self.chains.values())), self.summary, []
        if self.interrupted:
            found.append(f"the run was interrupted after {total} draws")
        if self.divergences:
            found.append(
                f"{self.divergences} of {total} transitions diverged, so the sampler may have missed "
                "part of the posterior; raise --target-accept towards 0.99, or reparameterise the model"
            )
        if self._draws.shape[1] < 2 * _FEWEST_FOR_DIAGNOSTICS:
            return [*found, "there are too few draws to judge the run; take more"]
        if not any(row.sd > 0 for row in summary.values()):
            found.append("the sampler never moved; let it adapt, or give it a smaller --step-size")
        if names := [name for name, row in summary.items() if not np.isfinite(row.mean)]:
            found.append(f"some draws of {_listed(names)} are not finite")
        if names := [name for name, row in summary.items() if row.r_hat > MOST_R_HAT]:
            found.append(
                f"the chains disagree about {_listed(names)} (R-hat is above {MOST_R_HAT}), so they may "
                "not have converged; run them for longer, and look for several modes"
            )
        if (
            self.method == "mh"
            and len(self.chains) > 1
            and (np.intersect1d(*self._draws[:2, :, 0]) % 1).any()
        ):
            found.append(
                "the chains drew the same random numbers, so they are not independent; let your samplers "
                "draw from enzympy_random_uniform, rand or drand48, which follow the seed"
            )
        least = LEAST_ESS_PER_CHAIN * len(self.chains)
        if names := [name for name, row in summary.items() if row.ess_bulk < least or row.ess_tail < least]:
            found.append(
                f"the draws of {_listed(names)} are worth fewer than {least} independent ones, so their "
                "summary is unreliable; take more draws"
            )
        if deepest := self._count("treedepth__", self.settings.max_depth):
            found.append(
                f"{deepest} of {total} trajectories reached the maximum depth, so the sampler moves "
                "slowly; raise --max-depth, or try --dense-mass"
            )
        energy = self.statistics.get("energy__")
        if (
            energy is not None
            and (np.mean(np.diff(energy) ** 2, axis=1) < LEAST_BFMI * energy.var(axis=1)).any()
        ):
            found.append("the chains are slow to reach the tails (E-BFMI is low); reparameterise the model")
        return found

    def to_csv(self) -> str:
        """One header row, and a row for each draw."""
        text = io.StringIO()
        # A spreadsheet would take an address that starts like a formula for one.
        header = [f"'{name}" if re.match(r"[-=+@\t\r]", name) else name for name in self.columns]
        counters = [name + "__" * (name in self.sites) for name in ("chain", "draw")]
        csv.writer(text, lineterminator="\n").writerow([*counters, *header])
        line = ",".join(["%d", "%d", *("%d" if name in _WHOLE else "%r" for name in self.columns)]) + "\n"
        for number, rows in self.chains.items():
            text.writelines(line % (number, draw, *row) for draw, row in enumerate(rows.tolist(), 1))
        return text.getvalue()


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
