"""What the user's module says about its own functions and globals."""

import re
from collections.abc import Callable
from copy import copy
from functools import cached_property

from enzympy.diagnostics import EnzympyError, Frame
from enzympy.ir.module import Module, references
from enzympy.ir.parser import NAME, symbol
from enzympy.ir.types import PTR, Type
from enzympy.ir.values import Constant, Function, Instruction, Symbol, Value, quoted
from enzympy.options import Options
from enzympy.passes.preparation import attributes
from enzympy.passes.registered import type_hints
from enzympy.passes.request import Mode, Request, Variant
from enzympy.rules import jacobian, library, maths
from enzympy.rules.library import Effects, Role

INACTIVE, IGNORE, ITERATION = '"enzyme_inactive"', "__enzyme_ignore_derivatives", "__enzyme_iter"
CHECKPOINT = "__enzyme_checkpoint"
RULE_KINDS = ("enzyme_derivative", "enzyme_augment", "enzyme_gradient", "enzyme_splitderivative")
_ADDRESS = re.compile(rf'@({NAME})(?![-\w$.("]| = )')
_FUNCTION_OPERAND = r"__enzyme_(?:autodiff|fwd|augment|reverse|error)[^(\n]*\(ptr [^,%]*,"


def is_marked(item: Function | Instruction, kind: str) -> bool:
    """Whether it has an attribute or metadata of this name."""
    return f'"{kind}"' in item.suffix or kind in item.metadata


def _setting(function: Function, kind: str) -> str | None:
    found = re.search(rf'"{kind}"="([^"]*)"', function.suffix)
    return found[1] if found else None


def named_by(module: Module, function: str, kinds: tuple[str, ...]) -> list[str]:
    """The functions that a function's metadata of these kinds names."""
    if not module.is_function(function) or "!enzyme_" not in module.symbols[function].partition("\n")[0]:
        return []
    nodes = module.declaration(function).metadata
    named = (name for kind in kinds for name in references(module.metadata.get(nodes.get(kind, ""), "")))
    return [name for name in named if module.is_function(name)]


def plain_copy(module: Module, name: str) -> str:
    """A copy of a function, about which nothing is registered."""
    if name + ".plain" not in module.symbols:
        function = module.function(name)
        function.name, function.prefix = name + ".plain", attributes.relinked(function.prefix, "internal")
        function.suffix, function.metadata = attributes.without(function, '"enzyme_.*'), {}
        for instruction in function.instructions():
            instruction.metadata.pop("dbg", None)
            instruction.metadata.pop("llvm.loop", None)
            if instruction.opcode == "#record":
                instruction.erase()
        module.define(function)
    return name + ".plain"


