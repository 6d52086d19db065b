"""A link. If no input has to do with derivatives, it is just clang's."""

import os

from enzympy.wrapper.command import Argument, Command
from enzympy.wrapper.compiling import Compilation
from enzympy.wrapper.elf import names_our_symbols
from enzympy.wrapper.toolchain import Toolchain, read_file

_STATIC, _DYNAMIC = ("-Bstatic", "-dn", "-non_shared", "-static"), ("-Bdynamic", "-dy", "-call_shared")
THIN_ARCHIVE = b"!<thin>\n"


class LinkInput:
    def __init__(self, argument: Argument, path: str, is_whole: bool) -> None:
        self.argument, self.path = argument, path
        self.is_whole = is_whole
        """Whether the linker takes every member, if it is an archive."""


def link(toolchain: Toolchain, command: Command) -> None:
    arguments, names = command.arguments.copy(), {}
    for index, source in enumerate(arguments):
        if source.is_source:
            content = Compilation(toolchain, command, source).to_object(finish=False)
            arguments[index] = Argument(
                path := toolchain.scratch(source.name + ".o", content), language="none"
            )
            names[path] = source.name
    if names:  # The options for the sources have been used, but the linking clang cannot know.
        arguments.append(Argument("-Qunused-arguments"))
    inputs = _inputs(arguments, command.has("-static", "-static-pie"))
    if command.settings or any(_may_concern_us(each.path) for each in inputs):
        from enzympy.wrapper.differentiating import finish_link

        arguments = finish_link(toolchain, command, arguments, inputs, names)
    toolchain.run(command.words(arguments))


def _inputs(arguments: list[Argument], is_static: bool) -> list[LinkInput]:
    """The files that the command names, less the shared libraries among its `-l` options."""
    options = [each.value if each.name == "-Xlinker" else "".join(each.words) for each in arguments]
    folders = [option[2:] for option in options if option.startswith("-L")]
    folders += filter(None, os.environ.get("LIBRARY_PATH", "").split(os.pathsep))
    inputs, is_whole = [], False
    for argument, option in zip(arguments, options, strict=True):
        path = option if argument.language or option.endswith((".a", ".o")) else ""
        if option.endswith("whole-archive"):
            is_whole = "no-whole" not in option
        elif option in _STATIC + _DYNAMIC:
            is_static = option in _STATIC
        elif option.startswith("-l"):
            suffixes = (".a",) if is_static else (".so", ".a")
            names = [option[3:]] if option[2:3] == ":" else [f"lib{option[2:]}{each}" for each in suffixes]
            candidates = (os.path.join(folder, name) for folder in folders for name in names)
            path = next(filter(os.path.isfile, candidates), "")
        if os.path.isfile(path) and not path.endswith(".so") and ".so." not in os.path.basename(path):
            inputs.append(LinkInput(argument, path, is_whole))
    return inputs


def _may_concern_us(path: str) -> bool:
    content = read_file(path)
    if content.startswith(THIN_ARCHIVE):
        from enzympy.wrapper.units import members

        return any(names_our_symbols(member) for _, member in members(path, content))
    return names_our_symbols(content)
