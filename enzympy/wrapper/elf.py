"""The IR that an object file carries, in two sections that linkers leave out of their output."""

import os
import struct

MAGIC = b"\x7fELF\x02\x01"
"""Of 64-bit, little-endian files."""
FROM_CLANG, IR, NOTES = b".llvmbc", b".enzympy.ir", b".enzympy.notes"

_SECTION = struct.Struct("<IIQQQQIIQQ")
_NAME, _TYPE, _FLAGS, _ADDRESS, _OFFSET, _SIZE, _LINK, _INFO = range(8)
_SYMBOL = struct.Struct("<IBBHQQ")
_TABLE_OFFSET_AT, _COUNT_AT, _MOST_IN_HEADER = 40, 60, 0xFF00
_PROGBITS, _SYMTAB, _EXCLUDE, _WEAK, _COMMON = 1, 2, 0x8000_0000, 2, 0xFFF2


def names_our_symbols(content: bytes) -> bool:
    """Bitcode has the names of its symbols in plain text, so this works on objects and archives too."""
    return any(name in content for name in (b"__enzyme_", b"enzympy_trace_", b"enzympy_random_"))


class Carried:
    """What it takes to compile an object file again."""

    def __init__(self, bitcode: bytes, options: list[str], settings: list[str], added: str = "") -> None:
        self.bitcode, self.options, self.settings = bitcode, options, settings
        self.added = added
        """IR for what the source says about declarations, where clang has lost it."""
        self.state = "done"
        """`pending` if its requests are left for the link, `open` if they may need more, else `done`."""

    @property
    def concerns_us(self) -> bool:
        return names_our_symbols(self.bitcode) or any("truncate-all" in each for each in self.settings)


class ObjectFile:
    def __init__(self, content: bytes) -> None:
        self.content = content
        (self._table,) = struct.unpack_from("<Q", content, _TABLE_OFFSET_AT)
        count, names = struct.unpack_from("<HH", content, _COUNT_AT)
        first = _SECTION.unpack_from(content, self._table)  # It holds numbers too large for the header.
        self._end = self._table + _SECTION.size * (count or first[_SIZE])
        self._sections = list(map(list, _SECTION.iter_unpack(content[self._table : self._end])))
        self._names = self._sections[names if names < _MOST_IN_HEADER else first[_LINK]]
        self._symbols = next((each for each in self._sections if each[_TYPE] == _SYMTAB), [0] * len(first))

    @staticmethod
    def parse(content: bytes) -> "ObjectFile | None":
        """None for anything else, which is the linker's to judge."""
        try:
            return ObjectFile(content) if content.startswith(MAGIC) and content[16] == 1 else None
        except (struct.error, IndexError):
            return None

    def _bytes(self, section: list[int]) -> bytes:
        return self.content[section[_OFFSET] : section[_OFFSET] + section[_SIZE]]

    def _find(self, name: bytes) -> list[int] | None:
        names, start = self._names[_OFFSET], name + b"\0"
        return next((s for s in self._sections if self.content.startswith(start, names + s[_NAME])), None)

    def section(self, name: bytes) -> bytes:
        found = self._find(name)
        return self._bytes(found) if found else b""

    def symbols(self) -> tuple[dict[str, bool], set[str]]:
        """The global symbols that it defines, each with whether it is strong, and those that it needs."""
        names, defined, needed = self._bytes(self._sections[self._symbols[_LINK]]), {}, set()
        table = self._bytes(self._symbols)[_SYMBOL.size * self._symbols[_INFO] :]
        for start, kind, _, section, _, _ in _SYMBOL.iter_unpack(table):
            name, is_weak = os.fsdecode(names[start : names.index(0, start)]), kind >> 4 == _WEAK
            if section:
                defined[name] = not is_weak and section != _COMMON
            elif not is_weak:
                needed.add(name)
        return defined, needed

    def _seal(self, bitcode: bytes) -> str:
        """It changes if `ld -r` or `objcopy` makes the file into something that the IR does not describe."""
        return f"{len(bitcode)} {self._symbols[_SIZE] // _SYMBOL.size - self._symbols[_INFO]}"

    def carried(self) -> Carried | None:
        bitcode, notes = self.section(IR), os.fsdecode(self.section(NOTES)).split("\0")
        if notes[0] != self._seal(bitcode):
            return None
        end = notes.index("", 3)
        carried = Carried(bitcode, notes[end + 1 :], notes[3:end], notes[2])
        carried.state = notes[1]
        return carried

    def carrying(self, carried: Carried) -> bytes:
        """The file with our sections. Under clang's name for it, `ar` and `nm` would read the IR instead."""
        content = bytearray(self.content[: self._table] if self._end == len(self.content) else self.content)

        def append(data: bytes) -> list[int]:
            content.extend(data)
            return [len(content) - len(data), len(data)]

        notes = [
            self._seal(carried.bitcode),
            carried.state,
            carried.added,
            *carried.settings,
            "",
            *carried.options,
        ]
        sections, names = [each.copy() for each in self._sections], self._bytes(self._names)
        for name, data in ((IR, carried.bitcode), (NOTES, os.fsencode("\0".join(notes)))):
            if name == IR and (existing := self._find(FROM_CLANG)):
                sections[self._sections.index(existing)][:_ADDRESS] = len(names), _PROGBITS, _EXCLUDE
            else:
                sections.append([len(names), _PROGBITS, _EXCLUDE, 0, *append(data), 0, 0, 1, 0])
            names += name + b"\0"
        sections[self._sections.index(self._names)][_OFFSET:_LINK] = append(names)
        fits = len(sections) < _MOST_IN_HEADER
        sections[0][_SIZE] = 0 if fits else len(sections)
        append(bytes(-len(content) % 8))
        table, _ = append(b"".join(_SECTION.pack(*each) for each in sections))
        struct.pack_into("<Q", content, _TABLE_OFFSET_AT, table)
        struct.pack_into("<H", content, _COUNT_AT, len(sections) if fits else 0)
        return bytes(content)
