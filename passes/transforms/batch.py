"""`__enzyme_batch`: evaluates a function on several inputs at once, in step.

Numbers that differ between the lanes become SIMD vectors. Any other work that differs is repeated for
each lane, and work that does not is done once.

    %y = fmul double %x, %k    =>    %y = fmul <4 x double> %x, splat(%k)
"""

import re
from functools import partial, reduce

from enzympy.analysis.cfg import Cfg
from enzympy.diagnostics import EnzympyError
from enzympy.ir import edit, types
from enzympy.ir.builder import Builder, start_function
from enzympy.ir.constants import poison, zero
from enzympy.ir.module import Module
from enzympy.ir.parser import BINARY, CASTS, symbol
from enzympy.ir.types import I1, I64, PTR, VOID, IntType, Type, VectorType
from enzympy.ir.values import Function, Instruction, Parameter, Value
from enzympy.options import Options
from enzympy.passes import linking
from enzympy.passes.calls import entry_calls
from enzympy.passes.calls.markers import BATCH_KINDS, Operands
from enzympy.passes.calls.results import buffer_for, fit, sret_type
from enzympy.passes.calls.tracing import function_operand
from enzympy.passes.engine import Engine
from enzympy.passes.facts.points_to import PointsTo
from enzympy.passes.locations import Refusal
from enzympy.passes.preparation import attributes, bulk
from enzympy.passes.preparation.prepare import WorkingCopy
from enzympy.passes.preparation.program import Program
from enzympy.passes.request import Activity, Argument, Mode, Request
from enzympy.passes.sweeps.linear import Width
from enzympy.passes.transforms.divergence import BRANCHES, Divergence
from enzympy.passes.typeanalysis import Types
from enzympy.runtime.helpers import fail_if

_KEY = re.compile("__enzyme_batch")
_ELEMENTWISE = BINARY | CASTS | {"fneg", "icmp", "fcmp", "select", "freeze"}
_ELEMENTWISE_INTRINSIC = re.compile(
    r"llvm\.(fabs|sqrt|fma|fmuladd|copysign|m(?:in|ax)(?:num|imum)|[su]m(?:in|ax)"
    r"|floor|ceil|trunc|rint|nearbyint|round|roundeven)\.[fi]\d+"
)


def lower(text: str, options: Options, insist: bool) -> str:
    if not _KEY.search(text):
        return text
    module = Module(text)
    engine, made = Engine(module, options), dict[Request, str]()

    def lower_call(b: Builder, call: Instruction) -> Value:
        function = entry_calls.function_to_transform(module, call, function_operand(call))
        cursor = _BatchOperands(b, call, function_operand(call) + 1)
        hidden_result = sret_type(b, function.parameters[0].attributes) if function.parameters else None
        kinds, lanes = cursor.read(function, hidden_result)
        request = Request(function.name, Mode.FORWARD, kinds, Activity.DUP, width=cursor.width)
        if request not in made:
            options.progress(f"batching @{function.name}")
            made[request] = _batched(engine, request)
        result: Value = b.call(made[request], module.declaration(made[request]).result, *lanes)
        if hidden_result:
            results = [b.load(hidden_result, buffer) for buffer in lanes[: cursor.width]]
            result = b.pack(types.array(cursor.width, hidden_result), results)
        return fit(b, result, call)

    hosts = entry_calls.replace_all(module, _KEY, lower_call, insist)
    engine.finish(hosts)
    return str(module) if hosts else text


