"""Reading and linking the input files."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from enzympy.diagnostics import EnzympyError
from enzympy.driver.unreadable import explain
from enzympy.llvm.isolate import LLVMError
from enzympy.llvm.read import link, read_bitcode, read_text
from enzympy.spelling.producer import bitcode_version, text_version
from enzympy.spelling.typed_pointers import mark_pointers_without_floats
from enzympy.spelling.upgrade import upgrade

MAX_BYTES = 1 << 30
MAX_NESTING = 256

_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_MLIR = r'(?m)^\s*(module\b(?! asm).*\{|"?(builtin\.module|func\.func|llvm\.func)\b)'
_DEPTH = dict.fromkeys(b"([{<", 1) | dict.fromkeys(b")]}>", -1)
_NOT_BRACKETS = bytes(set(range(256)) - set(_DEPTH))


class Input(NamedTuple):
    name: str
    text: str | None
    """The file line for line, or None if it is bitcode or MLIR."""
    module: str
    """As LLVM 22 prints it."""
    version: int | None
    """Of the LLVM that made it, if it says."""
    is_mlir: bool = False

    def lost_its_end(self) -> bool:
        """LLVM accepts a compiler's output that stops between two functions, and drops the attributes."""
        text = self.text or ""
        if not text.startswith("; ModuleID") or "\n!" in text:
            return False
        used = set(re.findall(r"^de(?:fine|clare) .* (#\d+)", text, re.MULTILINE))
        return any(f"attributes {group} " not in text for group in used)


class MlirSettings(NamedTuple):
    wraps: Sequence[str] = ()
    """The values of `--enzyme-wrap`."""
    processor: str = ""
    runs: bool = False


def read_input(path: str, mlir: MlirSettings | None = None) -> Input:
    name = "<stdin>" if path == "-" else path
    return parse_input(_read_bytes(path, name), name, mlir)


def parse_input(content: bytes, name: str, mlir: MlirSettings | None = None) -> Input:
    text = None if content.startswith(_BITCODE_MAGIC) else _decode(content, name)
    if text and not name.endswith(".ll") and (name.endswith(".mlir") or re.search(_MLIR, text)):
        from enzympy.mlir.translate import translate

        return Input(name, None, translate(name, text, mlir or MlirSettings()), None, is_mlir=True)
    version = bitcode_version(content) if text is None else text_version(text)
    try:
        if text is None:
            module = read_bitcode(content)
        else:
            _check_nesting(text, name)
            text = mark_pointers_without_floats(upgrade(text))
            module = read_text(text)
    except LLVMError as error:
        raise explain(str(error), name, text, version) from None
    if text is None:
        _check_nesting(module, name)
    return Input(name, text, module, version or text_version(module))


def link_inputs(inputs: Sequence[Input]) -> str:
    if len(inputs) == 1:
        return inputs[0].module
    try:
        return link([each.module for each in inputs])
    except LLVMError as error:
        raise EnzympyError(f"cannot link {', '.join(each.name for each in inputs)}: {error}") from None


def _read_bytes(path: str, name: str) -> bytes:
    content = bytearray()
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            size = os.fstat(file.fileno()).st_size  # Zero for a pipe.
            while max(size, len(content)) <= MAX_BYTES and (chunk := file.read(1 << 20)):
                content += chunk
    except OSError as error:
        raise EnzympyError(f"cannot read {name}: {error.strerror}") from None
    if max(size, len(content)) > MAX_BYTES:
        raise EnzympyError(
            f"{name} is larger than the limit of {MAX_BYTES >> 30} GiB",
            hint="pass only the files that the differentiated functions need",
        )
    if not content or content.isspace():
        raise EnzympyError(f"{name} is empty", hint="check that the command that made it succeeded")
    return bytes(content)


def _decode(content: bytes, name: str) -> str:
    if content.startswith(b"ML\xefR"):
        raise EnzympyError(f"{name} is MLIR bytecode", hint="print it as text with mlir-opt")
    with suppress(UnicodeDecodeError):
        if b"\0" not in content:  # LLVM would take it for the end of the file.
            return content.decode("utf-8-sig").replace("\r\n", "\n")
    raise EnzympyError(
        f"{name} is neither LLVM bitcode nor UTF-8 text",
        hint="save it as UTF-8"
        if name.endswith(".mlir")
        else "make IR with `clang -O2 -S -emit-llvm file.c -o file.ll`",
    )


def _check_nesting(text: str, name: str) -> None:
    code = re.sub(r'"[^"]*"|;.*', "", text)
    brackets = code.encode().translate(None, _NOT_BRACKETS)
    if max(accumulate(map(_DEPTH.__getitem__, brackets)), default=0) > MAX_NESTING:
        raise EnzympyError(f"{name} nests brackets deeper than the limit of {MAX_NESTING}")
