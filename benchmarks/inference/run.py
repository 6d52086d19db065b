"""NUTS beside CmdStan and NumPyro: effective draws for each CPU second, and the time from source to draws.

Run it with a Python that has enzympy and numpyro, where CMDSTAN names CmdStan's folder, as it does
in a conda environment with conda-forge's `cmdstan`.
"""

import argparse
import json
import math
import os
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np
from arviz_stats.base import array_stats
from common import BUILD, DATA, MODELS, Chain, cpu_seconds_of

from enzympy.infer import Sampler, Settings

PEERS = ("stan", "numpyro")


@cache
def _sampler(name: str, data: Path) -> Sampler:
    return Sampler(MODELS / f"{name}.c", data=data)


def sample(tool: str, name: str, data: Path, seed: int) -> Chain:
    if tool in PEERS:
        return import_module(f"{tool}_peer").sample(name, data, seed)
    run = _sampler(name, data).run(Settings(chains=1, seed=seed))
    return Chain(
        np.concatenate(list(run.sites.values())).T, run.seconds, run.statistics["n_leapfrog__"].mean()
    )


def source_to_draws(tool: str, name: str, data: Path, chain_seconds: float) -> float:
    """CPU seconds for one chain, in a new process."""
    if tool == "stan":
        return import_module("stan_peer").build(name)[1] + chain_seconds
    if tool == "numpyro":
        return cpu_seconds_of([sys.executable, Path(__file__).with_name("numpyro_peer.py"), name, data])
    options = ["--data", data, "--chains", 1, "--seed", 1, "-o", BUILD / "draws.csv"]
    return cpu_seconds_of([sys.executable, "-m", "enzympy.infer", MODELS / f"{name}.c", *options])


def check_agreement(name: str, draws: dict[str, np.ndarray]) -> None:
    """The tools order their columns differently, so the sorted medians are compared."""
    ours = draws["enzympy"]
    for tool, theirs in draws.items():
        gap = np.abs(np.sort(np.median(ours, axis=(1, 2))) - np.sort(np.median(theirs, axis=(1, 2)))).max()
        if not gap < 0.3 * ours.std(axis=(1, 2)).max():
            raise SystemExit(f"{tool} and enzympy disagree about {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(DATA), help=f"of {', '.join(DATA)}")
    parser.add_argument("--chains", type=int, default=4)
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    options = parser.parse_args()
    if len(processors := os.sched_getaffinity(0)) > 1:
        # With one processor, no library starts threads that spend CPU time waiting for each other.
        os.sched_setaffinity(0, [max(processors)])
        os.execv(sys.executable, [sys.executable, *sys.argv])
    BUILD.mkdir(parents=True, exist_ok=True)
    tools, ratios = ["enzympy", *options.peers], []
    print("| Model | Tool | Least ESS | Steps a draw | CPU s a chain | ESS a CPU s | Source to draws |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in options.models:
        data = BUILD / f"{name}.json"
        data.write_text(json.dumps(DATA[name](np.random.default_rng(1))))
        rounds = [
            {tool: sample(tool, name, data, seed + 1) for tool in tools} for seed in range(options.chains)
        ]
        draws = {tool: np.moveaxis([each[tool].draws for each in rounds], 2, 0) for tool in tools}
        check_agreement(name, draws)
        rates = {}
        for tool in tools:
            least, seconds = array_stats.ess(draws[tool]).min(), mean(each[tool].seconds for each in rounds)
            rates[tool], steps = least / (seconds * options.chains), mean(each[tool].steps for each in rounds)
            cells = f"{least:,.0f} | {steps:.1f} | {seconds:.4f} | {rates[tool]:,.0f}"
            print(
                f"| {name} | {tool} | {cells} | {source_to_draws(tool, name, data, seconds):.1f} s |",
                flush=True,
            )
        ratios.append(rates["enzympy"] / max((rates[peer] for peer in options.peers), default=math.nan))
    if options.peers:
        each = ", ".join(f"{name} {ratio:.2f}" for name, ratio in zip(options.models, ratios, strict=True))
        print(f"\nAgainst the faster peer: {each}; geometric mean {geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
