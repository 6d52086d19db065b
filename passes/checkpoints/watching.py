"""Makes the forward sweep report to the checkpoints, once there are any.

    store %v, ptr %p     =>    if (watching) log(%p, 8) ;  store %v, ptr %p
    %r = call @rand()    =>    %r = replaying ? journal : call @rand() ;  if (watching) journal = %r

The writes of a counted loop are logged as one range in front of it, so that it still vectorises.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from operator import or_

from enzympy.analysis.addresses import base_of, is_affine
from enzympy.analysis.cfg import Cfg, Loop
from enzympy.analysis.induction import induction_of
from enzympy.ir.builder import Builder, Operand, start_function
from enzympy.ir.constants import number
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, I64, PTR, VOID
from enzympy.ir.values import Constant, Function, Instruction, Parameter, Value
from enzympy.passes.checkpoints.choice import Chosen, Step
from enzympy.passes.preparation.simplify import address_of
from enzympy.passes.reverse.augment import AugmentedSweep
from enzympy.passes.reverse.overwrites import Overwrites
from enzympy.passes.sweeps.twins import size_of_block, size_of_local
from enzympy.runtime import checkpoints, tape
from enzympy.runtime.checkpoints import REPLAYING, WATCHING, has_checkpoints, mode_is
from enzympy.runtime.helpers import INLINE, is_set, outlined
from enzympy.runtime.tape import NULL

_LOGGED_WHOLE = 4096


def _if_watching(log: Callable[..., object], b: Builder, mode: Value, *operands: Value) -> None:
    with b.when(b.compare("eq", mode, WATCHING), unlikely=True):
        log(b, *operands)


_write_short = outlined("checkpoint.write.short", suffix=INLINE)(partial(_if_watching, checkpoints.log_short))
_write_range = outlined("checkpoint.write", suffix=INLINE)(partial(_if_watching, checkpoints.log_strided))


@outlined("checkpoint.local", suffix=INLINE)
def _new_local(b: Builder, header: Value, address: Value, size: Value) -> None:
    with b.when(mode_is(b, header, WATCHING), unlikely=True):
        checkpoints.fresh(b, header, address, size)


@outlined("checkpoint.new.shadow", PTR, INLINE)
def _new_shadow(b: Builder, header: Value, size: Value, owner: Value) -> Value:
    with b.when(has_checkpoints(b, header), unlikely=True):
        b.ret(checkpoints.shadow(b, header, size, owner))
    return tape.allocate_zeroed(b, header, size)


class Watcher:
    def __init__(self, overwrites: Overwrites, chosen: Sequence[Chosen]) -> None:
        self.sweeps, self.derivation = overwrites.sweeps, overwrites.derivation
        self.program, self.pointers = overwrites.program, overwrites.pointers
        self.steps = {at: step for each in chosen for at, step in each.steps.items()}
        self.headers: dict[Function, Value] = {
            function: sweep.tape for function, sweep in self.sweeps.items()
        }
        self.b = Builder(self.derivation.module, self.program.root.blocks[0])
        self._graphs = {function: sweep.cfg for function, sweep in self.sweeps.items()}
        self._written = {
            at: self.pointers.of(_target(at)) for at, step in self.steps.items() if step is Step.WRITE
        }
        touched = reduce(or_, [*self._written.values(), *(each.objects for each in chosen)], 0)
        self.lasting: list[Instruction] = []
        """Local variables that a checkpoint may have to restore after their function has returned."""
        self._passing: list[Instruction] = []
        self.chosen = chosen
        around = [(each.loop, self.program.with_callers([each.function])) for each in chosen]
        for local in (each for each in self.derivation.activities.instructions if each.opcode == "alloca"):
            if not self.pointers.of(local) & touched:
                continue
            if any(local.block.function in callers and not loop.defines(local) for loop, callers in around):
                self.lasting.append(local)
            if local not in self.lasting or any(local in each.region for each in chosen):
                self._passing.append(local)
        small = (each for each in self.lasting if not each.operands and each.element.size <= _LOGGED_WHOLE)
        self.whole = list(small) if all(each.function is self.program.root for each in chosen) else []
        """Local variables that each checkpoint logs, so that their writes need no test."""

    @property
    def plain_functions(self) -> list[Function]:
        """Those that have no derivative, but had to change."""
        return [function for function in self.headers if function not in self.sweeps]

    def watch(self) -> None:
        for local in self._passing:
            header, sweep = self._header(local), self.sweeps.get(local.block.function)
            _new_local(self.b.after(local), header, *(extent := _extent(self.b, local)))
            for shadow, _ in sweep.new_shadows.get(local, ()) if sweep else ():
                _new_local(self.b.after(shadow), header, shadow, extent[1])
        actions = {Step.WRITE: self._write, Step.SKIP: self._skip, Step.ALLOCATE: self._allocate}
        for at, step in self.steps.items():
            actions.get(step, self._free)(at)
        for sweep in self.sweeps.values():
            for call in (each for each in sweep.deferred if sweep.deferred[each] in self.steps):
                self._free(call)

    def _header(self, at: Instruction) -> Value:
        """The tape. A function without a derivative gains it as its last parameter."""
        function = at.block.function
        if function not in self.headers:
            self.headers[function] = header = Parameter(PTR, "tape")
            function.parameters.append(header)
            function.name = self.b.module.fresh_name(function.name + ".watched")
            for call in self.program.callers[function]:
                call.set_operands([*call.arguments, self._header(call), symbol(function.name, PTR)])
                call.flags = call.suffix = ""
        return self.headers[function]

    # Writes

    def _write(self, at: Instruction) -> None:
        sweep, objects = self.sweeps.get(at.block.function), self._written[at]
        # A phantom has been dropped by now, but its shadow is written.
        if at.operands and objects & ~self.pointers.of_all([*self.whole]) and not self._is_fresh(at):
            size = self.b.at(at).resize(at.operands[2], I64) if at.is_call else at.operands[0].type.size
            self._log(at, _target(at), size, objects)
        for write in sweep.shadow_writes.get(at, ()) if sweep else ():
            value = write.arguments[-1] if write.is_call else write.operands[0]
            self._log(write, write.operands[1], value.type.size, objects)

    def _is_fresh(self, write: Instruction) -> bool:
        """Whether it writes to what was allocated in the same iteration, and so since the last checkpoint."""
        base = base_of(_target(write))
        is_new = isinstance(base, Instruction) and (
            base in self._passing or self.steps.get(base) is Step.ALLOCATE
        )
        return is_new and all(
            write in each.region and base in each.region for each in self.chosen if write in each.steps
        )

    def _log(self, at: Instruction, address: Value, size: Operand, objects: int) -> None:
        b, header, function = self.b.at(at), self._header(at), at.block.function
        cfg = self._graphs[function] = self._graphs.get(function) or Cfg(function)
        loop, sweep = cfg.loop_of.get(at.block), self.sweeps.get(function)
        is_range = bool(loop and sweep and not at.is_call and self._is_range(sweep, loop, at, address))
        step: Operand = 0
        count: Operand = 1
        if loop and sweep and is_range:
            counting = sweep.count(loop)
            b.at(counting.preheader.terminator)
            address, second = (_in_iteration(b, address, loop, n) for n in (0, 1))
            step, count = b.distance(second, address), counting.trips
        mode = self.derivation.scopes.tag(tape.get(b, header, tape.MODE, I64), "mode")
        # LLVM would copy whole nests to get rid of a test that costs nothing outside the inner loop.
        mode.flags = "volatile" if is_range or not loop or self._is_outer(cfg, loop) else ""
        visible = number(I1, bool(objects & self.pointers.visible & ~self.pointers.stack))
        if is_range or isinstance(size, Value) or size > 255:
            self.derivation.scopes.copy(
                at, _write_range(b, mode, header, address, size, visible, step, count)
            )
        else:
            self.derivation.scopes.copy(at, _write_short(b, mode, header, address, size, visible))

    def _is_outer(self, cfg: Cfg, loop: Loop) -> bool:
        return any(each.parent is loop for each in cfg.loops)

    def _is_range(self, sweep: AugmentedSweep, loop: Loop, at: Instruction, address: Value) -> bool:
        return (
            loop.header in sweep.live
            and not any(each.header in loop.blocks for each in sweep.checkpointed)
            and not any(call.block in loop.blocks for call in sweep.records.values())
            and sweep.cfg.dominates(at.block, loop.latches[0])
            and is_affine(address, loop)
            and sweep.count(loop).known_before
        )

    # Calls

    @contextmanager
    def _wrapped(self, call: Instruction) -> Iterator[tuple[Builder, Value, Instruction]]:
        """Turn a call into that of a new function. Yields its builder, its tape and a copy of the call."""
        module, header = self.b.module, self._header(call)
        varying = [each for each in dict.fromkeys(call.operands) if not isinstance(each, Constant)]
        name, parameters = module.fresh_name("watched.call"), [PTR, *(each.type for each in varying)]
        b, wrapper = start_function(module, name, call.type, parameters, "alwaysinline")
        inner = dict[Value, Value](zip(varying, wrapper.parameters[1:], strict=True))
        copy = call.copy(inner.get(each, each) for each in call.operands)
        copy.opcode, copy.blocks, copy.metadata = "call", [], {}
        yield b, wrapper.parameters[0], copy
        module.define(wrapper)
        call.set_operands([header, *varying, symbol(name, PTR)])
        call.flags, call.suffix, call.signature, call.attributes = "", "", "", ()

    def _skip(self, call: Instruction) -> None:
        size = call.type.stride if call.users else 0
        with self._wrapped(call) as (b, header, copy):
            with b.when(mode_is(b, header, REPLAYING), unlikely=True):
                place = checkpoints.journal(b, header, size) if size else None
                b.ret(b.load(call.type, place, 1) if place else None if call.type is VOID else 0)
            b.insert(copy)
            if size:
                with b.when(mode_is(b, header, WATCHING), unlikely=True):
                    b.store(copy, checkpoints.journal(b, header, size), 1)
            b.ret(None if call.type is VOID else copy)

    def _allocate(self, call: Instruction) -> None:
        effects, sweep = self.program.effects(call), self.sweeps.get(call.block.function)
        assert effects
        for shadow, clear in sweep.new_shadows.get(call, ()) if sweep else ():
            made = _new_shadow(self.b.at(shadow), self._header(call), shadow.operands[1], call)
            shadow.set_operands(made.operands)  # It keeps its identity, since an inner loop may use it.
            self.derivation.scopes.forget(shadow)
            clear.erase()
            made.erase()
        with self._wrapped(call) as (b, header, copy):
            with b.when(has_checkpoints(b, header), unlikely=True):
                size = size_of_block(b, copy, effects)
                with b.when(is_set(b, kept := checkpoints.survivor(b, header, size))):
                    b.ret(kept)
                checkpoints.allocated(b, header, block := b.insert(copy.copy()), size, NULL)
                b.ret(block)
            b.ret(b.insert(copy))

    def _free(self, call: Instruction) -> None:
        if not call.operands:  # It was replaced by a deferred one.
            return
        with self._wrapped(call) as (b, header, copy):
            with b.when(has_checkpoints(b, header), unlikely=True):
                deferred = copy.callee == tape.DEFER
                words = (
                    copy.arguments[1:] if deferred else [copy.operands[-1], *tape.as_words(b, copy.arguments)]
                )
                checkpoints.release(b, header, *words)
                b.ret(None if call.type is VOID else 0)
            b.insert(copy)
            b.ret(None if call.type is VOID else copy)


def _target(write: Instruction) -> Value:
    return write.operands[0] if write.is_call else address_of(write)


def _extent(b: Builder, local: Instruction) -> tuple[Value, Value]:
    if local.opcode == "alloca":
        return local, size_of_local(b, local)
    on_tape = local.operands[0]
    assert isinstance(on_tape, Instruction)
    return on_tape, on_tape.operands[1]


def _in_iteration(b: Builder, value: Value, loop: Loop, iteration: int) -> Value:
    """An affine value in the first or the second iteration, computed in front of the loop."""
    if not isinstance(value, Instruction) or not loop.defines(value):
        return value
    if value.opcode == "phi":
        induction = induction_of(value, loop)
        assert induction
        return _in_iteration(b, induction.advanced, loop, 0) if iteration else induction.start
    copy = value.copy([_in_iteration(b, operand, loop, iteration) for operand in value.operands])
    copy.flags = ""  # There may be no second iteration.
    return b.insert(copy)