class _BatchOperands(Operands):
    known = (*BATCH_KINDS, "enzyme_width")

    def read(
        self, function: Function, hidden_result: Type | None
    ) -> tuple[tuple[Argument, ...], list[Value]]:
        """What kind each argument is, and the values of all their lanes."""
        kinds, values = [], list[Value]()
        for number, parameter in enumerate(function.parameters, 0 if hidden_result else 1):
            marker = self._marker(*BATCH_KINDS) if number else None
            kinds.append(Argument(Activity.CONST if marker == "enzyme_scalar" else Activity.DUP))
            if hidden_result and not number:
                values += [buffer_for(self.b, hidden_result) for _ in range(self.width)]
            else:
                values += self._lanes(marker, parameter.type, f"argument {number} of @{function.name}")
        if not self.exhausted:
            raise self._miscounted(f"operands are left over after the arguments of @{function.name}")
        return tuple(kinds), values

    def _lanes(self, marker: str | None, type_: Type, what: str) -> list[Value]:
        if marker != "enzyme_buffer":
            return [self._lane(type_, what) for _ in range(1 if marker == "enzyme_scalar" else self.width)]
        stride = self._lane(None, f"the stride of {what}")
        if not isinstance(stride.type, IntType) or not type_.is_pointer:
            raise self.error(
                f"{what} cannot be strided", "`enzyme_buffer` takes a stride in bytes and a pointer"
            )
        first, step = self._lane(type_, what), self.b.resize(stride, I64, signed=True)
        return [self.b.index(first, self.b.mul(step, n)) for n in range(self.width)]

    def _lane(self, type_: Type | None, what: str) -> Value:
        if self.exhausted or self._marker(*BATCH_KINDS):
            raise self._miscounted(f"too few operands for {what}")
        return self.take(type_, what)

    def _miscounted(self, reason: str) -> Refusal:
        return self.error(reason, f"an argument takes {self.width} values, or one after `enzyme_scalar`")


def _batched(engine: Engine, request: Request, locate: bool = False) -> str:
    """The name of a new function that takes each lane as a parameter, and returns an array."""
    program = Program(WorkingCopy(engine.registrations, request.function, locate), request)
    written = dict.fromkeys(program.all())
    analysis = Types(program)
    divergence = Divergence(PointsTo(analysis, bulk.expand(analysis)))
    try:
        divergence.check(written)
    except Refusal as refusal:
        frames = program.frames(refusal)
        if not frames and not locate:
            return _batched(engine, request, locate=True)
        raise EnzympyError(refusal.reason, hint=refusal.hint, frames=frames) from None
    _drop_all_but(program, written)
    widening = _Widening(divergence, _Lanes(request.width))
    functions, entry = list(program.functions.values()), widening.entry_point()
    for function in functions:
        widening.rewrite(function)
    generated = {function.name: function for function in (*functions, entry)}
    for function in generated.values():
        linking.strip_metadata(function)
        program.module.define(function)
    return linking.adopt(engine.module, program.module, [entry.name], generated)[0]


def _drop_all_but(program: Program, kept: dict[Instruction, None]) -> None:
    """`bulk.expand` spelled out copies for the analysis. Each of its branches skips them when false."""
    for instruction in program.all():
        if instruction not in kept and instruction.opcode == "br":
            instruction.set_operands(zero(I1) for _ in instruction.operands)
        elif instruction not in kept:
            instruction.erase()


class _Lanes(Width):
    """Conditions and indices are vectors too, since they select among the lanes of floats."""

    def type(self, primal: Type) -> Type:
        if self.count > 1 and isinstance(primal, IntType):
            return types.vector(self.count, primal)
        return primal if primal is VOID else super().type(primal)


