"""This process and its processor, all of which code may use if it only ever runs here."""

import re
import threading
from functools import cache

import llvmlite.binding as llvm

_BASELINE = re.compile(r' ?"target-cpu"="(?:x86-64|generic)"| ?"tune-cpu"="generic"')
_ATTRIBUTES = re.compile(r"^(?:attributes|define) .*", re.MULTILINE)


LOCK = threading.RLock()
"""For callers that may have threads. LLVM's options belong to the process, and reading IR forks it."""

process_triple = llvm.get_process_triple


@cache
def _host() -> tuple[str, str]:
    llvm.initialize_native_target()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def for_host_processor(text: str) -> str:
    """Retarget the functions that were compiled for no processor in particular."""
    processor, features = _host()

    def retarget(line: re.Match[str]) -> str:
        if not re.search('"target-cpu"="(x86-64|generic)"', line[0]):
            return line[0]
        own = re.search(' ?"target-features"="([^"]*)"', line[0])
        rest = line[0].replace(own[0], "") if own else line[0]
        listed = ",".join([features, own[1]] if own and own[1] else [features])
        host = f' "target-cpu"="{processor}" "target-features"="{listed}"'
        return _BASELINE.sub(lambda found: host if "target-cpu" in found[0] else "", rest)

    return _ATTRIBUTES.sub(retarget, text)
