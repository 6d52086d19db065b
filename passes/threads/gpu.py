"""Derivatives in device code for NVIDIA GPUs, where every thread calls the entry point for itself.

Each thread reverses its own work. It passes the same barriers backwards, sends adjoints back along
warp shuffles, and adds atomically to the shadows that others may add to.
"""

import re

from enzympy.analysis.kinds import uniform_float
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.types import DOUBLE, FLOAT, I1, PTR, Type
from enzympy.ir.values import Constant, Function, Instruction, Symbol, Value
from enzympy.passes.activity import Activities
from enzympy.passes.diffe_forward import TangentSweep
from enzympy.passes.facts.points_to import NESTED
from enzympy.passes.facts.purity import is_ordered
from enzympy.passes.locations import Refusal
from enzympy.passes.preparation.simplify import accessed, address_of
from enzympy.passes.reverse.adjoints import ReverseSweep, reverse_name
from enzympy.passes.sweeps import linear
from enzympy.passes.threads import libdevice
from enzympy.passes.threads.atomics import is_atomic
from enzympy.passes.threads.sharing import Place, Sharing
from enzympy.rules import maths
from enzympy.rules.bit_tricks import float_view
from enzympy.rules.terms import libm_name
from enzympy.runtime import device, shared_sums
from enzympy.runtime.helpers import PREFIX

_SHARED = "addrspace(3)"
_BARRIER = re.compile(r"llvm\.nvvm\.(barrier0.*|barrier\.cta\.(sync|red)\..*|bar\.warp\.sync)")
_FENCES = ("llvm.nvvm.membar", "llvm.nvvm.fence")
# What the back end has instructions for. All else comes from libdevice.
_NATIVE = re.compile(
    r"sqrt|fabs|copysign|fma|fmuladd|(min|max)(num|imum)|floor|ceil|trunc|rint|round\w*|near\w+"
)


