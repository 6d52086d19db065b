"""Lends a unit the IR of others while it is differentiated, and takes back what it does not own.

The derivative of another file's function must use that file's own static variables and function
addresses. So the lender is compiled again, with a hidden alias for each one that is used.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from copy import copy

from enzympy.diagnostics import EnzympyError
from enzympy.ir.module import Module, references, rename_symbols
from enzympy.ir.values import quoted
from enzympy.llvm.isolate import LLVMError
from enzympy.llvm.optimize import parse
from enzympy.llvm.read import link
from enzympy.passes.locations import lines_only, without_variables
from enzympy.passes.preparation.attributes import declaration
from enzympy.wrapper.units import Unit

LENT = re.compile(r"\.lent\.\d+")
"""What the name of a static symbol ends in while another unit sees it."""

_REGISTRATION = "__enzyme_(?:register_|inactive|function_like|allocation_like|nofree|sparse_)"
_REGISTERS = re.compile(_REGISTRATION.encode())
# The other calls of the interface stand inside the functions that are transformed.
_INSIDE = "ignore_|call_inactive|iter|checkpoint|double|float|integer|pointer|sample|observe|fprt_"
_REQUESTS = re.compile(rf'(?<=@)"?[\w.$]*__enzyme_(?!{_INSIDE})[\w.$]*"?(?=\()')
_LINKAGE = re.compile(
    r'(define |@(?:"[^"]*"|\S+) = )(internal |private |linkonce\w* |available_externally |)'
)
_ADDRESS = re.compile(r'@("[^"]*"|[-\w$.]+)(?![-\w$.(])')
_COMPILE_UNITS = "!llvm.dbg.cu"
_COMDAT = re.compile(r'(?m),? comdat\b(\([^)]*\))?(?=[^"\n]*$)')
_COUNTING = re.compile(r"(?m)^ +(?:tail )?call void @llvm\.instrprof\..*\n")
"""Only the unit that owns a function can count its lines for coverage."""
_ANNOTATIONS = "llvm.global.annotations"


def _linkage(text: str) -> str:
    found = _LINKAGE.match(text)
    return found[2].strip() if found else ""


def _is_static(text: str) -> bool:
    return _linkage(text) in ("internal", "private")


def _is_defined(text: str) -> bool:
    return not re.match(r'declare|@("[^"]*"|\S+) = extern', text)


def _is_copyable(text: str) -> bool:
    """Whether any unit may have a definition of its own."""
    if _is_static(text):
        return text.startswith("@") and " unnamed_addr constant " in text.partition(' c"')[0]
    return bool(_linkage(text))


def named_in_hosts(module: Module) -> list[str]:
    """The symbols whose address a function with a request uses. What it differentiates is among them."""
    bodies = (text.partition("\n")[2] for text in module.symbols.values())
    return [name.strip('"') for body in bodies if _REQUESTS.search(body) for name in _ADDRESS.findall(body)]


class Library:
    """All units of a link."""

    def __init__(self, units: Sequence[Unit], definers: dict[str, Unit]) -> None:
        self.units, self.definers = [unit for unit in units if unit.carried], definers
        self.exports: dict[Unit, dict[str, str]] = defaultdict(dict)
        """By unit, the alias that others use for each of its static symbols."""
        self._lean: dict[Unit, Module] = {}

    def is_overridden(self, unit: Unit, name: str) -> bool:
        """Whether a definition is one that the program will not use, such as a weak one."""
        text = unit.module.symbols[name]
        interchangeable = _linkage(text) or " weak_odr " in text.partition("\n")[0]
        return _is_defined(text) and not interchangeable and self.definers.get(name, unit) is not unit

    def lean(self, unit: Unit) -> Module:
        """A unit's module without its constructors, its assembly, and most of its debug information."""
        if unit not in self._lean:
            whole = unit.module
            self._lean[unit] = lean = whole.empty_copy()
            lean.comdats, translate = whole.comdats, lean.importer(whole, lines_only)
            for name, text in whole.symbols.items():
                if whole.has_body(name):
                    lean.symbols[name] = translate(_COUNTING.sub("", without_variables(text)))
                elif whole.is_function(name) or name == _ANNOTATIONS or not name.startswith("llvm."):
                    lean.symbols[name] = translate(re.sub(r",? !dbg !\d+", "", text))
            for name in filter(whole.named_metadata.get, (_COMPILE_UNITS, "!llvm.module.flags")):
                lean.named_metadata[name] = translate(whole.named_metadata[name])
        return self._lean[unit]

    def with_aliases(self, unit: Unit, text: str) -> str:
        for name, alias in self.exports[unit].items():
            per_thread = re.match(r"@.*? (thread_local\S* )", unit.module.symbols[name].partition(' c"')[0])
            kind = f"hidden {per_thread[1] if per_thread else ''}alias"
            text += f"@{quoted(alias)} = {kind} i8, ptr @{quoted(name)}\n"
        return text


