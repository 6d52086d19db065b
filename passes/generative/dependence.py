"""Which instructions of a flat log density may differ from one call to the next.

They are those that the position reaches: through operands, through memory, or by deciding whether
they run. Memory is told apart by allocation, except that all which other code can reach is one.
"""

import re
from collections import defaultdict
from collections.abc import Hashable

from enzympy.analysis.cfg import Cfg, reach
from enzympy.ir.module import Module
from enzympy.ir.types import VOID
from enzympy.ir.values import Block, Function, Instruction, Symbol, Value
from enzympy.passes.generative.flattening import FORMATS, consumers, is_kept_local, role_of, roots
from enzympy.rules import library
from enzympy.rules.library import Role

_OUTSIDE, _ALWAYS = "outside", "always"
_HARMLESS = re.compile(r"llvm\.(lifetime|assume|experimental\.noalias|stack(save|restore)|dbg).*")


class Dependence:
    def __init__(self, module: Module, function: Function, position: Value, guard: str) -> None:
        self.module, self.cfg, self._position, self._guard = module, Cfg(function), position, guard
        # A path that cannot return ends the chain, so nothing depends on its not being taken.
        self.returning = self.cfg.leading_to("ret")
        self._joins = _post_dominators(self.cfg, self.returning)
        self._edges: dict[Hashable, list[Hashable]] = defaultdict(list)
        self._owners: dict[Value, list[Hashable]] = defaultdict(list)
        instructions = [each for block in self.returning for each in block]
        for each in instructions:
            is_fresh = each.opcode == "alloca" or role_of(each) is Role.ALLOCATE
            if is_fresh and all(is_kept_local(module, *use) for use in consumers(each)):
                self._owners[each] = [("memory", each)]
        for each in instructions:
            self._visit(each)
        self._varying: set[Hashable] = set()
        pending: list[Hashable] = [_ALWAYS]
        while pending:
            if (node := pending.pop()) not in self._varying:
                self._varying.add(node)
                pending += self._edges[node]
                if isinstance(node, Instruction) and node is node.block.terminator:
                    pending += self._decided_by(node.block)

    def is_fixed(self, instruction: Instruction) -> bool:
        """Whether it runs as often in each call, and gives the same values."""
        return instruction.block in self.returning and instruction not in self._varying

    def reads_scratch(self, load: Instruction) -> bool:
        return any(isinstance(owner, tuple) for owner in self._memory(load.operands[0]))

    def is_fixed_scratch(self, pointer: Value) -> bool:
        return all(isinstance(owner, tuple) and owner not in self._varying for owner in self._memory(pointer))

    def writes(self, call: Instruction) -> tuple[int, ...] | None:
        """The arguments that a call writes through, or None if it may do or depend on anything."""
        if _HARMLESS.fullmatch(call.callee) or call.callee == self._guard:
            return ()
        if role := role_of(call):
            return (0,) if role in (Role.COPY, Role.FILL) else ()
        if FORMATS.fullmatch(call.callee):
            return (0,)
        known = self.module.is_function(call.callee)
        promises = f"{call.suffix} {self.module.declaration(call.callee).suffix if known else ''}"
        if "memory(none)" not in promises and re.search(r"inaccessiblemem: \w*write", promises):
            return None
        return library.effects_from_attributes(Role.UNKNOWN, promises).writes

    def _memory(self, pointer: Value) -> list[Hashable]:
        """What a pointer may lead into. Constants are left out."""
        found = list[Hashable]()
        for each in roots(pointer):
            if each in self._owners:
                found += self._owners[each]
            elif not (isinstance(each, Symbol) and self._is_constant(each.name)):
                found.append(_ALWAYS if each is self._position else _OUTSIDE)
        return found

    def _is_constant(self, name: str) -> bool:
        return self.module.is_function(name) or self.module.variable(name).kind == "constant"

    def _visit(self, instruction: Instruction) -> None:
        opcode, operands = instruction.opcode, instruction.operands
        sources: list[Hashable] = [*operands, instruction.block]
        written: list[Hashable] = []
        pointers = [each for each in operands if each.type.is_pointer]
        writes = self.writes(instruction) if instruction.is_call else ()
        if (
            writes is None
            or opcode in ("atomicrmw", "cmpxchg", "va_arg")
            or re.search("volatile|atomic", instruction.flags)
        ):
            sources.append(_ALWAYS)
            written = [owner for each in pointers for owner in self._memory(each)]
            effects = library.effects_of(instruction.callee)
            written = [] if effects and effects.writes == () else [*written, _OUTSIDE]
        elif opcode == "load":
            sources += self._memory(operands[0])
        elif opcode == "store":
            written = self._memory(operands[1])
        elif instruction.is_call:
            sources += [owner for each in pointers for owner in self._memory(each)]
            sources += [] if self._reads_only_arguments(instruction) else [_OUTSIDE]
            targets = (operands[place] for place in writes if place < len(operands) - 1)
            written = [owner for each in targets if each.type.is_pointer for owner in self._memory(each)]
        for source in sources:
            self._edges[source].append(instruction)
        self._edges[instruction] += written
        if _OUTSIDE in written:  # The next call may find what this one has left.
            self._edges[_ALWAYS].append(_OUTSIDE)

    def _reads_only_arguments(self, call: Instruction) -> bool:
        callee = self.module.declaration(call.callee).suffix if self.module.is_function(call.callee) else ""
        promised = re.search(r"memory\((none|argmem: \w+)\)", f"{call.suffix} {callee}")
        return bool(promised or role_of(call) or call.callee == self._guard or FORMATS.fullmatch(call.callee))

    def _decided_by(self, block: Block) -> list[Hashable]:
        ways = [each for each in block.successors if each in self.returning]
        if len(ways) < 2:
            return []
        join = self._joins[block]
        between = reach(ways, lambda each: () if each is join else each.successors)
        return [*(each for each in between if each is not join), *(join.phis if join else ())]


def _post_dominators(cfg: Cfg, blocks: dict[Block, None]) -> dict[Block, Block | None]:
    """The dominators of a function that has every edge reversed."""
    mirror = Function("", VOID, [])
    end, images = mirror.add_block(), {block: mirror.add_block() for block in blocks}
    end.insert(Instruction("br", blocks=[images[each] for each in blocks if each.terminator.opcode == "ret"]))
    for block, image in images.items():
        image.insert(Instruction("br", blocks=[images[each] for each in cfg.predecessors[block]]))
    originals, dominator = {image: block for block, image in images.items()}, Cfg(mirror).dominator
    return {block: originals.get(dominator[image]) for block, image in images.items()}