class _Widening:
    def __init__(self, divergence: Divergence, lanes: _Lanes) -> None:
        self.program, self.varies, self.lanes = divergence.program, divergence.varies, lanes
        self.module, functions = self.program.module, self.program.functions.values()
        self.names = {function: self.module.fresh_name("lanes." + function.name) for function in functions}
        self.results = {
            function: lanes.type(function.result)
            if any(map(self.varies, function.returns()))
            else function.result
            for function in functions
        }
        self.wide: dict[Value, Value] = {}
        self.signatures = {function: function.parameters for function in functions}
        self.b: Builder

    def entry_point(self) -> Function:
        """Vectors stay inside, since how they are passed depends on the target features of the caller."""
        root, count = self.program.root, self.lanes.count
        listed = [p.type for p in root.parameters for _ in range(count if self.varies(p) else 1)]
        result = root.result if root.result is VOID else types.array(count, root.result)
        name = self.module.fresh_name("batch_" + self.program.request.function)
        b, entry = start_function(self.module, name, result, listed, attributes.lasting(root))
        incoming = iter(entry.parameters)
        arguments = [
            self.lanes.join(b, [next(incoming) for _ in range(count)]) if self.varies(p) else next(incoming)
            for p in root.parameters
        ]
        returned = b.call(
            symbol(self.names[root], PTR), self.results[root], *arguments, suffix="alwaysinline"
        )
        parts = [returned] * count if returned.type is root.result else self.lanes.split(b, returned)
        b.ret(None if result is VOID else b.pack(result, parts))
        return entry

    def rewrite(self, function: Function) -> None:
        self.b = b = Builder(self.module, function.blocks[0])
        function.parameters = list(map(self._parameter, function.parameters))
        returns_lanes = any(map(self.varies, function.returns()))
        edit.keep_blocks(function, Cfg(function).order)
        replaced: dict[Instruction, list[Instruction]] = {}
        for old in function.instructions():
            b.at(old)
            if old in self.program.targets:
                replaced[old] = [self._call(old)]
            elif old.opcode == "ret" and returns_lanes:
                old.set_operands([self._all(old.operands[0])])
            elif old.opcode in BRANCHES:
                old.set_operands(self._agreed(v, old) if self.varies(v) else v for v in old.operands)
            elif self.varies(old):
                replaced[old] = self._widen(old)
        for phi in (old for old in replaced if old.opcode == "phi"):
            sources = {block: self._all(value, block.terminator) for value, block in phi.edges()}
            replaced[phi][0].set_incoming((sources[block], block) for block in phi.blocks)
        for old, calls in replaced.items():
            entry_calls.erase(old, calls)
        function.name, function.result = self.names[function], self.results[function]
        function.prefix, function.suffix = "internal", attributes.lasting(function)

    def _parameter(self, old: Parameter) -> Parameter:
        old.attributes = ""
        if not self.varies(old):
            return old
        self.wide[old] = new = Parameter(self.lanes.type(old.type), old.name)
        return new

    def _all(self, value: Value, before: Instruction | None = None) -> Value:
        """The lanes of a value, even if they are all the same."""
        if self.varies(value):
            return self.wide[value]
        return self.lanes.join(self.b.at(before) if before else self.b, [value] * self.lanes.count)

    def _agreed(self, condition: Value, branch: Instruction) -> Value:
        b, (first, *others) = self.b, self.lanes.split(self.b, self.wide[condition])
        where = self.program.position(branch).replace("derivative", "batch")
        if others:
            differs = reduce(partial(b.binary, "or"), [b.compare("ne", first, other) for other in others])
            fail_if(b, differs, f"{where}: the lanes' addresses lead to different branches")
        return first

    def _call(self, old: Instruction) -> Instruction:
        callee = self.program.targets[old]
        pairs = zip(old.arguments, self.signatures[callee], strict=True)
        arguments = [self._all(value) if self.varies(parameter) else value for value, parameter in pairs]
        self.wide[old] = new = self.b.call(symbol(self.names[callee], PTR), self.results[callee], *arguments)
        if not self.varies(old):
            old.replace_with(new)
        return new

    def _widen(self, old: Instruction) -> list[Instruction]:
        """Returns what takes the place of an instruction."""
        b, type_ = self.b, self.lanes.type(old.type)
        data = old.arguments if old.is_call else old.operands
        simd = (
            all(isinstance(self.lanes.type(v.type), VectorType) for v in (old, *data))
            and self.lanes.count > 1
        )
        if old.opcode == "phi":
            self.wide[old] = phi = b.phi(old.block, type_)
            return [phi]
        if simd and old.opcode in _ELEMENTWISE:
            self.wide[old] = b.emit(old.opcode, type_, *map(self._all, data), flags=old.flags)
            return []
        if simd and (intrinsic := _ELEMENTWISE_INTRINSIC.fullmatch(old.callee)):
            self.wide[old] = b.intrinsic(intrinsic[1], *map(self._all, data))
            return []
        columns = [
            self.lanes.split(b, self.wide[v]) if self.varies(v) else [v] * self.lanes.count
            for v in old.operands
        ]
        copies = [b.insert(old.copy(column[n] for column in columns)) for n in range(self.lanes.count)]
        for copy in copies if old.is_call else ():
            copy.opcode, copy.blocks = "call", []
        self.wide[old] = self.lanes.join(b, copies) if old.type is not VOID else poison(VOID)
        return copies
