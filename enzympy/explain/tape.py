"""What the reverse sweep stores and recomputes. Only this file of the report knows the plan of a tape."""

from collections import Counter
from collections.abc import Collection, Iterator

from enzympy.analysis.cfg import Loop
from enzympy.explain.model import Place, Remark, Report
from enzympy.explain.places import Places
from enzympy.ir.constants import integer_of
from enzympy.ir.types import I1, PTR
from enzympy.ir.values import Function, Instruction, Value
from enzympy.passes.reverse.augment import AugmentedSweep
from enzympy.passes.reverse.overwrites import Overwrites, Undo
from enzympy.passes.reverse.taping import Taping
from enzympy.rules.terms import lanewise_callee
from enzympy.runtime import tape

Level = tuple[Function, Loop | None]
"""The body of a loop, or the part of a function outside its loops."""


class TapeReader:
    def __init__(
        self, tapings: Collection[Taping], overwrites: Overwrites, places: Places, report: Report
    ) -> None:
        self.tapings = {taping.forward.function: taping for taping in tapings}
        self.overwrites, self.places, self.report = overwrites, places, report
        self.bytes = Counter[Level]()
        self.blocks = Counter[Level]()
        """Those whose size is known only at run time."""
        self._listed: set[Function] = set()

    def read(self) -> None:
        for taping in self.tapings.values():
            self._read_values(taping)
            self._read_blocks(taping.forward)
        self.report.tape += list(self._function(self.overwrites.program.root, None, 0)) or [
            Remark("nothing is stored: the reverse sweep recomputes or reloads all that it needs")
        ]

    def _note(self, level: Level, place: Place, size: int | None, what: str) -> None:
        line = self.report.lines[place]
        line.stored, line.uses_tape = line.stored + (size or 0), True
        line.notes.append(f"stores {size} B: {what}" if size else f"keeps a block: {what}")
        self.bytes[level] += size or 0
        self.blocks[level] += not size

    def _read_values(self, taping: Taping) -> None:
        sweep, function, (stored, recomputed) = taping.forward, taping.forward.function, taping.summary()
        for loop, values in stored.items():
            for value in values if loop or not sweep.keeps_frame else ():
                if self._is_array_of_inner_loop(sweep, value):
                    place = self._place_of(loop) if loop else self.places.of(value, function)
                    self._note((function, loop), place, PTR.size, "where the values of an inner loop are")
                    continue
                saves_old = not self.places.is_original(value) and _is_overwritten_next(value)
                place = self.places.of(value, function, look_ahead=saves_old)
                what = "the old value of what it overwrites" if saves_old else self._describe(value)
                self._note((function, loop), place, value.type.stride, what)
        for loop in taping.links:
            self._note((function, loop), self._place_of(loop), PTR.size, "a link to the iteration before")
        for value in recomputed:
            if value.type.is_float:
                self.report.lines[self.places.of(value, function)].recomputed += 1

    def _is_array_of_inner_loop(self, sweep: AugmentedSweep, value: Value) -> bool:
        if not isinstance(value, Instruction) or value.callee != tape.ALLOCATE:
            return False
        is_other = (
            value in _shadows(sweep) or value in sweep.records.values() or self.places.is_original(value)
        )
        return not is_other and not any(user.is_call for user in value.users)

    def _describe(self, value: Value) -> str:
        if not isinstance(value, Instruction):
            return "an argument"
        if value.type is I1:
            return "the outcome of a test"
        if not self.places.is_original(value):
            return (
                "a partial derivative"
                if value.type.is_float
                else "an address"
                if value.type is PTR
                else "a count"
            )
        if value in self.overwrites.footprints:
            threats = self.overwrites.listed(
                self.overwrites.threats(value, self.overwrites.footprints[value])
            )
            if write := min(threats, key=lambda each: each.undo is not Undo.RESTORE, default=None):
                if not (at := write.instruction):
                    return "a value read from memory that the caller may change"
                verb = {Undo.DEFER: "frees", Undo.KEEP: "holds only for a while"}.get(
                    write.undo, "may overwrite"
                )
                return f"a value read from memory that {self._seen_from(value, at)} {verb}"
            return "a value read from memory"
        if value.opcode == "phi":
            is_carried = any(
                loop.header is value.block for loop in self.tapings[value.block.function].cfg.loops
            )
            return (
                "a value from the iteration before"
                if is_carried
                else "a value that depends on the path taken"
            )
        if value.is_call and value.type is not PTR:
            return f"the result of {self.places.name(lanewise_callee(value)) or 'a call'}"
        return (
            "an address"
            if value.type is PTR
            else "a quotient"
            if value.opcode == "fdiv"
            else "an intermediate result"
        )

    def _seen_from(self, here: Instruction, there: Instruction) -> str:
        ours, theirs = (self.places.of(each, each.block.function) for each in (here, there))
        return f"line {theirs.line}" if theirs.line and theirs.file == ours.file else str(theirs)

    def _read_blocks(self, sweep: AugmentedSweep) -> None:
        def note(at: Instruction, size: int | None, what: str, look_ahead: bool = False) -> None:
            if at.block in sweep.cfg.loop_of:
                place = self.places.of(at, sweep.function, look_ahead)
                self._note((sweep.function, sweep.cfg.loop_of[at.block]), place, size, what)

        shadows = _shadows(sweep)
        for call in (each for each in sweep.function.instructions() if each.callee == tape.ALLOCATE):
            size, users = integer_of(call.operands[1]), call.users
            if call in shadows:
                note(call, size, "the shadow of new memory")
            elif any(self.places.is_original(user) and user.opcode == "getelementptr" for user in users):
                note(call, size, "a local variable, which has to outlast its function", look_ahead=True)
            elif any(user.callee.startswith("llvm.memcpy") and user.operands[0] is call for user in users):
                note(call, size, "the old contents of what it overwrites", look_ahead=True)
            elif call not in sweep.records.values() and any(user.is_call for user in users):
                note(call, size, "a copy of data that a library call needs", look_ahead=True)
        for call in sweep.deferred:
            note(call, None, "memory that is not freed until the derivative is done", look_ahead=True)

    # The outline

    def _place_of(self, loop: Loop) -> Place:
        tests = [
            block.terminator for block in reversed(loop.blocks) if set(block.successors) - set(loop.blocks)
        ]
        stated = (self.places.exact[each] for each in (*tests, *loop.header) if each in self.places.exact)
        return next(stated, None) or self.places.of(loop.header.terminator, loop.header.function)

    def _amount(self, level: Level) -> str:
        blocks = self.blocks[level]
        return f"{self.bytes[level]} B" + (
            f" and {blocks} block{'s' * (blocks > 1)} of memory" if blocks else ""
        )

    def _function(self, function: Function, call: Place | None, depth: int) -> Iterator[Remark]:
        level = function, None
        title = f"each call of {self.places.name(function.name)}" if call else "once"
        if function in self._listed:
            yield Remark(f"{title}: as above", call, depth)
            return
        self._listed.add(function)
        has_own = bool(self.bytes[level] or self.blocks[level])
        inner = list(self._inside(level, depth + bool(call)))
        if has_own or (inner and call):
            yield Remark(f"{title}: {self._amount(level)}", call, depth)
        yield from inner

    def _inside(self, level: Level, depth: int) -> Iterator[Remark]:
        function, around = level
        sweep = self.tapings[function].forward
        for loop in (each for each in sweep.cfg.loops if each.parent is around):
            inner = list(self._inside((function, loop), depth + 1))
            if inner or self.bytes[function, loop] or self.blocks[function, loop]:
                note = ", checkpointed once its tape is large" * (loop in sweep.checkpointed)
                note += ", reversed at once so that only one is kept" * (loop in sweep.fused)
                lanes = sweep.program.widened.get(loop.header, 1)
                unit = f"{lanes} iterations, run as vectors" if lanes > 1 else "iteration"
                text = f"each {unit}: {self._amount((function, loop))}{note}"
                yield from (Remark(text, self._place_of(loop), depth), *inner)
        for original, site in sweep.calls.items():
            if sweep.cfg.loop_of.get(site.call.block) is around and self._uses_tape(site.callee, set()):
                yield from self._function(site.callee, self.places.of(original, function), depth)

    def _uses_tape(self, function: Function, seen: set[Function]) -> bool:
        seen.add(function)
        callees = (site.callee for site in self.tapings[function].forward.calls.values())
        return any(level[0] is function for level in self.bytes + self.blocks) or any(
            self._uses_tape(callee, seen) for callee in callees if callee not in seen
        )


def _shadows(sweep: AugmentedSweep) -> set[Instruction]:
    return {shadow for made in sweep.new_shadows.values() for shadow, _ in made}


def _is_overwritten_next(value: Value) -> bool:
    """Whether it is a load that was put in front of a store to the same place."""
    if not isinstance(value, Instruction) or value.opcode != "load":
        return False
    address = value.operands[0]
    return any(
        user.opcode == "store" and user.operands[1] is address and user.block is value.block
        for user in address.users
    )
