"""Which version of LLVM made a module."""

import re

OLDEST = 15
NEWEST = 22

# The first release of a compiler on each LLVM, where the two are numbered differently.
_RUSTC = {
    (0, 0): 14,
    (1, 65): 15,
    (1, 70): 16,
    (1, 73): 17,
    (1, 78): 18,
    (1, 82): 19,
    (1, 87): 20,
    (1, 91): 21,
    (1, 95): 22,
}
_APPLE = {(0, 0): 14, (14, 0, 3): 15, (15, 0): 16, (16, 0): 17, (17, 0): 19, (21, 0): 21}

_PRODUCER = re.compile(r'(?:!\{!|producer: )"([^"\n]*?)(clang|flang|flang-new|rustc) version (\d+(?:\.\d+)*)')
_LIBDEVICE = "", "clang", "3.8.0"
"""What CUDA's libdevice says of itself, in every module that it is linked into."""
_CHAR6 = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"


def text_version(text: str) -> int | None:
    """From `!llvm.ident` or the debug information. Of several, the oldest: the others read it too."""
    producers = set(_PRODUCER.findall(text)) - {_LIBDEVICE}
    return min((_llvm_of(*producer) for producer in producers), default=None)


def bitcode_version(bitcode: bytes) -> int | None:
    """From the `LLVM19.1.7` with which bitcode opens, in characters of 6 or 7 bits at any bit offset."""
    head = int.from_bytes(bitcode[:96], "little")
    for alphabet, width in ((_CHAR6, 6), ([chr(code) for code in range(128)], 7)):
        for offset in range(width):
            letters = "".join(alphabet[(head >> bit) % len(alphabet)] for bit in range(offset, 768, width))
            if found := re.search(r"LLVM(\d+)\.", letters):
                return int(found[1])
    return None


def _llvm_of(vendor: str, compiler: str, release: str) -> int:
    numbers = tuple(map(int, release.split(".")))
    releases = _RUSTC if compiler == "rustc" else _APPLE if vendor.startswith("Apple") else None
    if releases is None:
        return numbers[0]
    return max((llvm for first, llvm in releases.items() if first <= numbers), default=OLDEST)
