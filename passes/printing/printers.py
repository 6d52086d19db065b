"""Prints what type and activity analysis found, in Enzyme's formats."""

import sys
from collections.abc import Callable, Iterator
from operator import le

from enzympy.analysis.typetree import MAX_DEPTH, MAX_OFFSET, TypeTree
from enzympy.ir.constants import integer_of
from enzympy.ir.module import Module
from enzympy.ir.printer import Printer
from enzympy.ir.types import VOID
from enzympy.ir.values import Constant, Function, Instruction, Value, quoted
from enzympy.options import Options
from enzympy.passes.activity import Activities
from enzympy.passes.facts.layout import ACCESSES
from enzympy.passes.preparation.simplify import accessed
from enzympy.passes.printing import as_written
from enzympy.passes.printing.as_written import Line, Listing
from enzympy.passes.printing.tree_view import TreeView, declared_tree
from enzympy.passes.request import Activity, Argument, Mode, Request
from enzympy.rules.library import Role


def print_types(text: str, options: Options) -> None:
    if request := _assumed_request(text, options.type_analysis_func, options):
        activities, listings = as_written.analyze(text, request, options)
        view = _LimitedView(activities, options)
        for function, blocks in listings.items():
            headers = [_refined_header(view, function)]
            if function.name == request.function:
                trees = [(declared_tree(parameter.type), set[int]()) for parameter in function.parameters]
                headers.insert(0, _header(function, declared_tree(function.result), trees))
            for header in dict.fromkeys(headers):
                print(header, *_type_lines(view, function, blocks), sep="\n", flush=True)


def print_activity(text: str, options: Options) -> None:
    if request := _assumed_request(text, options.activity_analysis_func, options):
        activities, listings = as_written.analyze(text, request, options)
        for function, blocks in listings.items():
            if function.name == request.function:
                print(*ActivityView(activities).lines(function, blocks), sep="\n", flush=True)


def log(activities: Activities, options: Options) -> None:
    """Show the analyses of a request on stderr, for the optimised copy that gets differentiated."""
    view, activity = _LimitedView(activities, options), ActivityView(activities)
    for function in activities.program.functions.values():
        blocks = as_written.listing(function, Printer(function).text())
        lines = [f"analysis of @{function.name} for the derivative of @{activities.request.function}"]
        lines += _type_lines(view, function, blocks) if options.print_types else ()
        lines += activity.lines(function, blocks) if options.print_activity else ()
        print(*lines, sep="\n", file=sys.stderr)


def _assumed_request(text: str, name: str | None, options: Options) -> Request | None:
    module = Module(text)
    if not name or not module.has_body(name):
        return None
    function = module.declaration(name)
    arguments = (
        Argument(Activity.CONST if options.inactive_arguments or p.type.is_integer else Activity.DUP)
        for p in function.parameters
    )
    result = Activity.DUP if function.result.is_float or options.duplicated_result else Activity.CONST
    return Request(name, Mode.FORWARD, tuple(arguments), result)


def _lines(
    function: Function,
    blocks: Listing,
    of_parameter: Callable[[Value], object],
    of_line: Callable[[Line], object],
) -> Iterator[str]:
    for parameter in function.parameters:
        yield f"{parameter.type} %{quoted(parameter.name)}: {of_parameter(parameter)}"
    for name, lines in blocks:
        yield "" if name.isdigit() else name
        yield from (f"{line.text}: {of_line(line)}" for line in lines)


def _type_lines(view: TreeView, function: Function, blocks: Listing) -> Iterator[str]:
    return _lines(function, blocks, view.of, lambda line: view.of(line.value))


def _header(function: Function, result: TypeTree, parameters: list[tuple[TypeTree, set[int]]]) -> str:
    listed = (f"{tree}:{{{''.join(f'{n},' for n in sorted(known))}}} " for tree, known in parameters)
    return f"{function.name} - {result} |{''.join(listed)}"


def _refined_header(view: TreeView, function: Function) -> str:
    calls = view.analysis.program.callers[function]
    passed = [{integer_of(call.operands[n]) for call in calls} for n in range(len(function.parameters))]
    parameters = [
        (view.of(parameter), {n for n in values if n is not None and None not in values})
        for parameter, values in zip(function.parameters, passed, strict=True)
    ]
    return _header(function, view.of(calls[0]) if calls else declared_tree(function.result), parameters)


class _LimitedView(TreeView):
    def __init__(self, activities: Activities, options: Options) -> None:
        super().__init__(activities.types)
        self.depth = MAX_DEPTH if options.max_type_depth is None else options.max_type_depth
        self.offset = MAX_OFFSET if options.max_type_offset is None else options.max_type_offset

    def of(self, value: Value) -> TypeTree:
        """Offsets above the limit are dropped, except the smallest at each depth."""
        entries = [(path, kind) for path, kind in super().of(value) if len(path) <= self.depth]
        limits = [
            max(self.offset, min((path[n] for path, _ in entries if path[n : n + 1] >= (0,)), default=0))
            for n in range(MAX_DEPTH)
        ]
        return TypeTree.of(entry for entry in entries if all(map(le, entry[0], limits)))


class ActivityView:
    def __init__(self, activities: Activities) -> None:
        self.activities, self.program = activities, activities.program
        self.analyzed = set(activities.instructions)
        self.copies = {call for store, call in activities.pointers.phantoms.items() if self._moves(store)}
        """The calls such as `memcpy` that write to a shadow."""

    def lines(self, function: Function, blocks: Listing) -> Iterator[str]:
        return _lines(
            function,
            blocks,
            self._icv,
            lambda line: f"{self._icv(line.value)} ici:{not self.moves_derivative(line):d}",
        )

    def has_derivative(self, value: Value) -> bool:
        return value.type is not VOID and (
            self.activities.is_active(value) or self.activities.has_twin(value)
        )

    def _icv(self, value: Value) -> str:
        return f"icv:{not self.has_derivative(value):d}"

    def moves_derivative(self, line: Line) -> bool:
        instruction = line.instruction
        if instruction in self.analyzed:
            moves = self._moves(instruction)
        elif instruction.opcode == "store" or any(v.name.startswith("llvm.masked") for v in line.operands):
            # The normal form has split it into several accesses.
            moves = any(self.has_derivative(v) for v in line.operands if not isinstance(v, Constant))
        else:
            moves = self.activities.is_active(line.value)
        return moves

    def _moves(self, instruction: Instruction) -> bool:
        activities, role = self.activities, self.program.role(instruction)
        if instruction.opcode in ACCESSES and instruction.opcode != "load":
            stores_twin = activities.touches_shadow(instruction) and activities.has_twin(
                accessed(instruction)
            )
            return stores_twin or activities.overwrites_floats(instruction)
        if instruction in self.program.targets:
            return self.program.targets[instruction] in activities.functions
        if role in (Role.UNKNOWN, Role.CUSTOM):
            return any(map(self.has_derivative, (instruction, *instruction.arguments)))
        return instruction.opcode != "ret" and (
            activities.is_active(instruction) or (role is not None and instruction in self.copies)
        )
