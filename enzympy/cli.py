"""The `enzympy` command: read, run the passes, then write or run the result."""

import gc
import signal
import sys
from dataclasses import dataclass
from typing import Any

import click

from enzympy.diagnostics import EnzympyError
from enzympy.driver.arguments import OptCommand
from enzympy.driver.enzyme_flags import apply_flags
from enzympy.driver.inputs import Input, link_inputs, read_input
from enzympy.driver.output import write_output
from enzympy.driver.progress import show_progress
from enzympy.llvm.optimize import parse
from enzympy.options import Options
from enzympy.pipeline import Pipeline, parse_pipeline, pass_names
from enzympy.spelling.producer import NEWEST, OLDEST


@dataclass(frozen=True)
class Job:
    """The command line."""

    paths: tuple[str, ...]
    passes: tuple[str, ...]
    output: str | None
    text: bool
    filetype: str | None
    llvm_version: int | None
    run: bool
    dlopen: tuple[str, ...]
    disable_output: bool
    print_after_all: bool
    time_passes: bool
    level: int
    flag: tuple[tuple[str, str], ...]
    argument: tuple[str, ...]


def _print_version(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        click.echo(f"enzympy {version('enzympy')} (llvmlite {version('llvmlite')}, LLVM {NEWEST})")
        context.exit()


def _print_passes(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        click.echo("\n".join(pass_names()))
        context.exit()


@click.command(
    cls=OptCommand, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.argument("paths", nargs=-1, metavar="[INPUT]...")
@click.option(
    "-passes", "-p", "passes", multiple=True, metavar="LIST", help="Passes, as in 'enzyme,default<O2>'."
)
@click.option("-o", "output", metavar="FILE", help="Where to write. The default is standard output.")
@click.option("-S", "text", is_flag=True, help="Write text, not bitcode. An output named .ll implies it.")
@click.option("-filetype", type=click.Choice(["obj", "asm"]), help="Write machine code, not IR.")
@click.option(
    "-llvm-version",
    type=click.IntRange(OLDEST, NEWEST),
    metavar="N",
    help="Spell IR for this LLVM, not for the one that made the input.",
)
@click.option("-run", is_flag=True, help="Run main in the JIT, with the arguments that follow --.")
@click.option("-dlopen", multiple=True, metavar="LIBRARY", help="Load a shared library for -run.")
@click.option("-disable-output", is_flag=True, help="Write nothing.")
@click.option("-print-after-all", is_flag=True, help="Print the module to stderr after each pass.")
@click.option("-time-passes", is_flag=True, help="Print the time of each stage to stderr.")
@click.option(
    "-print-passes", is_flag=True, expose_value=False, callback=_print_passes, help="List the passes."
)
@click.option(
    "--version", is_flag=True, expose_value=False, callback=_print_version, help="Show the version."
)
@click.option("-level", default=2, hidden=True)
@click.option("-flag", nargs=2, multiple=True, hidden=True)
@click.option("-argument", multiple=True, hidden=True)
def command(**settings: Any) -> int:
    """Differentiate LLVM IR: replace each __enzyme_* call with the derivative that it asks for.

    \b
      clang -O2 -S -emit-llvm model.c -o model.ll
      enzympy -enzyme model.ll -o gradient.ll && clang -O2 gradient.ll -lm
      enzympy -enzyme model.ll -run

    Each INPUT is text or bitcode. Several are linked, and none means standard input.

    \b
    Passes run in the order written:
      -enzyme          Everything that the module needs.
      -diffe-forward   Forward mode only.
      -diffe-reverse   Reverse mode only.
      -O1, -O2, -O3    LLVM's default pipeline, on the whole module.
      -O0              Leave even the derivatives unoptimised.

    As in opt, an option has one dash or two, and any pass is also an option. Enzyme's -load,
    -load-pass-plugin and tuning flags are accepted.
    """
    job = Job(**settings)
    names = [name for description in job.passes for name in parse_pipeline(description)]
    if not job.paths and sys.stdin.isatty():
        raise click.UsageError("no input file")
    if job.argument and not job.run:
        raise click.UsageError("arguments after -- need -run")
    inputs: list[Input] = []
    pipeline = Pipeline(Options())
    try:
        with show_progress(enabled=not job.print_after_all) as progress:
            options = apply_flags(Options(optimize_derivatives=job.level > 0, progress=progress), job.flag)
            pipeline = Pipeline(options, job.print_after_all)
            with pipeline.stage("read"):
                inputs = [read_input(path) for path in job.paths or ["-"]]
                module = link_inputs(inputs)
            module = pipeline.run(module, names)
            with pipeline.stage("write"):
                content = _render(job, module, inputs)
    except EnzympyError as error:
        _report(error, inputs, pipeline.current)
        return 1
    if content is not None:
        write_output(job.output or "-", content)
    if job.time_passes:
        _print_timings(pipeline.timings)
    if job.run:
        from enzympy.llvm.jit import run_main

        run_main(module, [inputs[0].name, *job.argument], job.dlopen)
    return 0


def _render(job: Job, module: str, inputs: list[Input]) -> bytes | None:
    if job.disable_output or (job.run and not job.output):
        return None
    if job.filetype:
        from enzympy.llvm.codegen import compile_module

        return compile_module(module, job.level, assembly=job.filetype == "asm")
    version = job.llvm_version or _version_for(inputs)
    if version < NEWEST:
        from enzympy.spelling.respell import respell

        # Only LLVM 22 reads the bitcode of LLVM 22, but its tools take text under any file name.
        return respell(module, version).encode()
    output = job.output or "-"
    if job.text or output.endswith(".ll") or (output == "-" and sys.stdout.isatty()):
        return module.encode()
    return bytes(parse(module).as_bitcode())


def _version_for(inputs: list[Input]) -> int:
    oldest = min(inputs, key=lambda each: each.version or NEWEST)
    version = oldest.version or NEWEST
    if version < OLDEST:
        from enzympy.driver.report import warn

        warn(
            f"{oldest.name} comes from LLVM {version}, but the output needs LLVM {OLDEST} or newer; "
            "use -filetype=obj, or name your version with -llvm-version"
        )
    return max(version, OLDEST)


def _print_timings(timings: list[tuple[str, float]]) -> None:
    total = sum(seconds for _, seconds in timings)
    for name, seconds in [*timings, ("total", total)]:
        click.echo(f"{seconds:8.3f} s {seconds / total:5.0%}  {name}", err=True)


def _report(error: EnzympyError, inputs: list[Input] | None = None, module: str = "") -> None:
    from enzympy.driver.report import report

    report(error, inputs or [], module)


def main() -> None:
    # Python would notice neither signal until LLVM, or the program under -run, returned.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    gc.freeze()  # Nothing imported so far is garbage, so no collection needs to visit it.
    try:
        sys.exit(command.main(prog_name="enzympy", standalone_mode=False))
    except click.UsageError as error:
        _report(EnzympyError(error.format_message(), hint="--help lists the options"))
    except EnzympyError as error:
        _report(error)
    sys.exit(1)
