"""Reads a command line of clang's, as far as we need to understand it."""

import os

from enzympy.wrapper.toolchain import Failed

_TAKES_A_VALUE = frozenset(
    """-o -x -I -D -U -L -l -F -B -T -u -e -z -G -MF -MT -MQ -MJ -include -include-pch -imacros -isystem
    -iquote -idirafter -iprefix -iwithprefix -iwithprefixbefore -isysroot -isystem-after -iwithsysroot
    -iframework -ivfsoverlay -cxx-isystem -stdlib++-isystem -Xclang -Xlinker -Xassembler -Xpreprocessor
    -Xanalyzer -Xopenmp-target -Xcuda-ptxas -Xarch_host -Xarch_device -mllvm -target -arch -framework -rpath
    -resource-dir -dumpdir -working-directory -serialize-diagnostics -dependency-file -mthread-model
    --sysroot --param --config --serialize-diagnostics --output --language --include --include-directory
    --define-macro --library-directory""".split()  # noqa: SIM905
)
_SYNONYMS = {"--output": "-o", "--language": "-x", "--library-directory": "-L", "--compile": "-c"}
_GENERATES_NOTHING = frozenset(
    ["-E", "-M", "-MM", "-###", "-fsyntax-only", "--version", "--help", "--precompile", "--analyze"]
)
_SUFFIXES = frozenset([".c", ".i", ".ii", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CPP", ".ll", ".bc"])
_LANGUAGES = frozenset(["c", "c++", "cpp-output", "c++-cpp-output", "ir"])
_FOR_THE_LINKER = ("-l", "-L", "-Wl,", "-Xlinker")
_AFFECTS_CODE = ("-O", "-f", "-m", "-g", "-p", "--target", "-target", "--coverage", "-Wa,", "-Xassembler")
_OURS = ("-enzyme-", "-enzyme_", "-enzympy-", "--enzyme-", "--enzympy-")
_LOADS_A_PLUGIN = ("-fplugin=", "-fpass-plugin=", "-load", "--load", "-plugin-opt=load")
_LTO = "-flto"
"""Not for compiling: our objects hold machine code."""
_MOST_NESTED_FILES = 32
_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".H")
_DEFINES = ("-D", "--define-macro")
_INCLUDES = ("-include", "--include", "-include-pch")
PRECOMPILED_SUFFIXES = (".pch", ".gch")
NOT_PRECOMPILED = b"/* Not precompiled, because it uses the attributes of Enzyme. */\n"


class Argument:
    """An option with its value, or an input."""

    def __init__(self, *words: str, language: str | None = None) -> None:
        self.words, self.name, self.value = words, words[0], words[-1]
        self.language = language
        """Of an input, what `-x` says about it: `none` if nothing. Options have None."""

    @property
    def is_source(self) -> bool:
        """Whether it is an input that clang makes IR of."""
        by_name = self.language == "none" and os.path.splitext(self.name)[1] in _SUFFIXES
        return by_name or self.language in _LANGUAGES

    @property
    def is_header(self) -> bool:
        by_name = self.language == "none" and self.name.endswith(_HEADER_SUFFIXES)
        return by_name or self.language in ("c-header", "c++-header")

    @property
    def is_module(self) -> bool:
        by_name = self.language == "none" and self.name.endswith((".cppm", ".ccm", ".cxxm", ".c++m"))
        return by_name or self.language == "c++-module"

    @property
    def is_forced_include(self) -> bool:
        return any(word in _INCLUDES for word in self.words[:-1])

    def spelled(self) -> list[str]:
        return ["-x", self.language, self.name] if self.language else list(self.words)


class Command:
    def __init__(self, words: list[str]) -> None:
        self.arguments: list[Argument] = []
        self.output: str | None = None
        self.settings: list[str] = []
        """Enzyme's options and ours, which clang does not get."""
        rest, language = iter(_expanded(words)), "none"
        for word in rest:
            name, equals, value = word.partition("=")
            word = _SYNONYMS[name] + value if equals and name in _SYNONYMS else _SYNONYMS.get(word, word)
            if word in _TAKES_A_VALUE:
                if (following := next(rest, None)) is None:
                    raise Failed.because(f"argument to `{word}` is missing")
                argument = Argument(word, following)
            elif word.startswith(("-o", "-x", "-l", "-L")) and not word.startswith(("-obj", "-load")):
                argument = Argument(word[:2], word[2:])
            else:
                argument = Argument(word, language=language if word == "-" or word[:1] != "-" else None)
            if argument.name == "-o":
                self.output = argument.value
            elif argument.name == "-x":
                language = argument.value
            elif word.startswith("-Wl,"):
                for part in word.split(",")[1:]:
                    self._add(Argument("-Xlinker", part))
            else:
                self._add(argument)
        self.inputs = [each for each in self.arguments if each.language]

    def _add(self, argument: Argument) -> None:
        """Keep an argument for clang, unless it is meant for Enzyme or for us."""
        value = argument.value.removeprefix("-mllvm=").removeprefix("--mllvm=").removeprefix("-plugin-opt=")
        previous = self.arguments[-1].words if self.arguments else ()
        is_continued = previous[:1] == (argument.name,) and previous[-1].lstrip("-") in (
            *("mllvm", "load", "load-pass-plugin"),
        )
        is_plugin = "Enzyme" in os.path.basename(value) and (
            is_continued or value.startswith(_LOADS_A_PLUGIN)
        )
        if is_plugin or value.startswith(_OURS):
            self.settings += [] if is_plugin else [value]
            if is_continued:
                self.arguments.pop()
        elif argument.name == "-Xclang" and previous in [("-Xclang", each) for each in _INCLUDES]:
            self.arguments[-1] = _as_text(Argument(*previous, *argument.words))
        else:
            self.arguments.append(_as_text(argument))

    def has(self, *names: str) -> bool:
        return any(each.name in names for each in self.arguments)

    @property
    def generates_code(self) -> bool:
        asks = any(
            each.name.startswith(("-print-", "--print-", "-dumpver", "-dumpmach")) for each in self.arguments
        )
        return (
            bool(self.inputs or self.has("-l", "-Xlinker")) and not asks and not self.has(*_GENERATES_NOTHING)
        )

    @property
    def links(self) -> bool:
        return not self.has("-c", "-S")

    @property
    def precompiles(self) -> bool:
        return bool(self.inputs) and all(each.is_header for each in self.inputs)

    def definitions(self) -> bytes:
        """The text of the options that define macros."""
        defining = (each for each in self.arguments if each.name.startswith(_DEFINES))
        return os.fsencode("\n".join(each.value for each in defining))

    def words(self, arguments: list[Argument] | None = None) -> list[str]:
        """The whole command for clang, or the same with other arguments."""
        words, language = [], "none"
        for each in self.arguments if arguments is None else arguments:
            if each.language and each.language != language:
                words += ["-x", language := each.language]
            words += each.words
        return words + (["-o", self.output] if self.output else [])

    def compile_options(self, is_preprocessed: bool = False) -> list[str]:
        """The options for one source, without those that say what kind of file to make of it."""
        unwanted = ("-c", "-S", "-emit-llvm")
        return [
            word
            for each in self.arguments
            if not each.language and each.name not in unwanted and not each.name.startswith(_LTO)
            if not (self.links and each.name.startswith(_FOR_THE_LINKER))
            if not (is_preprocessed and (each.is_forced_include or each.name.startswith((*_DEFINES, "-M"))))
            for word in each.words
        ]

    def code_options(self) -> list[str]:
        """Those that still matter once a source has become IR, and that write no second file."""
        kept = [each for each in self.arguments if each.name.startswith(_AFFECTS_CODE)]
        return [word for each in kept if not each.name.startswith((_LTO, "-gsplit")) for word in each.words]


def _as_text(argument: Argument) -> Argument:
    """If it would load a header that we left uncompiled, the option that includes that instead."""
    for suffix in ("", *PRECOMPILED_SUFFIXES) if argument.is_forced_include else ():
        if os.path.isfile(path := argument.value + suffix):
            with open(path, "rb") as file:
                if file.read(len(NOT_PRECOMPILED)) == NOT_PRECOMPILED:
                    through = argument.words[2:3]  # `-Xclang`, or nothing.
                    return Argument(*through, "-include", *through, path)
    return argument


def _expanded(words: list[str], depth: int = 0) -> list[str]:
    """With the contents of each response file in place of its `@name`."""
    expanded = []
    for word in words:
        if word.startswith("@") and os.path.isfile(word[1:]):
            if depth == _MOST_NESTED_FILES:
                raise Failed.because(f"the response file {word[1:]} includes itself")
            with open(word[1:], encoding="utf-8-sig", errors="surrogateescape") as file:
                expanded += _expanded(_split(file.read()), depth + 1)
        else:
            expanded.append(word)
    return expanded


def _split(text: str) -> list[str]:
    """As clang does. Unlike in a shell, a backslash escapes any character, also inside quotes."""
    import re

    quoted = r"""\\(.)|"((?:\\.|[^"\\])*)"?|'((?:\\.|[^'\\])*)'?"""

    def unquote(part: re.Match[str]) -> str:
        return part[1] or re.sub(r"(?s)\\(.)", r"\1", part[2] or part[3] or "")

    words = re.finditer(rf"""(?s)(?:{quoted}|[^\s"'\\])+""", text)
    return [re.sub(quoted, unquote, word[0], flags=re.DOTALL) for word in words]
