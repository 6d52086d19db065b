"""The files that a compilation reads, since any of them may use Enzyme's attributes."""

import os
import sys

from enzympy.wrapper.command import NOT_PRECOMPILED, PRECOMPILED_SUFFIXES, Command
from enzympy.wrapper.toolchain import INCLUDE, Failed, Toolchain, if_used, read_file

IGNORING_ATTRIBUTES = "-Wno-unknown-attributes"


class Trial:
    """A run of clang whose messages are held back, for it may have to be repeated."""

    def __init__(
        self, toolchain: Toolchain, command: Command, words: list[str], stdin: dict[int, str]
    ) -> None:
        listing, log = toolchain.scratch("headers", b""), toolchain.scratch("log")
        # The plain list has system headers only if the dependency file has them too. The graph always does.
        is_graph = any("-MMD" in each.value for each in command.arguments)
        asks = ["-dependency-dot", listing]
        asks = asks if is_graph else ["-header-include-file", listing, "-sys-header-deps"]
        ours = [word for each in asks for word in ("-Xclang", each)]
        ours += ["-fcolor-diagnostics"] * (os.isatty(2) and not os.environ.get("NO_COLOR"))
        self.status = toolchain.attempt([*if_used(*ours), *words], stdin | {2: log})
        self.messages = read_file(log)
        self.headers = os.fsdecode(read_file(listing)).splitlines()
        """Their paths, as far as clang tells them."""
        if is_graph:
            labels = [line.partition('label="')[2][:-3].replace("\\", "") for line in self.headers]
            self.headers = [path for label in filter(None, labels) for path in _meant_by(label)]
            self.headers += [each.value for each in command.arguments if each.is_forced_include]

    def accept(self) -> None:
        sys.stderr.buffer.write(self.messages)
        sys.stderr.flush()
        if self.status:
            raise Failed(self.status)


def _meant_by(label: str) -> list[str]:
    """The graph leaves out the root of the file system."""
    return list(filter(os.path.isfile, (label, os.sep + label))) or [label]


def inspect(toolchain: Toolchain, paths: list[str], text: bytes = b"") -> tuple[list[str], bool]:
    """Options that make clang read Enzyme's attributes in a spelling that it knows.

    Also whether the preprocessor may make any of the files or from this text.
    """
    options, may_hide = [], _may_hide(text)
    for path in dict.fromkeys(paths):
        if not os.path.isfile(path):
            may_hide = True
            continue
        if (translated := respelled(text := read_file(path))) != text:
            options += ["-Xclang", "-remap-file", "-Xclang", f"{path};{toolchain.scratch(path, translated)}"]
        may_hide |= not path.startswith(INCLUDE) and _may_hide(translated)
    return options, may_hide


def respelled(source: bytes) -> bytes:
    if b"enzyme" not in source:
        return source
    from enzympy.wrapper.attributes import translate

    return translate(source)


def _may_hide(source: bytes) -> bool:
    if b"enzyme" not in source and b"ENZYMPY" not in source:
        return False
    from enzympy.wrapper.attributes import FRAGMENT

    return bool(FRAGMENT.search(source))


def refuse_attributes_in_modules(command: Command) -> None:
    for name in (each.name for each in command.inputs if each.is_module and os.path.isfile(each.name)):
        if respelled(text := read_file(name)) != text:
            reason = f"{name} is a C++ module, which would lose Enzyme's attributes and registrations"
            raise Failed.because(reason, "move them to a header or to an ordinary source file")


def precompile(toolchain: Toolchain, command: Command) -> None:
    """Clang cannot precompile respelled files. For those, the output is a file that includes the header."""
    trial = Trial(toolchain, command, command.words(), {})
    names = [each.name for each in command.inputs]
    if not any(inspect(toolchain, [*names, *trial.headers], command.definitions())):
        return trial.accept()
    toolchain.run([*command.words(), IGNORING_ATTRIBUTES])
    for name in names:
        outputs = [command.output] if command.output else [name + each for each in PRECOMPILED_SUFFIXES]
        for output in filter(os.path.isfile, outputs):
            with open(output, "wb") as file:
                file.write(NOT_PRECOMPILED + os.fsencode(f'#include "{os.path.abspath(name)}"\n'))