class Loan:
    """What the requests of one unit need from the others."""

    def __init__(self, library: Library, borrower: Unit, hosts: Module) -> None:
        """`hosts` is the borrower's module, in the form in which its requests will be read."""
        self.library, self.borrower = library, borrower
        self.lenders: dict[Unit, None] = {}
        self.is_affected = False
        """Whether other units change anything."""
        self._reached: set[tuple[Unit, str]] = set()
        self._statics: dict[str, tuple[Unit, str]] = {}
        self._follow(borrower, [name for name in named_in_hosts(hosts) if name in borrower.module.symbols])
        while self._add_registrations():
            pass

    def widen(self) -> bool:
        """Borrow everything, as a pointer may lead anywhere. Returns whether that is more than before."""
        count = len(self.lenders)
        for unit in self.library.units:
            if unit.is_loaded or unit.mentions(_REGISTERS):
                self._borrow(unit)
        return len(self.lenders) > count

    def _borrow(self, unit: Unit) -> None:
        if unit is not self.borrower:
            self.lenders[unit], self.is_affected = None, True

    def _follow(self, start: Unit, names: list[str]) -> None:
        pending = [(start, name) for name in names]
        for unit, name in pending:
            if (unit, name) in self._reached:
                continue
            self._reached.add((unit, name))
            text = unit.module.symbols.get(name, "")
            is_overridden = bool(text) and self.library.is_overridden(unit, name)
            if text and _is_defined(text) and not is_overridden:
                self._borrow(unit)
                pending += [(unit, each) for each in references(text)]
                if text.startswith("@") and " global " in text and not _is_static(text):
                    self._borrow_users(name)
            elif (definer := self.library.definers.get(name)) and definer.carried:
                pending.append((definer, name))
            self.is_affected |= is_overridden

    def _borrow_users(self, variable: str) -> None:
        """They may have taken its address."""
        for unit in self.library.units if not variable.startswith("enzyme_") else ():
            if unit.is_loaded and variable in unit.symbols[1]:
                self._borrow(unit)

    def _add_registrations(self) -> bool:
        """Those about something that is reached. Returns whether there were new ones."""
        count, names = len(self._reached), {name for _, name in self._reached}
        for unit in (each for each in self.library.units if each.mentions(_REGISTERS)):
            for name, text in unit.module.symbols.items():
                if re.search(_REGISTRATION, name) and names.intersection(references(text)[1:]):
                    self._borrow(unit)
                    self._follow(unit, references(text)[1:])
        return len(self._reached) > count

    def linked(self) -> str:
        # Our models of Rust's library call its allocator, whose name changes with the compiler.
        text, allocators = self._linked(), (n for n in self.library.definers if n.endswith("___rust_alloc"))
        return text + "".join(f"declare ptr @{n}(i64, i64)\n" for n in allocators if f"@{n}(" not in text)

    def _linked(self) -> str:
        if not self.is_affected:
            return self.borrower.text
        try:
            return link([self._view(unit) for unit in (self.borrower, *self.lenders)])
        except LLVMError as error:
            names = ", ".join(unit.name for unit in (self.borrower, *self.lenders))
            raise EnzympyError(f"cannot link the IR of {names}: {error}") from None

    def _view(self, unit: Unit) -> str:
        """The module of a unit, as it goes into the link of IR."""
        module = copy(unit.module if unit is self.borrower else self.library.lean(unit))
        module.symbols, renames = module.symbols.copy(), {}
        for name, text in list(module.symbols.items()):
            is_registration = re.search(_REGISTRATION, name) and unit is not self.borrower
            if not is_registration and self.library.is_overridden(unit, name):
                module.symbols[name] = declaration(module, name, keep_constants=False)
            elif unit is not self.borrower:
                if _is_static(text) or is_registration:
                    renames[name] = f"{name}.lent.{self.library.units.index(unit)}"
                    self._statics[renames[name]] = unit, name
                    text = _LINKAGE.sub(r"\1", _COMDAT.sub("", text), count=1)
                module.symbols[name] = text if (unit, name) in self._reached else _disarmed(module, text)
        return rename_symbols(str(module), renames)

    def settled(self, text: str) -> str:
        """The differentiated module, with declarations in place of what belongs to the lenders."""
        if not self.is_affected:
            return text
        module = Module(text)
        module.symbols.pop(_ANNOTATIONS, None)
        own = {name for name, entity in self.borrower.module.symbols.items() if _is_defined(entity)}
        own -= {name for name in own if self.library.is_overridden(self.borrower, name)}

        def kept(name: str) -> str:
            entity = module.symbols[name]
            if name in self._statics:
                unit, original = self._statics[name]
                if _is_copyable(unit.module.symbols[original]):
                    return _LINKAGE.sub(r"\1private ", entity, count=1)
                self.library.exports[unit][original] = name
            elif name in own or _linkage(entity) or not self._is_lent(name):
                return entity
            return declaration(module, name, keep_constants=False)

        used = module.reachable([name for name in module.symbols if name in own], kept)
        module.symbols = {
            n: used.get(n) or declaration(module, n, keep_constants=False) for n in module.symbols
        }
        _merge_compile_units(module)
        return str(parse(str(module)))

    def _is_lent(self, name: str) -> bool:
        return any(_is_defined(unit.module.symbols.get(name, "declare")) for unit in self.lenders)


def _merge_compile_units(module: Module) -> None:
    """Keep the borrower's, which is the first. Debuggers and coverage would see the other files twice."""
    if listed := re.findall(r"!\d+", module.named_metadata.get(_COMPILE_UNITS, "")):
        module.named_metadata[_COMPILE_UNITS] = f"!{{{listed[0]}}}"
        mention = re.compile(rf"\b(unit|scope): (?:{'|'.join(listed)})\b")
        module.metadata = {k: mention.sub(rf"\1: {listed[0]}", node) for k, node in module.metadata.items()}


def _disarmed(module: Module, text: str) -> str:
    """A lender's function that the borrower does not differentiate. Its requests are the lender's affair."""
    if "__enzyme_" not in text or not text.startswith("define"):
        return text
    module.symbols["lent.request"] = "declare void @lent.request(...)"
    header, _, body = text.partition("\n")
    return f"{header}\n{_REQUESTS.sub('lent.request', body)}"
