"""Writes the tasks of a schedule as a loop over vectors."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby

from enzympy.ir.builder import PURE, Builder
from enzympy.ir.constants import integer_of, number, poison, zero
from enzympy.ir.values import Block, Instruction, Value
from enzympy.passes.facts.purity import is_pure
from enzympy.passes.levers.strips import Strip, advanced
from enzympy.passes.preparation.program import Program
from enzympy.passes.widening import calls, memory
from enzympy.passes.widening.flatten import ALWAYS, Nest
from enzympy.passes.widening.lanes import ELEMENTS, Forms, Lanes, has_vector_form
from enzympy.passes.widening.schedule import Bundle, Cycle, Schedule, Task

_WORTH_SKIPPING = 16
"""Steps of arithmetic, if no lane needs them."""


class Emitter:
    def __init__(self, program: Program, schedule: Schedule, strip: Strip) -> None:
        self.program, self.schedule, self.flat, self.strip = program, schedule, schedule.flat, strip
        self.b = Builder(program.module, strip.preheader)
        self.lanes = Lanes(self.b, schedule.count)
        self.undisturbed: list[Instruction] = []
        """The loads of vectors whose bytes no store of the loop comes near."""
        self._carried: dict[Instruction, Instruction] = {}
        self._places = {each: place for place, each in enumerate(self.flat.nest.instructions())}

    def run(self, tasks: list[Task]) -> None:
        b, lanes, schedule, strip = self.b, self.lanes, self.schedule, self.strip
        b.at_end(strip.header)
        for phi in self.flat.nest.phis:
            self._start(phi)
        self._tasks(tasks, ALWAYS)
        latch = b.block
        for phi, carried in self._carried.items():
            if phi in schedule.steps:
                following = advanced(b, carried, lanes.count * schedule.steps[phi], phi)
            elif carried.type is phi.type:
                following = lanes.lane(phi.operands[1], lanes.count - 1)
            else:
                following = lanes.vector(phi.operands[1])
            carried.set_incoming([*carried.edges(), (following, latch)])
        strip.close(b)
        self._rehome(list(lanes.forms), b.at_end(strip.done).block)
        self.results = strip.results(self._result)

    def _result(self, original: Value) -> Value:
        """What a value of the old loop was in the last iteration that the new one took over."""
        b, value = self.lanes.b, self.flat.copies.get(original, original)
        for phi in (phi for phi in self._carried if phi in self.schedule.sums and phi.operands[1] is value):
            return b.emit("fadd", value.type, phi.operands[0], b.sum_of_lanes(self.lanes.vector(value)))
        return self.lanes.lane(value, self.lanes.count - 1)

    def _start(self, phi: Instruction) -> None:
        lanes, first, header = self.lanes, phi.operands[0], self.strip.header
        if phi in self.schedule.sums:
            first = number(lanes.type(phi.type), -0.0)
        self._carried[phi] = carried = self.b.phi(header, first.type, [(first, lanes.outside)])
        if phi in self.schedule.sums:
            lanes.forms[phi] = Forms(header, vector=carried)
        elif step := self.schedule.steps.get(phi):
            lanes.forms[phi] = Forms(header, lanes={0: carried}, step=step)

    def _rehome(self, values: Iterable[Value], home: Block) -> None:
        for forms in (self.lanes.forms[each] for each in values if each in self.lanes.forms):
            forms.home = forms.home if forms.home is self.lanes.outside else home

    # Guards

    def _guard(self, task: Task) -> Value:
        if isinstance(task, Cycle):
            return ALWAYS
        return self.flat.guards.get(task.accesses[0] if isinstance(task, Bundle) else task, ALWAYS)

    def _tasks(self, tasks: list[Task], holding: Value) -> None:
        """`holding` is a guard that is known to hold in some lane."""
        for guard, group in groupby(tasks, self._guard):
            run = list(group)
            is_cheap = len(run) < _WORTH_SKIPPING and all(map(self._is_harmless, run))
            if guard in (ALWAYS, holding) or is_cheap:
                for task in run:
                    self._task(task, guard)
                continue
            with self._when(self.lanes.holds_somewhere(guard)) as leaving:
                known = set(self.lanes.forms)
                for task in run:
                    self._task(task, guard)
                made = [
                    each
                    for each in self.lanes.forms
                    if each not in known and each in self._places and each.type.size
                ]
                for value in made:
                    self._let_out(value, leaving, known)
            self._rehome(made, self.b.block)

    def _let_out(self, value: Value, leaving: Callable[..., Value], known: set[Value]) -> None:
        forms, before = self.lanes.forms[value], value
        if value in self.schedule.partial_sums:  # It stays a sum, for `fusion`.
            while before not in known:
                assert isinstance(before, Instruction)
                before = next(each for each in before.operands if each in self.schedule.partial_sums)
            forms.vector = leaving(forms.vector, self.lanes.vector(before))
        elif forms.recipe:
            forms.vector, forms.lanes = None, {}
        elif forms.uniform:
            forms.uniform, forms.vector = leaving(forms.uniform), None
        elif forms.vector and (value.type.is_float or len(forms.lanes) < self.lanes.count):
            forms.vector, forms.lanes = leaving(forms.vector), {}
        else:
            forms.vector, forms.lanes = None, {n: leaving(lane) for n, lane in forms.lanes.items()}

    @contextmanager
    def _when(self, condition: Value) -> Iterator[Callable[..., Value]]:
        """Yields a function that gives a value for use afterwards, which is zero if it was skipped."""
        b, head, phis = self.b, self.b.block, list[Instruction]()

        def leaving(value: Value, otherwise: Value | None = None) -> Value:
            phis.append(Instruction("phi", value.type, [value, otherwise or zero(value.type)]))
            return phis[-1]

        with b.when(condition):
            yield leaving
            inside = b.block
        for phi in phis:
            b.insert(phi).blocks = [inside, head]

    def _is_harmless(self, task: Task) -> bool:
        """Whether a lane may do it although its guard does not hold."""
        if not isinstance(task, Instruction) or task.opcode == "load":
            return False
        if task.opcode in ("sdiv", "udiv", "srem", "urem"):
            return (integer_of(task.operands[1]) or 0) > 0
        return is_pure(task) and (not task.is_call or calls.is_cheap(task))

    # Tasks

    def _task(self, task: Task, guard: Value) -> None:
        lanes, b = self.lanes, self.b
        if isinstance(task, Nest):
            self._nest(task)
        elif isinstance(task, Cycle):
            self._lane_by_lane(task.steps)
        elif isinstance(task, Bundle) and task.accesses[0].opcode == "store":
            memory.store(lanes, task)
        elif isinstance(task, Bundle):
            loads = memory.load(lanes, task, min(task.accesses, key=self._places.__getitem__), guard)
            if self.schedule.disturbed.isdisjoint(self.flat.originals[each] for each in task.accesses):
                self.undisturbed += loads
        elif task.opcode == "phi":
            self._hand_on(task)
        elif task not in self.schedule.varying:
            copy = self._unpromised(task, guard).copy([lanes.lane(each, 0) for each in task.operands])
            is_fixed = guard is ALWAYS and all(lanes.of(each).home is lanes.outside for each in task.operands)
            placer = Builder(b.module, lanes.outside) if is_fixed else b
            lanes.forms[task] = Forms(placer.block, placer.insert(copy))
        elif task.opcode == "load":
            copies = [b.insert(task.copy([each])) for each in memory.safe(lanes, task, guard)]
            lanes.forms[task] = Forms(b.block, lanes=dict(enumerate(copies)))
        elif self._is_harmless(task) and not any(each.type.is_float for each in (task, *task.operands)):
            lanes.forms[task] = Forms(b.block, recipe=self._unpromised(task, guard))
        elif has_vector_form(task):
            lanes.forms[task] = Forms(b.block, vector=b.insert(lanes.widened(self._unpromised(task, guard))))
        elif vector := self._vector_call(task, guard):
            lanes.forms[task] = Forms(b.block, vector=vector)
        else:
            self._lane_by_lane([task])

    def _unpromised(self, step: Instruction, guard: Value) -> Instruction:
        """The promises of a guarded step need not hold in the other lanes."""
        if guard is not ALWAYS:
            kept = [flag for flag in step.flags.split() if flag not in ("nnan", "ninf")]
            step.flags = " ".join(kept).replace("fast", "reassoc nsz arcp contract afn")
        return step

    def _vector_call(self, step: Instruction, guard: Value) -> Value | None:
        if not step.is_call or not calls.can_widen(self.program, original := self.flat.originals[step]):
            return None
        is_free = is_pure(step) or not self.schedule.survey.is_exact(original)
        if not is_free and guard in self.schedule.varying:
            return None  # It may set errno.
        call = calls.widen(self.b, step, [self.lanes.vector(each) for each in step.arguments], is_free)
        call.suffix = f" {PURE}" if is_free else " nounwind"
        return call

    def _hand_on(self, phi: Instruction) -> None:
        """A phi that only gives each iteration a value of the one before."""
        lanes, b, following = self.lanes, self.b, phi.operands[1]
        if phi in lanes.forms:
            return
        carried = self._carried[phi]
        if not lanes.of(following).vector:
            earlier = {n + 1: lanes.lane(following, n) for n in range(lanes.count - 1)}
            lanes.forms[phi] = Forms(b.block, lanes={0: carried, **earlier})
            return
        vector, last = lanes.vector(following), lanes.count - 1
        first = lanes.at_home(phi.operands[0]).replace(poison(vector.type), (last,), phi.operands[0])
        carried.type = vector.type
        carried.set_operands([first])
        lanes.forms[phi] = Forms(b.block, vector=b.shuffle(carried, vector, range(last, last + lanes.count)))

    def _lane_by_lane(self, steps: list[Instruction]) -> None:
        lanes, b = self.lanes, self.b
        for step in steps:
            lanes.forms[step] = Forms(b.block)

        def run(some: list[Instruction], n: int) -> None:
            for step in some:
                if step.opcode == "phi":
                    value = lanes.lane(step.operands[1], n - 1) if n else self._carried[step]
                else:
                    operands = [lanes.lane(each, n) for each in step.operands]
                    value = b.insert(self._unpromised(step, self.flat.guards[step]).copy(operands))
                lanes.forms[step].lanes[n] = value

        for n in range(lanes.count):
            for guard, group in groupby(steps, self._guard):
                some = list(group)
                if guard is ALWAYS or all(map(self._is_harmless, some)):
                    run(some, n)
                    continue
                with self._when(lanes.lane(guard, n)) as leaving:
                    run(some, n)
                    for made in (lanes.forms[step].lanes for step in some if step.type.size):
                        made[n] = leaving(made[n])
        self._rehome(list(steps), b.block)

    def _nest(self, nest: Nest) -> None:
        lanes, b, before = self.lanes, self.b, self.b.block
        header, after = b.new_block("wide"), b.new_block("wide.done")
        pending: list[tuple[Instruction, Callable[[Value], Value], Value]] = []

        def carry(phi: Instruction, form: Callable[[Value], Value]) -> Instruction:
            first = form(phi.operands[0])
            pending.append((b.phi(header, first.type, [(first, before)]), form, phi.operands[1]))
            return pending[-1][0]

        for phi in nest.phis:
            if phi not in self.schedule.varying:
                lanes.forms[phi] = Forms(header, carry(phi, partial(lanes.lane, n=0)))
            elif phi.type in ELEMENTS[:3]:
                lanes.forms[phi] = Forms(header, vector=carry(phi, lanes.vector))
            else:
                each = {n: carry(phi, partial(lanes.lane, n=n)) for n in range(lanes.count)}
                lanes.forms[phi] = Forms(header, lanes=dict[int, Value](each))
        b.jump(header)
        b.at_end(header)
        self._tasks(self.schedule.inner_tasks(nest), nest.guard)
        for made, form, following in pending:
            made.set_incoming([*made.edges(), (form(following), b.block)])
        b.branch(lanes.holds_somewhere(nest.again), header, after)
        self._rehome(list(nest.instructions()), b.at_end(after).block)
