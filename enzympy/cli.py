"""The `enzympy` command and its options."""

import gc
import signal
import sys
from pathlib import Path
from typing import Any

import click

from enzympy.diagnostics import EnzympyError
from enzympy.driver.arguments import OptCommand
from enzympy.driver.job import Job, execute
from enzympy.driver.report import report
from enzympy.pipeline import pass_names
from enzympy.spelling.producer import NEWEST, OLDEST


def _print_version(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        click.echo(f"enzympy {version('enzympy')} (llvmlite {version('llvmlite')}, LLVM {NEWEST})")
        context.exit()


def _print_passes(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        click.echo("\n".join(pass_names()))
        context.exit()


def _print_include_dir(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        click.echo(Path(__file__).resolve().with_name("include"))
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
@click.option(
    "-enzyme-wrap",
    multiple=True,
    metavar="SETTINGS",
    help="In MLIR, a derivative with no call site: 'infn=f outfn=df argTys=... retTys=... mode=...'.",
)
@click.option("-mcpu", metavar="NAME", help="The processor to compile MLIR for, or 'native'.")
@click.option("-disable-output", is_flag=True, help="Write nothing.")
@click.option("-print-after-all", is_flag=True, help="Print the module to stderr after each pass.")
@click.option("-time-passes", is_flag=True, help="Print the time of each stage to stderr.")
@click.option(
    "-print-passes", is_flag=True, expose_value=False, callback=_print_passes, help="List the passes."
)
@click.option(
    "-include-dir",
    is_flag=True,
    expose_value=False,
    callback=_print_include_dir,
    help="Print the folder of the C and C++ headers.",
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

    Each INPUT is text, bitcode or MLIR. Several are linked, and none means standard input.

    \b
    Passes run in the order written:
      -enzyme          Everything that the module needs.
      -diffe-forward   Forward mode only.
      -diffe-reverse   Reverse mode only.
      -O1, -O2, -O3    LLVM's default pipeline, on the whole module.
      -O0              Leave even the derivatives unoptimised.

    \b
    To see what a derivative does, add:
      -enzympy-check               Test it against finite differences when the program runs.
      -enzympy-explain             Show what is active and what is stored, line by line.
      -enzympy-explain-html=FILE   The same as a page.

    As in opt, an option has one dash or two, and any pass is also an option. Enzyme's -load,
    -load-pass-plugin and tuning flags are accepted.
    """
    job = Job(**settings)
    if not job.paths and sys.stdin.isatty():
        raise click.UsageError("no input file")
    if job.argument and not job.run:
        raise click.UsageError("arguments after -- need -run")
    return execute(job)


def main() -> None:
    # Python would notice neither signal until LLVM, or the program under -run, returned.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    gc.freeze()  # Nothing imported so far is garbage, so no collection needs to visit it.
    gc.set_threshold(200_000, 50)  # Nearly all of an IR lives until its request is done.
    try:
        sys.exit(command.main(prog_name="enzympy", standalone_mode=False))
    except click.UsageError as error:
        report(EnzympyError(error.format_message(), hint="--help lists the options"))
    except EnzympyError as error:
        report(error)
    sys.exit(1)
