"""Runs enzympy on the IR that object files carry, and has clang compile the result."""

import gc
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import click

from enzympy.diagnostics import EnzympyError, ErrorKind
from enzympy.driver.enzyme_flags import FLAGS, apply_flags
from enzympy.driver.report import report, warn
from enzympy.driver.suggest import did_you_mean
from enzympy.explain.explainer import Explainer
from enzympy.ir.module import Module
from enzympy.llvm.optimize import forbid_scalable_vectors
from enzympy.options import Options
from enzympy.passes.source_names import source_path
from enzympy.pipeline import Pipeline
from enzympy.spelling.producer import NEWEST, OLDEST
from enzympy.spelling.respell import respell
from enzympy.wrapper.borrowing import LENT, Library, Loan, named_in_hosts
from enzympy.wrapper.command import Argument, Command
from enzympy.wrapper.elf import Carried, ObjectFile
from enzympy.wrapper.linking import LinkInput
from enzympy.wrapper.toolchain import SETTING, Failed, Toolchain, read_file
from enzympy.wrapper.units import ARCHIVES, Unit, members, resolve

# Clang would have run its part of this at any level, and our C++ header counts on it.
_BEFORE = ("preserve-nvvm", "always-inline")
# What generated code says when a pointer leads to a function that it has not seen.
_MEETS_A_STRANGER = re.compile("address is not taken in this module|that it was not built for")
_ANOTHER_MAY_KNOW = re.compile("not known at compile time|has no body")
_PASS_THE_FILE = re.compile(r"pass the file that (.*?)(?: to enzympy too)?(?=[,;]|$)")
_BITCODE = b"BC\xc0\xde"
_warn_once = cache(warn)


def finish_object(toolchain: Toolchain, name: str, content: bytes, carried: Carried) -> bytes:
    """Differentiate one file by itself. If that fails, the link may yet bring what is missing."""
    parsed = ObjectFile.parse(content)
    if not parsed:
        return finish_alone(toolchain, name, content, carried, ["-c"])
    unit = Unit(name, content, carried)
    with _Session(toolchain, [unit], carried.settings) as session:
        try:
            text = session.differentiate(unit, unit.text)
        except EnzympyError as error:
            if _is_beyond_help(error, unit.module):
                raise
            if any("explain" in setting for setting in carried.settings):
                warn(f"{name} cannot be differentiated by itself, so its report waits for the link")
            return parsed.carrying(carried)
        session.publish()
        carried.state = "open" if _MEETS_A_STRANGER.search(text) else "done"
        return ObjectFile(session.compile(text, carried.options)).carrying(carried)


def _is_beyond_help(error: EnzympyError, module: Module) -> bool:
    """Whether it is a fault in the call itself, which no other file can mend."""
    is_complete = all(module.has_body(name) for name in named_in_hosts(module) if module.is_function(name))
    return is_complete and error.kind is ErrorKind.BAD_INPUT and not _ANOTHER_MAY_KNOW.search(error.reason)


def finish_alone(toolchain: Toolchain, name: str, content: bytes, carried: Carried, kind: list[str]) -> bytes:
    unit = Unit(name, content, carried)
    with _Session(toolchain, [unit], carried.settings) as session:
        text = session.differentiate(unit, unit.text)
        session.publish()
        return session.compile(text, carried.options, kind)


def finish_link(
    toolchain: Toolchain,
    command: Command,
    arguments: list[Argument],
    inputs: list[LinkInput],
    names: dict[str, str],
) -> list[Argument]:
    """The arguments, with new files in place of those that had to change. `names` are those of sources."""
    units: list[Unit] = []
    with _Session(toolchain, units, command.settings) as session:
        files: dict[str, list[Unit]] = {}
        for each in inputs:  # An archive may be named several times.
            if (path := os.path.realpath(each.path)) not in files:
                files[path] = list(_read(each, names.get(each.path, each.path)))
                units += files[path]
        originals = {unit: unit.content for unit in units}
        if from_bitcode := [unit for unit in units if unit.content.startswith(_BITCODE)]:
            levels = [each.value[-2:] for each in arguments if re.fullmatch(r"-plugin-opt=O\d", each.value)]
            arguments = [each for each in arguments if not each.value.startswith("-plugin-opt")]
            for unit in from_bitcode:
                session.adopt(unit, [*(f"-{level}" for level in levels), *command.code_options(), "-fPIC"])
        session.finish(Library(units, _definers(units, arguments)))
        session.publish()
        replaced = {
            path: _written(toolchain, path, contents)
            for path, contents in files.items()
            if any(unit.content is not originals[unit] for unit in contents)
        }
    paths = {each.argument: replaced.get(os.path.realpath(each.path)) for each in inputs}
    arguments = [Argument(new, language="none") if (new := paths.get(each)) else each for each in arguments]
    # A derivative may call libm where its function does not.
    return arguments + [Argument("-l", "m")] * (not command.has("-r", "-nostdlib", "-nodefaultlibs"))


def _read(file: LinkInput, name: str) -> Iterator[Unit]:
    content = read_file(file.path)
    is_archive = content.startswith(ARCHIVES)
    for member, data in members(file.path, content) if is_archive else [("", content)]:
        parsed = ObjectFile.parse(data)
        title = f"{name}({member})" if is_archive else name
        yield Unit(title, data, parsed.carried() if parsed else None, file.is_whole or not is_archive)


