"""From a source to an object file that carries its IR."""

import os
import sys

from enzympy.wrapper.command import Argument, Command
from enzympy.wrapper.elf import FROM_CLANG, Carried, ObjectFile, names_our_symbols
from enzympy.wrapper.headers import IGNORING_ATTRIBUTES, Trial, inspect, respelled
from enzympy.wrapper.toolchain import Failed, Toolchain, if_used, read_file

_KEEP_IR = (
    *("-Xclang", "-fembed-bitcode=bitcode"),  # Clang embeds it before it runs any pass.
    *("-Xclang", "-opt-record-format", "-Xclang", "yaml"),  # Alone, this only keeps source positions in it.
    "-fno-discard-value-names",
)
_ONLY_IR = (
    "-S",
    "-emit-llvm",
    "-Xclang",
    "-disable-llvm-passes",
    "-w",
    "-Qunused-arguments",
    "-fno-color-diagnostics",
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
        self._marked: list[str] = []
        """The words for a copy of the source that shows which declarations have attributes."""
        self._stdin = {}
        if source.name == "-":
            self._stdin[0] = toolchain.scratch("stdin", respelled(sys.stdin.buffer.read()))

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

    def attempt(self, start: list[str]) -> Trial:
        """Compile as clang would. If Enzyme's attributes turn out to be in use, do it again with ours."""

        def trial(*more: str) -> Trial:
            return Trial(self.toolchain, self.command, [*start, *self._words, *more], self._stdin)

        first = trial()
        files = [self._stdin.get(0, self.source.name), *first.headers]
        replacements, may_hide = inspect(self.toolchain, files, self.command.definitions())
        self._words += replacements
        if not (may_hide and (preprocessed := self._preprocessed())):
            return trial() if replacements else first
        outcome = trial(IGNORING_ATTRIBUTES)  # Warnings are about the source as it was written.
        self._words = [*self.command.compile_options(is_preprocessed=True), *preprocessed]
        return last if not outcome.status and (last := trial("-w", "-Qunused-arguments")).status else outcome

    def _first_pass(self) -> tuple[bytes, Carried]:
        command, output = self.command, self._place_for_object()
        self.attempt(
            [*if_used(*_KEEP_IR), *["-Qunused-arguments"] * command.links, "-c", "-o", output]
        ).accept()
        content = read_file(output)
        os.unlink(output)
        if parsed := ObjectFile.parse(content):
            bitcode = parsed.section(FROM_CLANG)
        else:  # Only in ELF files can we find the IR, and leave it for the link.
            bitcode = self._quietly(["-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes"])
            content = content if names_our_symbols(bitcode) else self._quietly(["-c"])
        return content, Carried(bitcode, command.code_options(), command.settings, self._registrations())

    def _registrations(self) -> str:
        if not self._marked:
            return ""
        from enzympy.wrapper.attributes import registrations

        output, log = self.toolchain.scratch("marked.ll"), self.toolchain.scratch("log")
        words = [*self.command.compile_options(is_preprocessed=True), *self._marked, *_ONLY_IR, "-o", output]
        if self.toolchain.attempt(words, {2: log}):
            place, _, reason = os.fsdecode(read_file(log)).partition(": error: ")
            if "section" not in reason.partition("\n")[0]:
                raise Failed.because(f"cannot find what Enzyme's attributes apply to: {reason.strip()}")
            place = place.rpartition("\n")[2]
            hint = "to stop the derivative of a value, pass it through `__enzyme_ignore_derivatives`"
            raise Failed.because(f"{place}: only functions and globals take Enzyme's attributes", hint)
        return registrations(os.fsdecode(read_file(output)))

    def _preprocessed(self) -> list[str] | None:
        """The words for a preprocessed copy of the source, if more attributes turn up in it."""
        output, log = self.toolchain.scratch("preprocessed", b""), self.toolchain.scratch("log")
        if self.source.name.endswith((".i", ".ii")):  # Clang would write nothing.
            output = self.source.name
        elif self.toolchain.attempt([*self._words, "-E", "-w", "-o", output], self._stdin | {2: log}):
            return None
        from enzympy.wrapper.attributes import as_sections, translate_preprocessed

        name, language = self.source.name, self.source.language
        is_c = language == "c" or (language == "none" and name.endswith((".c", ".i")))
        # Zig passes no target to clang for a file that is named as preprocessed.
        suffix = ((".cpp", ".c") if self.toolchain.is_zig else (".ii", ".i"))[is_c]

        def words_for(text: bytes) -> list[str]:
            return ["-undef", "-x", "none", self.toolchain.scratch(_stem(name) + suffix, text)]

        translated = translate_preprocessed(text := read_file(output))
        if (marked := as_sections(translated)) != translated:
            self._marked = words_for(marked)
        return words_for(translated) if translated != text else None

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
