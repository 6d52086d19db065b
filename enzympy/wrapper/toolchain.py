"""Finds clang and runs it."""

import os
import sys

SETTING = "ENZYMPY_CLANG"
_VERSIONS = range(22, 14, -1)
INCLUDE = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "include")
# The plug-in defines these, and programs test them to find out whether they are being differentiated.
_MACROS = ("-DENZYME_VERSION_MAJOR=0", "-DENZYME_VERSION_MINOR=0", "-DENZYME_VERSION_PATCH=79", "-DENZYMPY=1")
# Unasked, zig turns on a sanitizer, the host's features and debug information.
_PLAIN_ZIG = ("-fno-sanitize=undefined", "-mcpu=baseline", "-Qunused-arguments")
_LONGEST_COMMAND = 100_000
_SIGPIPE = 13
"""Python ignores it, and a child would inherit that."""


class Failed(Exception):
    """Ends the command. What went wrong has been printed."""

    def __init__(self, status: int = 1) -> None:
        self.status = status

    @staticmethod
    def because(reason: str, hint: str = "") -> "Failed":
        from enzympy.diagnostics import EnzympyError
        from enzympy.driver.report import report

        report(EnzympyError(reason, hint=hint))
        return Failed()


def if_used(*options: str) -> list[str]:
    """Options that clang is not to complain about where they have no effect."""
    return ["--start-no-unused-arguments", *options, "--end-no-unused-arguments"]


def read_file(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


class Toolchain:
    """A clang, and a folder for intermediate files that lasts as long as the `with` block."""

    def __init__(self, is_cxx: bool) -> None:
        chosen = os.environ.get(SETTING)
        clang = None if chosen == "zig" else _named_clang(chosen) if chosen else _clang_on_path()
        self.is_zig = not clang
        if clang:
            self._driver, self._archiver = [clang, *["--driver-mode=g++"] * is_cxx], ["ar"]
        else:
            zig = _zig()
            self._driver, self._archiver = [zig, "c++" if is_cxx else "cc", *_PLAIN_ZIG], [zig, "ar"]
        self._folder, self._files = "", 0

    def __enter__(self) -> "Toolchain":
        return self

    def __exit__(self, *_: object) -> None:
        if self._folder:
            for name in os.listdir(self._folder):
                os.unlink(os.path.join(self._folder, name))
            os.rmdir(self._folder)

    def scratch(self, name: str, content: bytes | None = None) -> str:
        """A new path that ends in `name`."""
        if not self._folder:
            folder = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"enzympy-{os.urandom(8).hex()}")
            os.mkdir(folder, 0o700)
            self._folder = folder
        self._files += 1
        path = os.path.join(self._folder, f"{self._files}-{os.path.basename(name)}")
        if content is not None:
            with open(path, "wb") as file:
                file.write(content)
        return path

    def attempt(self, words: list[str], redirections: dict[int, str] | None = None) -> int:
        """Run clang, with some of its file descriptors opened on files. Returns its exit status."""
        if self.is_zig and not any(word.startswith("-g") for word in words):
            words = ["-g0", *words]
        return self._spawn(
            [*self._driver, *if_used(*_MACROS, "-idirafter", INCLUDE)], words, redirections or {}
        )

    def run(self, words: list[str], redirections: dict[int, str] | None = None) -> None:
        if status := self.attempt(words, redirections):
            raise Failed(status)

    def version(self) -> int:
        answer = self.scratch("version")
        self.run(["-dumpversion"], {1: answer})
        return int(read_file(answer).partition(b".")[0])

    def archive(self, path: str, members: list[str]) -> None:
        if status := self._spawn(self._archiver, ["qcs", path, *members], {}):
            raise Failed(status)

    def _spawn(self, program: list[str], words: list[str], redirections: dict[int, str]) -> int:
        if sum(map(len, words)) > _LONGEST_COMMAND:
            quoted = ('"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"' for word in words)
            words = ["@" + self.scratch("arguments", os.fsencode("\n".join(quoted)))]
        actions = [
            (os.POSIX_SPAWN_OPEN, number, path, os.O_RDWR | os.O_CREAT, 0o600)
            for number, path in redirections.items()
        ]
        child = os.posix_spawnp(
            program[0], [*program, *words], os.environ, file_actions=actions, setsigdef=[_SIGPIPE]
        )
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return status if status >= 0 else 128 - status


def _on_path(name: str) -> list[str]:
    """The programs of this name, except links to the wrapper itself."""
    paths = [name] if os.sep in name else [os.path.join(folder, name) for folder in os.get_exec_path()]
    found = [path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)]
    return [path for path in found if not os.path.basename(os.path.realpath(path)).startswith("enzympy-c")]


def _named_clang(name: str) -> str:
    found = _on_path(name)
    if found and "gcc" not in os.path.basename(os.path.realpath(found[0])):
        return found[0]
    raise Failed.because(f"{SETTING} is `{name}`, which is not a clang", "set it to a clang, or to `zig`")


def _clang_on_path() -> str | None:
    """Asking a clang for its version would take as long as a small compilation, but its path often tells."""
    for path in _on_path("clang"):
        numbers = [
            part.rpartition("-")[2] for part in os.path.realpath(path).split(os.sep)[-3:] if "-" in part
        ]
        if all(int(number) in _VERSIONS for number in numbers if number.isdigit() and len(number) == 2):
            return path
    return next((path for version in _VERSIONS for path in _on_path(f"clang-{version}")), None)


def _zig() -> str:
    for folder in sys.path:
        if os.path.isfile(zig := os.path.join(folder, "ziglang", "zig")):
            return zig
    raise Failed.because(
        f"found no clang from version {_VERSIONS[-1]} to {_VERSIONS[0]}",
        f"install one, name it in {SETTING}, or install enzympy with its `clang` extra",
    )
