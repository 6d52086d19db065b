"""From a source to an object file that carries its IR."""

import os
import sys

from enzympy.wrapper.command import Argument, Command
from enzympy.wrapper.elf import FROM_CLANG, Carried, ObjectFile, names_our_symbols
from enzympy.wrapper.toolchain import Failed, Toolchain, if_used, read_file

_KEEP_IR = (
    *("-Xclang", "-fembed-bitcode=bitcode"),  # Clang embeds it before it runs any pass.
    *("-Xclang", "-opt-record-format", "-Xclang", "yaml"),  # Alone, this only keeps source positions in it.
    "-fno-discard-value-names",
)
_WRITE_BESIDE_THE_OBJECT = ("--coverage", "-ftest-coverage", "-gsplit-dwarf", "-ftime-trace", "-fstack-usage")


def compile_and_stop(toolchain: Toolchain, command: Command) -> None:
    """What `-c` and `-S` do."""
    sources = [each for each in command.inputs if each.is_source]
    if not sources or (command.output and len(command.inputs) > 1):
        return toolchain.run(command.words())
    if len(sources) < len(command.inputs):
        toolchain.run(command.words([each for each in command.arguments if each not in sources]))
    kind = [name for name in ("-c", "-S", "-emit-llvm") if command.has(name)]
    suffix = (".s", ".ll") if "-S" in kind else (".o", ".bc")
    for source in sources:
        output = command.output or _stem(source.name) + suffix["-emit-llvm" in kind]
        compilation = Compilation(toolchain, command, source, output)
        content = compilation.to_object(finish=True) if kind == ["-c"] else compilation.to_other(kind)
        with open(sys.stdout.fileno() if output == "-" else output, "wb", closefd=output != "-") as file:
            file.write(content)


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


class Compilation:
    def __init__(self, toolchain: Toolchain, command: Command, source: Argument, target: str = "") -> None:
        """`target` is the file that the user's command makes of the source, unless it links."""
        self.toolchain, self.command, self.source, self.target = toolchain, command, source, target
        self._words = [*command.compile_options(), *self._dependency_options(), *source.spelled()]
        self._stdin = {}
        if source.name == "-":
            self._stdin[0] = toolchain.scratch("stdin", _respelled(sys.stdin.buffer.read()))

    def to_object(self, finish: bool) -> bytes:
        """Unless it is to `finish`, the requests are left for the link."""
        content, carried = self._first_pass()
        if carried.concerns_us:
            carried.state = "pending"
            if finish or not ObjectFile.parse(content):
                from enzympy.wrapper.differentiating import finish_object

                return finish_object(self.toolchain, self.source.name, content, carried)
        parsed = ObjectFile.parse(content)
        return parsed.carrying(carried) if parsed and carried.bitcode else content

    def to_other(self, kind: list[str]) -> bytes:
        """Assembly or IR, which nothing can be added to later."""
        content, carried = self._first_pass()
        if carried.concerns_us:
            from enzympy.wrapper.differentiating import finish_alone

            return finish_alone(self.toolchain, self.source.name, content, carried, kind)
        return self._quietly(kind)

    def _quietly(self, options: list[str]) -> bytes:
        output = self.toolchain.scratch("output")
        self.toolchain.run([*self._words, *options, "-w", "-o", output], self._stdin)
        return read_file(output)

    def _first_pass(self) -> tuple[bytes, Carried]:
        """Compile as clang would. If Enzyme's attributes turn out to be in use, do it again with ours."""
        toolchain, command = self.toolchain, self.command
        output = self._place_for_object()
        headers, log = toolchain.scratch("headers", b""), toolchain.scratch("log")
        ours = [*_KEEP_IR, "-Xclang", "-header-include-file", "-Xclang", headers]
        ours += [] if command.has("-MMD") else ["-Xclang", "-sys-header-deps"]
        ours += ["-fcolor-diagnostics"] * (os.isatty(2) and not os.environ.get("NO_COLOR"))
        start = [*if_used(*ours), *["-Qunused-arguments"] * command.links, "-c", "-o", output]
        status = toolchain.attempt([*start, *self._words], self._stdin | {2: log})
        files = [self.source.name, *os.fsdecode(read_file(headers)).splitlines()]
        if replacements := respellings(toolchain, files):
            self._words += replacements
            toolchain.run([*start, *self._words], self._stdin)
        else:
            sys.stderr.buffer.write(read_file(log))
            sys.stderr.flush()
            if status:
                raise Failed(status)
        content = read_file(output)
        os.unlink(output)
        if parsed := ObjectFile.parse(content):
            bitcode = parsed.section(FROM_CLANG)
        else:  # Only in ELF files can we find the IR, and leave it for the link.
            bitcode = self._quietly(["-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes"])
            content = content if names_our_symbols(bitcode) else self._quietly(["-c"])
        return content, Carried(bitcode, command.code_options(), command.settings)

    def _place_for_object(self) -> str:
        """Clang names other files after it, such as those for coverage and for split debug information."""
        if self.command.links and self.command.has(*_WRITE_BESIDE_THE_OBJECT):
            beside = f"{self.command.output or 'a'}-{_stem(self.source.name)}.o"
            if not os.path.lexists(beside):
                return beside
        is_object = self.command.has("-c") and not self.command.has("-S", "-emit-llvm")
        is_file = self.target != "-" and (os.path.isfile(self.target) or not os.path.exists(self.target))
        return (
            self.target if is_object and is_file else self.toolchain.scratch(_stem(self.source.name) + ".o")
        )

    def _dependency_options(self) -> list[str]:
        """What clang would assume if it wrote the target itself."""
        names = [each.name[:3] for each in self.command.arguments]
        if not self.command.has("-MD", "-MMD"):
            return []
        target = self.command.output or _stem(self.source.name) + ".o"
        file = [] if "-MF" in names else ["-MF", os.path.splitext(target)[0] + ".d"]
        return file + ([] if "-MT" in names or "-MQ" in names else ["-MQ", target])


def respellings(toolchain: Toolchain, paths: list[str]) -> list[str]:
    """Options that make clang read the files that use Enzyme's attributes in a spelling that it knows."""
    options = []
    for path in filter(os.path.isfile, dict.fromkeys(paths)):
        if (translated := _respelled(text := read_file(path))) != text:
            options += ["-Xclang", "-remap-file", "-Xclang", f"{path};{toolchain.scratch(path, translated)}"]
    return options


def _respelled(source: bytes) -> bytes:
    if b"enzyme" not in source:
        return source
    from enzympy.wrapper.attributes import translate

    return translate(source)
