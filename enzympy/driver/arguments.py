"""The option syntax of `opt`, translated into click's.

An option has one dash or two. A boolean is bare or has `=value`; any other value follows `=` or a
space. Passes and -O levels are options too, and run in the order written.
"""

from collections.abc import Iterator

import click

from enzympy.diagnostics import EnzympyError
from enzympy.driver.enzyme_flags import FLAGS
from enzympy.driver.suggest import did_you_mean
from enzympy.pipeline import LEVELS, is_pass, pass_names

# They configure `opt` itself, and mean nothing here.
_IGNORED_WITH_VALUE = {"load", "load-pass-plugin"}
_IGNORED_BOOLEANS = {"opaque-pointers", "enable-new-pm", "verify-each", "f"}


class OptCommand(click.Command):
    """A command with the hidden options `-level`, `-flag NAME VALUE` and `-argument`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {
            spelling.lstrip("-"): (spelling, option.is_flag)
            for option in self.get_params(ctx)
            if isinstance(option, click.Option) and not option.hidden
            for spelling in option.opts
        }
        return super().parse_args(ctx, list(_translate(iter(args), options)))


def _translate(words: Iterator[str], options: dict[str, tuple[str, bool]]) -> Iterator[str]:
    for word in words:
        name = word.lstrip("-").partition("=")[0]
        if word == "--":
            for argument in words:
                yield from ("-argument", argument)
        elif word == "-" or not word.startswith("-"):
            yield word
        elif name in options:
            spelling, is_flag = options[name]
            if not is_flag:
                yield from (spelling, _value(word, words))
            elif click.BOOL.convert(_boolean(word), None, None):
                yield spelling
        elif name in FLAGS:
            yield from (
                "-flag",
                name,
                _boolean(word) if FLAGS[name].type is click.BOOL else _value(word, words),
            )
        elif name in _IGNORED_WITH_VALUE:
            _value(word, words)
        elif name in LEVELS:
            yield from ("-level", str(LEVELS[name]))
            if LEVELS[name]:
                yield from ("-passes", f"default<{name}>")
        elif name in _IGNORED_BOOLEANS:
            continue
        elif is_pass(name):
            if click.BOOL.convert(_boolean(word), None, None):
                yield from ("-passes", name)
        else:
            known = [*options, *FLAGS, *LEVELS, *_IGNORED_WITH_VALUE, *_IGNORED_BOOLEANS, *pass_names()]
            hint = did_you_mean(f"-{name}", (f"-{option}" for option in known))
            raise EnzympyError(f"unknown option `{word}`", hint=hint or "--help lists the options")


def _boolean(word: str) -> str:
    return word.partition("=")[2] or "true"


def _value(word: str, rest: Iterator[str]) -> str:
    value = word.partition("=")[2] if "=" in word else next(rest, None)
    if value is None:
        raise click.UsageError(f"{word} needs a value")
    return value