def _definers(units: list[Unit], arguments: list[Argument]) -> dict[str, Unit]:
    words = " ".join(word for each in arguments for word in each.words if word != "-Xlinker")
    roots = re.findall(r"(?<!\S)(?:-u ?|--undefined[= ]|--require-defined[= ])(\S+)", words)
    definers = resolve(units, ["main", *roots])
    for name in re.findall(r"(?<!\S)--?(?:wrap|defsym)[= ]([^\s=]+)", words):  # Calls lead somewhere else.
        definers[name] = Unit(name, b"", None)
    return definers


def _written(toolchain: Toolchain, original: str, units: list[Unit]) -> str:
    paths = [
        toolchain.scratch(re.sub(r"(\.o)?\)?$", ".o", unit.name, count=1), unit.content) for unit in units
    ]
    if not read_file(original).startswith(ARCHIVES):
        return paths[0]
    toolchain.archive(archive := toolchain.scratch(original), paths)
    return archive


def _flags(settings: Sequence[str]) -> Iterator[tuple[str, str]]:
    for setting in settings:
        name, equals, value = setting.lstrip("-").partition("=")
        if name not in FLAGS:
            hint = did_you_mean(f"-{name}", (f"-{flag}" for flag in FLAGS))
            raise Failed.because(f"unknown option `{setting}`", hint or "")
        if not equals and FLAGS[name].type is not click.BOOL:
            raise Failed.because(f"{setting} needs a value", f"write {setting}=VALUE")
        yield name, value if equals else "true"


class _Session:
    """One run of the wrapper. It turns the errors of its `with` block into messages."""

    def __init__(self, toolchain: Toolchain, units: list[Unit], settings: list[str]) -> None:
        self.toolchain, self.units, self.settings = toolchain, units, settings
        self.version = min(toolchain.version(), NEWEST)
        if self.version < OLDEST:
            raise Failed.because(
                f"clang {self.version} is too old", f"name one from {OLDEST} on in {SETTING}"
            )
        if self.version < 17:
            forbid_scalable_vectors()
        self._options(settings)
        self._explainer = Explainer()
        gc.set_threshold(200_000, 50)  # Nearly all of an IR lives until its request is done.

    def __enter__(self) -> "_Session":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, EnzympyError):
            error.reason = LENT.sub("", error.reason)
            error.hint = _PASS_THE_FILE.sub(
                r"compile the file that \1 with enzympy-cc and link it statically", error.hint
            )
            error.frames = [frame._replace(file=self._find(frame.file)) for frame in error.frames]
            report(error)
            raise Failed from None

    def publish(self) -> None:
        """Show the reports that were asked for."""
        self._explainer.publish()

    def _find(self, source: str | None) -> str | None:
        """A source's name is relative to where it was compiled, which need not be where it is linked."""
        modules = (unit.module for unit in self.units if "text" in vars(unit))
        paths = (source_path(module, source) for module in modules) if source else ()
        return next(filter(os.path.isfile, paths), source)

    def _options(self, settings: Sequence[str]) -> Options:
        try:
            return apply_flags(Options(warn=_warn_once), _flags(settings))
        except click.UsageError as error:
            raise Failed.because(error.format_message()) from None

    def differentiate(self, unit: Unit, text: str) -> str:
        assert unit.carried
        settings = [*unit.carried.settings, *self.settings]
        if dict(_flags(settings)).get("enzyme-enable") in ("0", "false"):
            return text
        levels = [option for option in unit.carried.options if option.startswith("-O")]
        options = replace(self._options(settings), optimize_derivatives=levels[-1:] not in ([], ["-O0"]))
        if options.explain or options.explain_html:
            options = self._explainer.attach(options)
        return Pipeline(options).run(text, [*_BEFORE, "enzyme"])

    def compile(self, text: str, options: list[str], kind: Sequence[str] = ("-c",)) -> bytes:
        source = self.toolchain.scratch("derivatives.ll", respell(text, self.version).encode())
        output = self.toolchain.scratch("derivatives.o")
        self.toolchain.run([*options, *kind, "-w", "-Qunused-arguments", source, "-o", output])
        return read_file(output)

    def adopt(self, unit: Unit, options: list[str]) -> None:
        """Make an object of a file that is only bitcode, as compilers write them for LTO."""
        unit.carried = Carried(unit.content, options, [])
        unit.carried.state = "pending" if unit.carried.concerns_us else "done"
        unit.content = self.compile(unit.text, options)

    def finish(self, library: Library) -> None:
        """Give new contents to the units that need them."""
        texts = {}
        for unit in library.units:
            assert unit.carried
            if unit.is_loaded and unit.carried.concerns_us and (text := self._with_loan(library, unit)):
                texts[unit] = text
        for unit in dict.fromkeys([*texts, *library.exports]):
            assert unit.carried
            if unit not in texts:
                texts[unit] = self.differentiate(unit, unit.text) if unit.carried.concerns_us else unit.text
            unit.content = self.compile(library.with_aliases(unit, texts[unit]), unit.carried.options)

    def _with_loan(self, library: Library, unit: Unit) -> str | None:
        """None if the unit is right as it was compiled."""
        assert unit.carried
        is_stale = unit.carried.state == "pending" or not set(self.settings) <= set(unit.carried.settings)
        is_stale |= bool(self._options(unit.carried.settings).explain_html)  # The page is to have all files.
        loan = Loan(library, unit, Module(Pipeline(Options()).run(unit.text, _BEFORE)))
        if unit.carried.state == "open":
            loan.widen()
        if not loan.is_affected and not is_stale:
            return None
        try:
            text = self.differentiate(unit, loan.linked())
            if not _MEETS_A_STRANGER.search(text) or not loan.widen():
                return loan.settled(text)
        except EnzympyError:
            if not loan.widen():
                raise
        return loan.settled(self.differentiate(unit, loan.linked()))
