"""Which lines are active, and why the derivative by an argument is zero."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from enzympy.explain.model import Remark, Report, Status
from enzympy.explain.places import Places
from enzympy.ir.values import Instruction, Value
from enzympy.passes.activity import Activities
from enzympy.passes.facts.points_to import NESTED
from enzympy.passes.registered.registrations import IGNORE, is_marked
from enzympy.passes.request import Activity, Mode
from enzympy.passes.source_names import parameter_names
from enzympy.rules.library import Role

_MOST_REASONS = 8


class ActivityReader:
    """Made before the sweeps change anything."""

    def __init__(self, activities: Activities, places: Places, report: Report) -> None:
        self.activities, self.places, self.report = activities, places, report
        self.program, self.pointers = activities.program, activities.pointers
        self.loads = [each for each in self.pointers.accesses if each.opcode == "load"]
        self._loads_of: dict[Hashable, list[Instruction]] = defaultdict(list)
        for load in self.loads:
            for cell in activities.types.cells(load):
                self._loads_of[cell].append(load)

    def read(self) -> None:
        for instruction, place in self.places.exact.items():
            if instruction.opcode not in ("br", "phi", "alloca", "unreachable"):
                line = self.report.lines[place]
                line.status = max(line.status, self._status(instruction))
                if reason := self._cut(instruction):
                    line.status, line.notes = Status.CUT, [*line.notes, reason]
        self.report.arguments += self._arguments()

    def _status(self, each: Instruction) -> Status:
        activities = self.activities
        values = [each, *(each.operands if each.opcode in ("store", "ret") or each.is_call else ())]
        calls_active = self.program.targets.get(each) in activities.functions
        if any(map(activities.is_active, values)) or calls_active or self._has_rule(each):
            return Status.ACTIVE
        return Status.UNUSED if any(map(activities.is_varied, [each, *each.operands])) else Status.CONSTANT

    def _has_rule(self, each: Instruction) -> bool:
        return self.program.role(each) is Role.CUSTOM and any(map(self.activities.has_twin, each.operands))

    def _cut(self, each: Instruction) -> str | None:
        """Why a number that depends on an input gives a result that does not."""
        activities, role = self.activities, self.program.role(each)
        takes_number = any(activities.is_varied(v) and v.type.is_float for v in each.operands)
        takes_memory = bool(self.pointers.of_all(each.operands) & activities.varied_objects())
        if each.opcode in ("fptosi", "fptoui") and takes_number:
            return "a conversion to an integer has no derivative"
        if role is Role.MATH and takes_number and not activities.is_varied(each):
            return f"{self.places.name(each.callee) or 'rounding'} is constant between its steps"
        if role is Role.INERT and IGNORE in each.callee and takes_number:
            return f"{IGNORE} drops the derivative"
        user = self.places.user
        if role is Role.INERT and (takes_number or takes_memory) and user.is_function(each.callee):
            is_declared = is_marked(user.declaration(each.callee), "enzyme_inactive")
            return f"{self.places.name(each.callee)} is marked inactive" if is_declared else None
        return None

    def _arguments(self) -> Iterator[Remark]:
        request, names = (
            self.program.request,
            parameter_names(self.places.user, self.program.request.function),
        )
        for name, parameter, argument in zip(
            names, self.program.root.parameters, request.arguments, strict=True
        ):
            own = self.pointers.of(parameter)
            objects = own | (
                NESTED if any(self.pointers.of(each) & NESTED for each in self._reads(own)) else 0
            )
            sources = [parameter, *filter(self.activities.is_varied, self._reads(objects))]
            is_written = any(
                each.opcode == "store"
                and self.pointers.of(each.operands[1]) & objects
                and self.activities.overwrites_floats(each)
                for each in self.pointers.accesses
            )
            has_rule = any(
                self._has_rule(each) and self.pointers.of_all(each.operands) & objects
                for each in self.places.exact
            )
            is_read = has_rule or any(map(self.activities.is_active, sources))
            if argument.activity is Activity.CONST:
                yield Remark(f"{name}: constant")
            elif is_written:
                yield Remark(f"{name}: {'input and output' if is_read else 'output'}{self._about_seeds()}")
            elif is_read:
                yield Remark(f"{name}: active")
            else:
                yield Remark(f"{name}: its derivative is always zero", is_warning=True)
                yield from list(dict.fromkeys(self._dead_ends(sources, objects)))[:_MOST_REASONS] or [
                    Remark("no number that is computed from it is used", depth=1)
                ]
        if request.result is Activity.CONST and self.program.root.result.is_float:
            yield Remark("the result: constant, so no derivative starts or ends there", is_warning=True)

    def _about_seeds(self) -> str:
        is_forward = self.program.request.mode is Mode.FORWARD
        return "" if is_forward else ". As an output, it counts only as far as its shadow holds seeds"

    def _reads(self, objects: int) -> list[Instruction]:
        return [load for load in self.loads if self.pointers.of(load.operands[0]) & objects]

    def _dead_ends(self, sources: list[Value], objects: int) -> Iterator[Remark]:
        """Follow values that no output depends on, to where each of them ends."""

        def remark(at: Instruction, text: str) -> Remark:
            return Remark(text, self.places.of(at, at.block.function), depth=1)

        for call in self.places.exact:
            if call.is_call and self.pointers.of_all(call.operands) & objects and (reason := self._cut(call)):
                yield remark(call, reason)
        pending = list(filter(self.activities.is_varied, sources))
        seen = set(pending)
        for value in pending:
            for user in value.users:
                following = [each for each in self._next(value, user) if self.activities.is_varied(each)]
                pending += [each for each in following if each not in seen]
                seen.update(following)
                if not following and (reason := self._cut(user) or self._end(user)):
                    yield remark(user, reason)

    def _next(self, value: Value, user: Instruction) -> list[Value]:
        if callee := self.program.targets.get(user):
            return [
                p for p, argument in zip(callee.parameters, user.arguments, strict=True) if argument is value
            ]
        if user.opcode == "ret":
            return list(self.program.callers[user.block.function])
        if user.opcode == "store":
            objects, cells = self.pointers.of(user.operands[1]), self.activities.types.cells(user)
            return [
                e for cell in cells for e in self._loads_of[cell] if self.pointers.of(e.operands[0]) & objects
            ]
        return [user]

    def _end(self, user: Instruction) -> str | None:
        if user.is_call:
            return f"no derivative passes through {self.places.name(user.callee) or 'this call'}"
        return {
            "fcmp": "it is only compared, and a comparison has no derivative",
            "store": "it is stored in memory that has no shadow and is not read again",
            "ret": "it is returned, but the result is constant",
        }.get(user.opcode, "only its bits are used")
