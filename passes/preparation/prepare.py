"""Copies what a request reaches into a module of its own, and lets LLVM inline and simplify it.

After this, -O0 and -O3 input look much alike. The user's own functions stay as they were: whatever
the copy does not define refers to them by name.
"""

import re
from collections import Counter

from enzympy.ir.builder import start_function
from enzympy.ir.module import Module, references, rename_symbols
from enzympy.ir.types import VOID
from enzympy.ir.values import Symbol
from enzympy.llvm.optimize import canonicalize
from enzympy.passes import locations
from enzympy.passes.preparation import attributes, indirect_calls
from enzympy.passes.registered.registrations import Registrations
from enzympy.passes.threads import hooks
from enzympy.runtime import models

ROOT = "enzympy.root"
FITTED = ".copy"
INLINE_THRESHOLD, INLINE_ALLOWANCE = 750, 6000
"""For any call, and for all calls of one function together. An instruction costs 5."""
_THRESHOLD = '"function-inline-threshold"="{}"'
_FLOATS = re.compile(r" (double|float)\b")


class WorkingCopy:
    improves = True
    """Whether its code may be rearranged."""

    def __init__(self, registrations: Registrations, function: str, locate: bool) -> None:
        """With `locate`, every instruction gets a position, which is too slow to do unless one is needed."""
        self.registrations, self.user = registrations, registrations.module
        self.module = self.user.empty_copy()
        self.reached: set[str] = set()
        """The user's functions whose bodies were copied."""
        self._substituted: set[str] = set()
        self._add_root(function)
        self._complete()
        self._optimize(locate)
        # Calls that LLVM could not resolve lead to more functions, which may call indirectly in turn.
        while indirect_calls.promote(self.module, registrations) | self._complete():
            while indirect_calls.promote(self.module, registrations):
                self._complete()
            self._optimize(locate)
        self.module = hooks.settle(self.module)

    def _optimize(self, locate: bool) -> None:
        if locate:
            locations.number_instructions(self.module)
        if any(name.startswith("llvm.va_start") for name in self.module.symbols):
            from enzympy.passes.preparation.variadics import fix_prototypes

            fix_prototypes(self.module)
        hooks.expose(self.module)
        self._favour_rare_callees()
        text = canonicalize(str(self.module))
        self.module = work = Module(text)
        # LLVM has fitted the internal functions to their callers, so later callers need fresh copies.
        fitted = [name for name, entity in work.symbols.items() if entity.startswith("define internal")]
        renames = {name: work.fresh_name(name + FITTED) for name in fitted if FITTED not in name}
        self._substituted.update(renames.values())
        if renames:
            self.module = Module(rename_symbols(text, renames))

    def _favour_rare_callees(self) -> None:
        """A long function with few calls is inlined too, so that the loop around it can be rearranged.

        One without floats is left to LLVM's own limit, or destructors would grow without end.
        """
        symbols, usual = self.module.symbols, _THRESHOLD.format(INLINE_THRESHOLD)
        mentions = Counter(re.findall(r'@"?([^\s"(]+)"?\(', "".join(symbols.values())))
        for name, text in symbols.items():
            share = INLINE_ALLOWANCE // max(mentions[name] - 1, 1)
            own = _THRESHOLD.format(max(share, INLINE_THRESHOLD)) if _FLOATS.search(text) else ""
            symbols[name] = text.replace(usual, own, 1)

    def _add_root(self, name: str) -> None:
        """A function that nothing calls, so that it is free to keep its stack until the reverse sweep."""
        target = self.user.declaration(name)
        b, root = start_function(self.module, ROOT, target.result, [p.type for p in target.parameters])
        root.prefix, root.suffix = "", attributes.lasting(target)
        for parameter, original in zip(root.parameters, target.parameters, strict=True):
            parameter.name = original.name
            parameter.attributes = "noalias" * ("noalias" in original.attributes)
        call = b.call(Symbol(name), target.result, *root.parameters, suffix="alwaysinline")
        call.flags = attributes.calling_convention(target)
        call.attributes = [p.attributes for p in target.parameters]
        call.signature = (
            f"({', '.join([*(p.type.text for p in target.parameters), '...'])})" * target.variadic
        )
        b.ret(None if target.result is VOID else call)
        self.module.define(root)

    def _complete(self) -> bool:
        """Bring in every symbol that is mentioned. Returns whether that gave a call a body."""
        work, user = self.module, self.user
        translate, gained = work.importer(user, locations.lines_only), False
        if flags := user.named_metadata.get("!llvm.module.flags"):
            work.named_metadata.setdefault("!llvm.module.flags", translate(flags))
        pending = [name for name in work.symbols if work.has_body(name)]
        seen, called = set(pending), "".join(map(work.symbols.__getitem__, pending))
        for holder in pending:
            if holder not in self._substituted:
                self._substitute(holder)
            for name in references(work.symbols[holder]):
                if name in seen:
                    continue
                seen.add(name)
                wants_body = user.has_body(name) and not self.registrations.is_opaque(name)
                if wants_body and (name not in work.symbols or re.search(re.escape(name) + r'"?\(', called)):
                    work.symbols[name], gained = translate(self._definition(name)), True
                    self.reached.add(name)
                    self._substituted.discard(name)
                elif name not in work.symbols:
                    work.symbols[name] = attributes.declaration(user, name)
                if work.has_body(name) or not work.is_function(name):
                    pending.append(name)
        for name in references("\n".join(body for body in work.metadata.values() if "@" in body)):
            if name not in work.symbols:
                work.symbols[name] = attributes.declaration(user, name, keep_constants=False)
        if units := [node for node, body in work.metadata.items() if "!DICompileUnit" in body]:
            work.named_metadata["!llvm.dbg.cu"] = "!{" + ", ".join(units) + "}"
        self._hide_helpers()
        return gained

    def _hide_helpers(self) -> None:
        """Support functions that a model brought in belong to the user's module, and stay opaque."""
        if self.module.has_body(models.CAPACITY):
            for name in (models.CAPACITY, *references(self.module.symbols[models.CAPACITY])):
                self.user.symbols.setdefault(name, self.module.symbols[name])
            self.module.symbols[models.CAPACITY] = attributes.declaration(self.user, models.CAPACITY)

    def _substitute(self, holder: str) -> None:
        """Refer to the targets of aliases, and call the models of library functions."""
        work, user = self.module, self.user
        self._substituted.add(holder)
        for name in references(work.symbols[holder]):
            is_outside = not user.has_body(name) or name.startswith("__nv_")  # clang links libdevice in.
            if user.is_function(name) and is_outside and models.model_of(user.declaration(name)):
                if self.registrations.is_described(name):
                    continue
                if "model." + name not in work.symbols:
                    work.symbols.setdefault(name, attributes.declaration(user, name))
                    self._substituted.add(models.define_model(work, user, user.declaration(name)))
                work.symbols[holder] = work.symbols[holder].replace(f"@{name}(", f"@model.{name}(")
            elif (
                name != holder
                and " alias " in user.symbols.get(name, "")[:400]
                and not user.is_function(name)
            ):
                alias = user.variable(name)
                if alias.kind == "alias" and isinstance(alias.initializer, Symbol):
                    work.symbols[holder] = rename_symbols(
                        work.symbols[holder], {name: alias.initializer.name}
                    )

    def _definition(self, name: str) -> str:
        function = self.user.header_copy(name)
        # LLVM may change the signature of an internal function, but another's address must stay the user's.
        linkage = "linkonce_odr" if name in self.registrations.address_taken else "internal"
        function.prefix = attributes.relinked(function.prefix, linkage)
        kept = attributes.without(function, "noinline|optnone|optsize|minsize")
        function.suffix = f"{_THRESHOLD.format(INLINE_THRESHOLD)} {kept}"
        return locations.without_variables(attributes.with_header(self.user, function))
