"""Target machines, and the processors and features that only other LLVM versions know."""

import re
from functools import cache

import llvmlite.binding as llvm

from enzympy.diagnostics import EnzympyError
from enzympy.llvm.isolate import scratch_file, stderr_into

_TRIPLE = re.compile(r'target triple = "([^"]*)"')
_PROCESSOR = re.compile(r'"(target-cpu|tune-cpu|target-features)"="([^"]+)"')
_HIDDEN = re.compile(r'"(target-cpu|tune-cpu|target-features)"(?:="[^"]*")? "\1\.original"')


def find_target(triple: str) -> llvm.Target:
    llvm.initialize_all_targets()
    try:
        return llvm.Target.from_triple(triple or llvm.get_process_triple())
    except RuntimeError:
        raise EnzympyError(f"llvmlite has no back end for the target {triple}") from None


@cache
def target_machine(triple: str) -> llvm.TargetMachine:
    return find_target(triple).create_target_machine(opt=3)


def triple_of(text: str) -> str:
    found = _TRIPLE.search(text)
    return found[1] if found else ""


def native_layout(triple: str) -> str:
    """The data layout that LLVM 22 gives this target."""
    return str(target_machine(triple).target_data)


def hide_foreign_features(text: str) -> str:
    """Set aside the processors and features that LLVM 22 would warn about on stderr.

    They mean something to the user's LLVM, so each original stays in an attribute that sorts next
    to the real one, from where `restore_foreign_features` takes it back.
    """
    triple = triple_of(text)

    def hide(attribute: re.Match[str]) -> str:
        key, value = attribute.groups()
        foreign = _unrecognized(triple, "features" if key == "target-features" else "cpu", value)
        if not foreign:
            return attribute[0]
        known = ",".join(name for name in value.split(",") if name not in foreign)
        return f'"{key}"="{known}" "{key}.original"="{value}"'

    return _PROCESSOR.sub(hide, text)


def restore_foreign_features(text: str) -> str:
    return _HIDDEN.sub(r'"\1"', text)


@cache
def _unrecognized(triple: str, setting: str, value: str) -> frozenset[str]:
    # LLVM has no query for this: the warnings are the only answer.
    target = find_target(triple)
    with scratch_file() as log:
        with stderr_into(log):
            target.create_target_machine(**{setting: value})
        return frozenset(re.findall(r"'([^']*)' is not a recognized", log.read().decode()))
