"""Attributes that older LLVM knows in a narrower form, chiefly `memory(...)`."""

import re
from enum import IntEnum


class Access(IntEnum):
    none = 0
    read = 1
    write = 2
    readwrite = 3


_OTHER = ""
_LOCATIONS = [_OTHER, "argmem", "inaccessiblemem", "errnomem", "target_mem0", "target_mem1"]

_ACCESS_KEYWORDS = {Access.none: " readnone", Access.read: " readonly", Access.write: " writeonly"}
_LOCATION_KEYWORDS = {
    ("argmem",): " argmemonly",
    ("inaccessiblemem",): " inaccessiblememonly",
    ("argmem", "inaccessiblemem"): " inaccessiblemem_or_argmemonly",
}


def without_target_memory(attribute: re.Match[str]) -> str:
    effects = _parse(attribute[1], _LOCATIONS)
    effects["inaccessiblemem"] |= effects.pop("target_mem0") | effects.pop("target_mem1")
    return _print(effects)


def without_errno_memory(attribute: re.Match[str]) -> str:
    effects = _parse(attribute[1], _LOCATIONS[:4])
    effects[_OTHER] |= effects.pop("errnomem")
    return _print(effects)


def memory_as_keywords(attribute: re.Match[str]) -> str:
    effects = _parse(attribute[1], _LOCATIONS[:3])
    access = Access(effects[_OTHER] | effects["argmem"] | effects["inaccessiblemem"])
    touched = tuple(location for location, effect in effects.items() if effect)
    return _LOCATION_KEYWORDS.get(touched, "") + _ACCESS_KEYWORDS.get(access, "")


def no_classes_of_structs(line: str) -> str:
    return re.sub(r" nofpclass\([^)]*\)", "", line) if "{ " in line else line


def _parse(arguments: str, locations: list[str]) -> dict[str, int]:
    stated = {
        where: Access[how] for where, _, how in (each.rpartition(": ") for each in arguments.split(", "))
    }
    return {location: stated.get(location, stated.get(_OTHER, Access.none)) for location in locations}


def _print(effects: dict[str, int]) -> str:
    default = effects[_OTHER]
    exceptions = [f", {where}: {Access(how).name}" for where, how in effects.items() if how != default]
    return f" memory({Access(default).name}{''.join(exceptions)})"