class Gpu(Sharing):
    def __init__(self, activities: Activities) -> None:
        super().__init__(activities)
        self.functions = dict.fromkeys(self.program.functions.values())
        calls = self.library_calls(("llvm.nvvm.bar",))
        self._barriers = [call for call in calls if _BARRIER.fullmatch(call.callee)]
        self._of_block = self.program.with_callers(
            c.block.function for c in self._barriers if "warp" not in c.callee
        )
        self._shuffles = dict.fromkeys(self.library_calls((device.SHUFFLE,)))
        self._reversed_barriers: set[Instruction] = set()
        for call in self._barriers:
            self.refuse_split_forward(call)
        libdevice.check(activities)
        self.refuse_swaps("use `atomicAdd`, or combine the values after a barrier")
        self._check_memory()
        self._check_shuffles()
        if self.reverses:
            self._check_order(calls)
            activities.functions.update(
                self.program.with_callers(call.block.function for call in self._barriers)
            )
        for call in self.rules_on_shared_memory():
            reason = f"the rule of @{call.callee} would add to shadows that other threads can reach"
            raise Refusal(reason, at=call, hint="pass it values, or local copies")
        self.find_updates()
        device.define_support(self.module)

    def _check_memory(self) -> None:
        activities, pointers = self.activities, self.pointers
        for_all_blocks = sum(
            mask & pointers.globals & activities.shadowed
            for value, mask in pointers.objects.items()
            if isinstance(value, Symbol) and _SHARED not in value.type.text
        )
        unshadowed = for_all_blocks | activities.ghosted & ~NESTED & ~pointers.duplicated
        for access in pointers.accesses:
            objects, is_active = pointers.of(address_of(access)), activities.is_active(accessed(access))
            if access.opcode != "load" and objects & unshadowed and is_active:
                raise Refusal(
                    "an active value passes through GPU memory that has no shadow",
                    at=access,
                    hint="pass that memory with `enzyme_dup`; or give a `__shared__` array a fixed size",
                )
            if access.opcode == "atomicrmw" and access.type.is_float and activities.is_active(access):
                hint = "sum first, and read the total after a barrier"
                raise Refusal(
                    "the result of an atomic sum depends on the order of threads", at=access, hint=hint
                )
            if is_ordered(access) and is_active and objects & self.shared:
                hint = "use plain accesses, with `__syncwarp` or `__syncthreads` between them"
                raise Refusal("threads exchange an active value without a barrier", at=access, hint=hint)

    def _check_shuffles(self) -> None:
        for call in self._shuffles:
            hint = "shuffle each float or double on its own, and an index in place of a pointer"
            if self.activities.has_twin(call.operands[1]):
                raise Refusal("a pointer to active memory is shuffled", at=call, hint=hint)
            if self.reverses and self.activities.is_active(call) and not self._float_view(call):
                raise Refusal("a shuffled word is part of a float, or has no known type", at=call, hint=hint)

    def _float_view(self, shuffle: Instruction) -> Type | None:
        scalar = uniform_float(self.activities.types.lanes(shuffle))
        return float_view(shuffle.type, scalar) if scalar in (FLOAT, DOUBLE) and scalar else None

    def _check_order(self, calls: list[Instruction]) -> None:
        """Only barriers at which every thread waits can be passed backwards."""
        instructions, hint = self.activities.instructions, "use `__syncthreads`, or a kernel for each step"
        for call in (call for call in calls if call not in self._barriers):
            raise Refusal(f"the barrier @{call.callee} cannot be reversed", at=call, hint=hint)
        fenced = any(each.opcode == "fence" or each.callee.startswith(_FENCES) for each in instructions)
        for each in instructions:
            callee = each.operands[-1] if each.is_call else None
            if isinstance(callee, Constant) and re.match(
                r"asm .*\b(m?bar|barrier|fence|membar)\b", callee.text
            ):
                raise Refusal("inline assembly that synchronises cannot be reversed", at=each, hint=hint)
            watches = each.users and (is_atomic(each) or is_ordered(each))
            if watches and (fenced or re.search("acquire|acq_rel", each.suffix)):
                raise Refusal("threads that signal through memory cannot be reversed", at=each, hint=hint)

    def covers(self, call: Instruction) -> bool:
        return call in self._shuffles

    def clear(self, b: Builder, shadow: Value, size: int) -> None:
        if _SHARED in shadow.type.text:
            device.clear_shared(b, b.cast("addrspacecast", shadow, PTR), size)

    def tangent(self, sweep: TangentSweep, instruction: Instruction) -> Value | None:
        if not (self.covers(instruction) and self.activities.is_active(instruction)):
            return super().tangent(sweep, instruction)
        b, (mask, value, *rest) = sweep.b.after(instruction), instruction.operands
        return sweep.width.each(
            b, lambda d: b.insert(instruction.copy([mask, d, *rest])), sweep.tangent(value)
        )

    def reverse(self, sweep: ReverseSweep, instruction: Instruction) -> bool:
        b = sweep.b
        if instruction in self._barriers:
            barrier = b.insert(instruction.copy())
            self._reversed_barriers.update([barrier] * ("warp" not in barrier.callee))
            return True
        if not self.covers(instruction):
            return False
        if self.activities.is_active(instruction) and not linear.is_zero(
            adjoint := sweep.adjoints.take(instruction)
        ):
            kind, (mask, value, *route) = device.kind_of(instruction.callee), instruction.arguments
            view = self._float_view(instruction)
            assert view

            def send_back(each: Value) -> Value:
                return b.reinterpret(
                    device.unshuffle(b, kind, mask, b.reinterpret(each, view), *route), each.type
                )

            sweep.accumulate(value, sweep.width.each(b, send_back, adjoint))
        return True

    def add_float(self, b: Builder, load: Instruction, n: int, place: Place, term: Value) -> None:
        # An argument may lead to a variable of the kernel, on which atomic operations do not work.
        atomic = b.compare("eq", device.is_local(b, place.address), 0)
        shared_sums.add(
            b, place.exists, atomic, place.address, term, skips_zero=not self.request.differentiable
        )

    def lower(self, function: Function) -> None:
        function.suffix = "convergent " + function.suffix
        b, primal = Builder(self.module, function.blocks[0]), set(self.activities.instructions)
        for call in (each for each in function.instructions() if each.is_call):
            self.derivation.exact.add(call if call in primal else _from_libdevice(b, call))
        if function is self.program.root and self.reverses:
            self._leave_together(b, function)

    def _leave_together(self, b: Builder, root: Function) -> None:
        """After a barrier a kernel may overwrite the inputs, which others may still be reading again."""
        interfaces = self.derivation.interfaces
        halves = {reverse_name(interfaces[function]) for function in self._of_block}
        passed = [i for i in root.instructions() if i in self._reversed_barriers or i.callee in halves]
        if not passed:
            return
        flag = b.local(I1, initial=0)
        for barrier in passed:
            b.at(barrier).store(number(I1, 1), flag)
        for ret in root.returns():
            ret.unlink()
            with b.at_end(ret.block).when(b.load(I1, flag)):
                device.barrier(b)
            b.insert(ret)

    def finish(self) -> None:
        module = self.module
        for name in [name for name in module.symbols if name.startswith(PREFIX) and module.has_body(name)]:
            function = module.function(name)
            calls = [each for each in function.instructions() if each.is_call]
            if calls != [_from_libdevice(Builder(module, each.block), each) for each in calls]:
                module.define(function)
        device.define_shuffles(module)


def _from_libdevice(b: Builder, call: Instruction) -> Instruction:
    """Make a partial derivative's call of libm one that a GPU has."""
    name = maths.canonical_name(call.callee)
    if (
        name not in maths.FUNCTIONS
        or call.callee.startswith(("__nv_", "llvm.nvvm."))
        or not call.type.is_float
    ):
        return call
    if call.callee.startswith("llvm.") and _NATIVE.fullmatch(name):
        return call
    spelled = "__nv_" + libm_name(name, call.type, b.module.triple)
    replacement = b.at(call).call(
        spelled, call.type, *call.arguments, suffix="nounwind willreturn memory(none)"
    )
    call.replace_with(replacement)
    call.erase()
    return replacement
