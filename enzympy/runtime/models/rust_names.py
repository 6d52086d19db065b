"""The names of Rust's allocator functions, which a debug build may never mention.

Since 1.88 they are in a crate `__rustc` that is told apart by a hash of the compiler's version.
"""

import re
import struct
from string import ascii_letters, digits

from enzympy.ir.module import Module

_MENTION = re.compile(r"(?:(_R\w*___rustc)\d+_)?__rust_(?:alloc|dealloc|realloc|no_alloc_shim).*")
_VERSION = re.compile(r'"rustc version (1\.(\d+)[^"]*)"')
_WORD = 2**64


def allocator(module: Module, verb: str) -> str:
    """The module's spelling of `__rust_alloc` or one of its relatives."""
    name, crate = f"__rust_{verb}", _crate(module)
    return f"{crate}{len(name)}_{name}" if crate else name


def _crate(module: Module) -> str | None:
    if mention := next(filter(None, map(_MENTION.fullmatch, module.symbols)), None):
        return mention[1]
    version = _VERSION.search("\n".join(module.metadata.values()))
    if not version or int(version[2]) < 88:
        return None
    number = _siphash(version[1].encode()) - 2  # The mangling has shorter forms for 0 and 1.
    base62 = "".join((digits + ascii_letters)[number // 62**n % 62] for n in reversed(range(11)))
    return f"_RNvCs{base62.lstrip('0')}_7___rustc"


def _siphash(data: bytes) -> int:
    """The first half of the 128-bit SipHash-1-3 with a key of zero."""
    v = [int.from_bytes(part) for part in (b"somepseu", b"dorandom", b"lygenera", b"tedbytes")]

    def mix() -> None:
        for a, b, left, swap in ((0, 1, 13, 32), (2, 3, 16, 0), (0, 3, 21, 0), (2, 1, 17, 32)):
            total = (v[a] + v[b]) % _WORD
            v[a], v[b] = _rotated(total, swap), _rotated(v[b], left) ^ total

    v[1] ^= 0xEE
    for (word,) in struct.iter_unpack("<Q", data + bytes(7 - len(data) % 8) + bytes([len(data) % 256])):
        v[3] ^= word
        mix()
        v[0] ^= word
    v[2] ^= 0xEE
    for _ in range(3):
        mix()
    return v[0] ^ v[1] ^ v[2] ^ v[3]


def _rotated(word: int, bits: int) -> int:
    return (word << bits | word >> 64 - bits) % _WORD