class Registrations:
    def __init__(
        self,
        module: Module,
        options: Options | None = None,
        differentiate: Callable[[Request], list[str]] | None = None,
    ) -> None:
        self.module, self.options, self.differentiate = module, options or Options(), differentiate
        self.request: Request | None = None
        self.shadows: dict[str, list[str]] = {}
        self.inactive_globals: set[str] = set()
        self._deallocators: dict[str, int] = {}
        """For each, the argument that it frees."""
        for name, text in module.symbols.items():
            if not text.startswith("@"):
                self._note_deallocator(name)
            elif found := re.search(r"!enzyme_shadow (!\d+)", text):
                self.shadows[name] = references(module.metadata[found[1]])
            elif (
                self.options.globals_default_inactive or "!enzyme_inactive" in text or "enzyme_const" in name
            ):
                self.inactive_globals.add(name)

    def for_request(self, request: Request) -> "Registrations":
        """Which rules apply depends on the mode and the width."""
        view = copy(self)
        view.request, view.address_taken = request, self.address_taken
        view.shadows = self.shadows | {name: shadows for name, *shadows in request.shadows}
        return view

    # Functions

    def is_opaque(self, name: str) -> bool:
        """Whether a function's body is to be left alone, because something else says what it does."""
        roles = tuple(Role) if name.startswith("enzympy.") else (Role.ALLOCATE, Role.FREE)
        if library.effects_of(name, roles) or library.is_inline_text_stream(name):
            return True
        if name.startswith("__nv_") and maths.canonical_name(name) in maths.FUNCTIONS:
            return True  # libdevice's bodies approximate with bit tricks.
        return name.startswith(jacobian.SCALE) or _only_informs(name) or self.is_described(name)

    def is_described(self, name: str) -> bool:
        """Whether the user said what a function does, which overrides what we know of its name."""
        function = self.module.declaration(name)
        return bool(
            is_marked(function, "enzyme_inactive")
            or self.rules(name)
            or _setting(function, "enzyme_math")
            or _setting(function, "enzyme_allocator")
            or name in self._deallocators
        )

    def effects(self, work: Module, call: Instruction) -> Effects | None:
        """What a call in the module `work` does, if the user said so."""
        name = call.callee
        if not self.module.is_function(name):
            return None
        callee = self.module.declaration(name)
        promises = f"{call.suffix} {callee.suffix}"
        if _only_informs(name):
            return library.WRITES_FIRST if "sret" in call.argument_attributes(0) else library.READS_ONLY
        if is_marked(callee, "enzyme_inactive"):
            return library.effects_from_attributes(Role.INERT, promises)
        if self.rules(name) and _types(*call.arguments, call) == [*_types(*callee.parameters), callee.result]:
            return library.effects_from_attributes(Role.CUSTOM, promises)
        if like := _setting(callee, "enzyme_math"):
            return self._like(call, like)
        if (row := jacobian.math_name(call, _setting(callee, "implements") or "")) and not work.has_body(
            name
        ):
            return Effects(Role.MATH, name=row)
        if size := _setting(callee, "enzyme_allocator"):
            return Effects(Role.ALLOCATE, size=(_size_argument(call, size),))
        if name in self._deallocators and not library.effects_of(name):
            return Effects(Role.FREE, pointer=self._deallocators[name])
        if self.options.emptyfn_inactive and not self.module.has_body(name) and not _is_known(call):
            return library.effects_from_attributes(Role.INERT, promises)
        return None

    def _like(self, call: Instruction, like: str) -> Effects:
        if row := jacobian.math_name(call, like):
            return Effects(Role.MATH, name=row)
        if known := library.effects_of(like):
            return known
        raise EnzympyError(
            f"@{call.callee} is said to be like `{like}`, but no known function has that name and type",
            hint="name a function of libm, or register a custom rule",
            frames=[Frame(call.callee)],
        )

    def _note_deallocator(self, allocator: str) -> None:
        for name in named_by(self.module, allocator, ("enzyme_deallocator_fn",)):
            listed = (_setting(self.module.declaration(allocator), "enzyme_deallocator") or "-1").split(",")
            index = next((n for n, entry in enumerate(listed) if entry.strip() == "-1"), len(listed))
            if not any(
                p.type.is_pointer for p in self.module.declaration(name).parameters[index : index + 1]
            ):
                raise EnzympyError(
                    f"`{','.join(listed)}` does not say which pointer @{name} frees",
                    hint="list its arguments, with -1 in the place of the pointer",
                    frames=[Frame(allocator)],
                )
            self._deallocators[name] = index

    def rules(self, name: str) -> list[str]:
        """The functions that stand in for one in this request: all that its mode needs, or none."""
        request = self.request
        if not request or request.variant is Variant.ERROR:
            return []
        kinds: tuple[str, ...] = ("enzyme_augment", "enzyme_gradient")
        if request.mode is Mode.FORWARD:
            kinds = (
                ("enzyme_augment", "enzyme_splitderivative") if request.variant else ("enzyme_derivative",)
            )
        found = named_by(self.module, name, kinds)
        return found if len(found) == len(kinds) else []

    def is_inactive(self, instruction: Instruction) -> bool:
        return "enzyme_inactive" in instruction.metadata

    def type_hint(self, call: Instruction) -> tuple[Type, int] | None:
        return type_hints.declared_by(call)

    # Globals and addresses

    def shadows_of(self, variable: Symbol, width: int) -> list[Value]:
        """Those that the user gave a global: one for each direction, or one array of them."""
        shadows: list[Value] = [symbol(name, variable.type) for name in self.shadows.get(variable.name, ())]
        if not shadows or len(shadows) >= width:
            return shadows[:width]
        stride, whole = (
            self.module.variable(variable.name).type.stride,
            symbol(shadows[0].name, variable.type),
        )
        if self.module.variable(whole.name).type.size < width * stride:
            raise EnzympyError(
                f"the shadow @{whole.name} of @{variable.name} has no room for {width} directions",
                hint=f"make it an array of {width}",
            )
        return [
            Constant(whole.type, f"getelementptr (i8, {whole!r}, i64 {n * stride})") for n in range(width)
        ]

    @cached_property
    def address_taken(self) -> dict[str, list[str]]:
        """The functions whose address may reach an indirect call, each with the symbols that mention it."""
        found: dict[str, list[str]] = {}
        for holder, text in self.module.symbols.items():
            if holder.startswith(("llvm.", "__enzyme_")) or text.startswith("declare"):
                continue
            text = re.sub(rf"personality ptr @\S+|atexit\(ptr [^,%]*|{_FUNCTION_OPERAND}", "", text)
            for name in dict.fromkeys(_ADDRESS.findall(text)):
                if self.module.is_function(name.strip('"')):
                    found.setdefault(name.strip('"'), []).append(holder)
        return found

    def address_escapes(self, variable: str, reached: set[str]) -> bool:
        """Whether code other than the functions `reached` may have put a global's address somewhere."""
        mention = "@" + re.escape(quoted(variable)) + r"(?![-\w$.]| = )"
        harmless = re.compile(r"\s*(%\S+ = (load|getelementptr) |store (?!ptr)|call void @llvm\.|#dbg)")
        return any(
            re.search(mention, line) and not harmless.match(line)
            for name, text in self.module.symbols.items()
            if name not in reached and variable in text
            for line in text.split("\n")
        )


def _types(*values: Value) -> list[Type]:
    return [value.type for value in values]


def _only_informs(name: str) -> bool:
    return bool(type_hints.CALL.search(name)) or IGNORE in name or CHECKPOINT in name or name == ITERATION


def _is_known(call: Instruction) -> bool:
    name = call.callee
    in_a_library = library.effects_of(name) or library.family_of(name)
    return bool(name.startswith("llvm.") or jacobian.math_name(call, name) or in_a_library)


def _size_argument(call: Instruction, index: str) -> int:
    sizes = {str(n): n for n, argument in enumerate(call.arguments) if argument.type.is_integer}
    if index not in sizes or call.type is not PTR:
        raise EnzympyError(
            f"@{call.callee} cannot be an allocator whose size is argument {index}",
            hint="it must return a pointer, and the size must be an integer argument, counted from 0",
            frames=[Frame(call.callee)],
        )
    return sizes[index]
