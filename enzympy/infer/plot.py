"""A picture of a run: for each site, the density of each chain, and its draws in order."""

import io
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from enzympy.diagnostics import EnzympyError
from enzympy.infer.posterior import Posterior

FORMATS = ("png", "svg", "pdf")
MOST_SITES = 12


def format_of(path: str) -> str:
    """Refuses what could not be drawn, so call it before the run."""
    if (suffix := Path(path).suffix.lower().lstrip(".")) not in FORMATS:
        raise EnzympyError(
            f"cannot tell the format of {path}", hint=f"end its name in .{', .'.join(FORMATS)}"
        )
    if not find_spec("matplotlib"):
        raise EnzympyError("plots need matplotlib", hint="install enzympy with its `plot` extra")
    return suffix


def foremost(posterior: Posterior, count: int) -> list[str]:
    """As many sites as there is room for, by array. The elements of long arrays are the first to go."""
    families: dict[str, list[str]] = defaultdict(list)
    for name in posterior.sites:
        families[name.partition("[")[0]].append(name)
    ranks = {name: rank for members in families.values() for rank, name in enumerate(members)}
    kept = set(sorted(ranks, key=ranks.__getitem__)[:count])
    return [name for name in ranks if name in kept]


def draw(posterior: Posterior, format_: str) -> bytes:
    from arviz_stats.base import array_stats
    from matplotlib.figure import Figure

    names = foremost(posterior, MOST_SITES)
    figure = Figure(figsize=(10, 0.4 + 1.35 * len(names)))
    rows = figure.subplots(len(names), 2, squeeze=False, width_ratios=[1, 2])
    diverged = posterior.statistics.get("divergent__", np.zeros((1, 0))).nonzero()[1]
    for name, (density, trace) in zip(names, rows, strict=True):
        for number, chain in zip(posterior.chains, posterior.sites[name], strict=True):
            values, counts = np.unique(chain[np.isfinite(chain)], return_counts=True)
            if len(values) < 20 or (values == values.round()).all():
                density.plot(values, counts / len(chain), "o", markersize=4, alpha=0.7)
            else:
                density.plot(*array_stats.kde(chain)[:2], linewidth=1)
            trace.plot(chain, linewidth=0.4, alpha=0.7, label=f"chain {number}")
        trace.plot(
            diverged, np.zeros(len(diverged)), "k|", transform=trace.get_xaxis_transform(), markersize=12
        )
        density.set_ylabel(name, parse_math=False)
        density.set_yticks([])
        density.set_ylim(bottom=0)
        trace.margins(x=0)
    rows[0][0].set_title("Density of each chain", fontsize="medium")
    rows[0][1].set_title(
        "Draws in order" + ", with divergences marked" * bool(len(diverged)), fontsize="medium"
    )
    margin = 0.35 / figure.get_figheight()
    figure.subplots_adjust(left=0.05, right=0.98, top=1 - margin, bottom=margin, wspace=0.15, hspace=0.3)
    figure.savefig(picture := io.BytesIO(), format=format_)
    return picture.getvalue()
