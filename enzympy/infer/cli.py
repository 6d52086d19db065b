"""The `enzympy-infer` command."""

import gc
import math
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from enzympy.diagnostics import EnzympyError
from enzympy.driver.output import write_output
from enzympy.driver.progress import show_progress
from enzympy.driver.report import report, warn
from enzympy.infer import plot
from enzympy.infer.posterior import Posterior
from enzympy.infer.processes import Chain
from enzympy.infer.sampling import Sampler, read_source
from enzympy.infer.settings import METHODS, Settings

MOST_ROWS = 40
INTERRUPTED = 128 + signal.SIGINT
_HEADINGS = ("mean", "sd", "5%", "50%", "95%", "ESS bulk", "ESS tail", "R-hat")


def _setting(
    name: str, help_: str, type_: type | None = None
) -> Callable[[Callable[..., int]], Callable[..., int]]:
    default, spelled = getattr(Settings, name), name.replace("_", "-")
    option = f"--{spelled}/--no-{spelled}" if isinstance(default, bool) else f"--{spelled}"
    return click.option(option, default=default, type=type_, show_default=True, help=help_)


@click.command(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.argument("paths", nargs=-1, required=True, metavar="FILE...")
@click.option("--model", metavar="NAME", help="The model's function, if there is more than one.")
@click.option("--data", metavar="FILE", help="Values by name, in Stan's JSON layout.")
@click.option("-o", "--output", metavar="FILE", help="Write the draws as CSV; to standard output for -.")
@click.option(
    "--plot",
    "picture",
    is_flag=False,
    flag_value="posterior.png",
    metavar="[FILE]",
    help="Draw traces and densities: .png, .svg or .pdf. [default name: posterior.png]",
)
@click.option("--method", type=click.Choice(METHODS), default="nuts", show_default=True, help="The sampler.")
@click.option("--dimension", type=int, help="The model is `double f(const double *x, int n)`, with this n.")
@_setting("chains", "How many chains to run.")
@_setting("warmup", "Iterations that tune each chain, and are dropped.")
@_setting("draws", "Draws to keep from each chain.")
@_setting("seed", "Fixes the result.", int)
@_setting("threads", "How many chains run at once. [default: one for each processor]", int)
@_setting("target_accept", "The acceptance rate that the step size is tuned to.")
@_setting("max_depth", "A trajectory has at most 2^N steps.")
@_setting("max_energy_error", "Past this, a trajectory has diverged.")
@_setting("trajectory_length", "For HMC.")
@_setting("step_size", "The first one, or the only one.")
@_setting("adapt_step_size", "Tune the step size.")
@_setting("adapt_mass", "Tune the mass matrix.")
@_setting("dense_mass", "Learn correlations too.")
@click.option(
    "-X", "flags", multiple=True, metavar="FLAG", help="A flag for the compiler, as in -X -Iinclude."
)
@click.option(
    "--dlopen",
    "-dlopen",
    multiple=True,
    metavar="LIBRARY",
    help="Load a shared library that the model calls.",
)
def command(
    paths: tuple[str, ...], output: str | None, picture: str | None, flags: tuple[str, ...], **options: Any
) -> int:
    """Sample the posterior of a model that calls __enzyme_sample and __enzyme_observe.

    \b
      enzympy-infer model.c --data data.json --seed 1 -o draws.csv --plot

    Each FILE is C, C++, LLVM IR or bitcode. Several are linked.
    """
    about_model = {name: options.pop(name) for name in ("model", "data", "method", "dimension", "dlopen")}
    settings, format_ = Settings(**options), picture and plot.format_of(picture)
    _check_outputs([output, picture], [*paths, about_model["data"]])
    with show_progress(enabled=True) as progress:
        progress("compiling the model")
        source = read_source(paths, flags)
        try:
            sampler = Sampler(source, **about_model, warn=warn)
        except EnzympyError as error:
            report(error, source.inputs, source.text)
            return 1
    with _progress_bars(settings) as on_progress:
        posterior = sampler.run(settings, on_progress)
    if output:
        write_output(output, posterior.to_csv().encode())
    click.echo(_describe(posterior), err=output == "-")
    for problem in posterior.problems():
        warn(problem)
    if picture and format_:
        write_output(picture, plot.draw(posterior, format_))
        click.echo(f"The plot is in {picture}.", err=True)
    return INTERRUPTED if posterior.interrupted else 0


def _check_outputs(outputs: list[str | None], inputs: list[str | None]) -> None:
    """Before the run, which would be lost."""
    taken = {os.path.realpath(path) for path in inputs if path}
    for path in (path for path in outputs if path and path != "-"):
        real = os.path.realpath(path)
        if real in taken:
            raise EnzympyError(
                f"writing {path} would replace another file of this run", hint="choose another name"
            )
        is_device = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
        if os.path.isdir(real) or not (is_device or os.access(os.path.dirname(real), os.W_OK)):
            raise EnzympyError(
                f"cannot write {path}", hint="name a file in a folder that exists and can be written"
            )
        taken.add(real)


@contextmanager
def _progress_bars(settings: Settings) -> Iterator[Callable[[Chain], None]]:
    if not sys.stderr.isatty():
        yield lambda chain: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(
        *columns, console=Console(stderr=True), redirect_stdout=False, redirect_stderr=False
    ) as bars:
        total = settings.warmup + settings.draws
        tasks = [
            bars.add_task(f"chain {number + 1} waiting", total=total) for number in range(settings.chains)
        ]

        def show(chain: Chain) -> None:
            phase = (
                "warming up"
                if chain.iterations < settings.warmup
                else "sampling"
                if chain.iterations < total
                else "done"
            )
            bars.update(
                tasks[chain.number],
                completed=chain.iterations,
                description=f"chain {chain.number + 1} {phase:10}",
            )

        yield show


def _describe(posterior: Posterior) -> str:
    names, rows = plot.foremost(posterior, MOST_ROWS), [["", *_HEADINGS]]
    for name in names:
        site = posterior.summary[name]
        # Three digits of the spread are more than the draws can support.
        places = min(max(2 - math.floor(math.log10(site.sd)), 0), 20) if 0 < site.sd < math.inf else 3
        cells = [
            f"{value:.{places}f}" if abs(value) < 1e9 and places < 9 else f"{value:.6g}" for value in site[:5]
        ]
        checks = [f"{site.ess_bulk:.0f}", f"{site.ess_tail:.0f}", f"{site.r_hat:.3f}"]
        rows.append(
            [
                "".join(each if each.isprintable() else "?" for each in name),
                *cells,
                *(each.replace("nan", "-") for each in checks),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    lines[0] = click.style(lines[0], bold=True)
    if hidden := len(posterior.sites) - len(names):
        lines.append(f"... and {hidden} more, which the warnings and the CSV cover too")
    facts = [f"{sum(map(len, posterior.chains.values()))} draws", f"chains: {len(posterior.chains)}"]
    facts += [f"divergences: {posterior.divergences}"] * (posterior.method != "mh")
    facts += [f"seed: {posterior.settings.seed}", f"CPU time: {posterior.seconds:.3f} s"]
    return "\n".join([*lines, "", f"{posterior.method.upper()}, {', '.join(facts)}"])


def main() -> None:
    gc.freeze()
    gc.set_threshold(200_000, 50)
    try:
        sys.exit(command.main(prog_name="enzympy-infer", standalone_mode=False))
    except click.UsageError as error:
        report(EnzympyError(error.format_message(), hint="--help lists the options"))
    except EnzympyError as error:
        report(error)
    except (click.Abort, KeyboardInterrupt):
        warn("interrupted")
        sys.exit(INTERRUPTED)
    sys.exit(1)
