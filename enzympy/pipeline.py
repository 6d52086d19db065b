"""The list of passes: reading it from `-passes=`, and the loop that runs, times and prints it."""

import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby

from enzympy.diagnostics import EnzympyError
from enzympy.driver.suggest import did_you_mean
from enzympy.llvm.optimize import SINGLE_PASSES, optimize, parse, run_passes
from enzympy.options import Options

# llvmlite has no size levels; -Os and -Oz are -O2 with other thresholds.
LEVELS = {"O0": 0, "O1": 1, "O2": 2, "O3": 3, "Os": 2, "Oz": 2}
_PIPELINES = {f"default<{name}>": level for name, level in LEVELS.items()}

# They only say at which level the passes inside them run, and each pass knows that itself.
_ADAPTORS = {"module", "cgscc", "function", "loop", "loop-mssa"}

# Every result is verified anyway.
_NO_OPS = {"verify"}


def _own_passes() -> dict[str, Callable[[str, Options], str]]:
    from enzympy.passes.registry import PASSES  # Slow to import, and not always needed.

    return PASSES


def _is_llvm_pass(name: str) -> bool:
    return name in SINGLE_PASSES or name in _PIPELINES or name in _NO_OPS


def is_pass(name: str) -> bool:
    return _is_llvm_pass(name) or name in _own_passes()


def pass_names() -> list[str]:
    return [*_own_passes(), *_PIPELINES, *SINGLE_PASSES, *sorted(_NO_OPS)]


def parse_pipeline(description: str) -> list[str]:
    """Flatten `enzyme,function(sroa,loop(licm))` to `enzyme`, `sroa`, `licm`."""
    names = []
    depth = 0
    for word, opens, closes in re.findall(r"([^,()\s]+)\s*(\()?|(\))|\(", description):
        # Parameters only tune a pass, except that they choose the default pipeline.
        name = word if word.startswith("default") else word.partition("<")[0]
        depth += bool(opens) - bool(closes)
        if depth < 0 or not (word or closes):
            break
        if opens and name not in _ADAPTORS:
            raise EnzympyError(f"`{name}` cannot hold other passes", hint=did_you_mean(name, _ADAPTORS))
        if word and not opens:
            if not is_pass(name):
                hint = did_you_mean(name, pass_names()) or "-print-passes lists them"
                raise EnzympyError(f"unknown pass `{name}`", hint=hint)
            names.append(name)
    else:
        if depth == 0:
            return names
    raise EnzympyError(f"misplaced parenthesis in -passes={description}")


@dataclass
class Pipeline:
    options: Options
    print_after_all: bool = False
    timings: list[tuple[str, float]] = field(default_factory=list)
    current: str = ""
    """The module as the running pass got it, which is what the frames of its errors refer to."""

    def run(self, text: str, names: Sequence[str]) -> str:
        for group in self._groups([name for name in names if name not in _NO_OPS]):
            self.current = text
            with self.stage(",".join(group)):
                text = self._apply(group, text)
            if self.print_after_all:
                sys.stderr.write(f"; *** IR Dump After {group[0]} ***\n{text}")
        return text

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self.options.progress(name)
        start = time.perf_counter()
        yield
        self.timings.append((name, time.perf_counter() - start))

    def _groups(self, names: Sequence[str]) -> Iterator[list[str]]:
        """Neighbouring LLVM passes share one parse and one print, unless each is to be shown."""
        for together, run in groupby(names, SINGLE_PASSES.__contains__):
            group = list(run)
            yield from [group] if together and not self.print_after_all else ([name] for name in group)

    def _apply(self, group: list[str], text: str) -> str:
        name = group[0]
        if name in SINGLE_PASSES:
            return run_passes(text, group)
        if name in _PIPELINES:
            return optimize(text, _PIPELINES[name])
        result = _own_passes()[name](text, self.options)
        return text if result == text else str(parse(result))
