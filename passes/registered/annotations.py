"""Turns what C source can say about a symbol into the attributes and metadata that IR says it with.

    void *__enzyme_register_derivative_g[] = {g, dg};    =>    define @g() !enzyme_derivative !{ptr @dg}
    __attribute__((annotate("enzyme_inactive"))) h();    =>    define @h() "enzyme_inactive"

Everything after this reads only the IR's form.
"""

import re
from collections.abc import Iterator

from enzympy.diagnostics import EnzympyError, Frame
from enzympy.ir.module import Module, references
from enzympy.ir.values import Compound, Constant, Symbol, Value, quoted
from enzympy.options import Options
from enzympy.passes.calls import tracing
from enzympy.passes.preparation import attributes

_RULES = {
    "register_gradient": ("enzyme_augment", "enzyme_gradient"),
    "register_derivative": ("enzyme_derivative",),
    "register_splitderivative": ("enzyme_augment", "enzyme_splitderivative"),
}
_ATTRIBUTES = {
    "inactivefn": '"enzyme_inactive"',
    "inactivenoblockfn": '"enzyme_inactive"',
    "nofree": "nofree",
    "sparse_accumulate": '"enzyme_sparse_accumulate"',
}
_FORMS = {
    "register_gradient": "{function, augmented rule, reverse rule}",
    "register_derivative": "{function, forward rule}",
    "register_splitderivative": "{function, augmented rule, tangent rule}",
    "function_like": '{function, "name"}',
    "allocation_like": '{allocator, (void *)index of the size, "-1", deallocator}',
    "inactive_global": "&variable",
    **dict.fromkeys(_ATTRIBUTES, "function"),
}
_KEY = re.compile("__enzyme_(" + "|".join(_FORMS) + ")")
_MOST_LINES_INLINED = 200
_ANNOTATIONS = "llvm.global.annotations"


def preserve(text: str, options: Options) -> str:
    """The pass that keeps registered functions from being inlined by passes that run before ours."""
    module = Module(text)
    return str(module) if "enzyme_" in text and apply(module) else text


def apply(module: Module) -> bool:
    """Returns whether the module registers anything."""
    described = [*_annotated(module), *(f for name in _globals(module) for f in _register(module, name))]
    for name in dict.fromkeys(described):
        if module.has_body(name):
            _refuse_if_dissolved(module, name)
            # `nobuiltin` keeps callers from relying on what the body shows.
            describe(module, name, "noinline nobuiltin", without="alwaysinline")
    return bool(described)


def remove_globals(module: Module) -> None:
    """They would keep functions alive that the program never defines."""
    for name in _globals(module):
        for holder in {"llvm.used", "llvm.compiler.used"} & set(module.symbols):
            _unlist(module, holder, name)
        if not any(name in text for other, text in module.symbols.items() if other != name):
            del module.symbols[name]


def describe(module: Module, name: str, attribute: str = "", *, without: str = "", **rules: str) -> None:
    """Give a function an attribute, and metadata that names other functions."""
    function = module.header_copy(name)
    placement = re.match(r"((local_)?unnamed_addr ?|addrspace\(\d+\) ?)*", function.suffix)
    assert placement
    rest = function.suffix[placement.end() :]
    function.suffix = f"{placement[0]} {attribute} {re.sub(without, '', rest) if without else rest}".strip()
    for kind, rule in rules.items():
        function.metadata[kind] = module.node(f"!{{ptr @{quoted(rule)}}}")
    if module.has_body(name):
        module.symbols[name] = attributes.with_header(module, function)
    else:
        module.define(function)


def _globals(module: Module) -> list[str]:
    return [name for name, text in module.symbols.items() if text.startswith("@") and _KEY.search(name)]


def _members(value: Value | None) -> list[Value]:
    if isinstance(value, Compound):
        return [member for element in value.elements for member in _members(element)]
    return tracing.origins(value) if value else []


def _register(module: Module, name: str) -> list[str]:
    """Apply one registration global. Returns the functions that it describes."""
    found = _KEY.search(name)
    assert found
    key, members = found[1], _members(module.variable(name).initializer)
    malformed = EnzympyError(f"@{name} is not a valid registration", hint=f"initialise it with {_FORMS[key]}")

    def function(index: int) -> str:
        if index >= len(members) or not (target := tracing.function_of(module, members[index])):
            raise malformed
        return target

    def string(index: int) -> str:
        if index >= len(members) or (content := tracing.string_of(module, members[index])) is None:
            raise malformed
        return content

    if key == "inactive_global":
        for variable in (tracing.object_of(module, member) for member in members):
            if not isinstance(variable, Symbol) or module.is_function(variable.name):
                raise malformed
            _make_inactive(module, variable.name)
        return []
    if key in _ATTRIBUTES:
        for index in range(len(members)):
            describe(module, function(index), _ATTRIBUTES[key])
        return [function(index) for index in range(len(members))] if key != "nofree" else []
    if key in _RULES:
        describe(module, function(0), **{kind: function(n) for n, kind in enumerate(_RULES[key], 1)})
    elif key == "function_like":
        describe(module, function(0), f'"enzyme_math"="{string(1)}"')
    else:
        allocator, deallocator = function(0), function(3)
        size = 0 if _is_null(members[1]) else tracing.constant_of(module, members[1])
        if size is None:
            raise malformed
        both = f'"enzyme_allocator"="{size}" "enzyme_deallocator"="{string(2)}"'
        describe(module, allocator, both, enzyme_deallocator_fn=deallocator)
        return [allocator, deallocator]
    return [function(0)]


def _is_null(value: Value) -> bool:
    return isinstance(value, Constant) and value.text == "null"


def _make_inactive(module: Module, variable: str) -> None:
    text = module.symbols[variable]
    if "!enzyme_inactive" not in text:
        mark = f", !enzyme_inactive {module.node('!{}')}"
        module.symbols[variable] = re.sub(r"( #\d+)?$", lambda end: mark + end[0], text, count=1)


def annotated_symbols(module: Module) -> Iterator[tuple[Value, str]]:
    """Each `__attribute__((annotate(...)))`: what it is on, and its text."""
    table = module.variable(_ANNOTATIONS).initializer if _ANNOTATIONS in module.symbols else None
    for row in table.elements if isinstance(table, Compound) else ():
        target, label = (_members(row) + [row] * 2)[:2]
        yield target, tracing.string_of(module, label) or ""


def _annotated(module: Module) -> Iterator[str]:
    """Apply the annotations. Yields the functions that they describe."""
    for target, label in annotated_symbols(module):
        word, _, like = label.partition("=")
        function = tracing.function_of(module, target)
        if word == "enzyme_inactive" and not function and isinstance(target, Symbol):
            _make_inactive(module, target.name)
        elif word == "enzyme_function_like" and function:
            if not like:
                hint = 'write `annotate("enzyme_function_like=log")`'
                raise EnzympyError(
                    f"@{function} is not said to be like anything", hint=hint, frames=[Frame(function)]
                )
            describe(module, function, f'"enzyme_math"="{like}"')
            yield function
        elif word in ("enzyme_inactive", "enzyme_sparse_accumulate") and function:
            describe(module, function, f'"{word}"')
            yield function


def _refuse_if_dissolved(module: Module, name: str) -> None:
    """A call that is gone would be differentiated like any other code, against the registration."""
    if any("returned" in each.attributes.split() for each in module.declaration(name).parameters):
        reason = f"the compiler saw that @{name} returns its argument, and may have bypassed it"
        remedy = "optnone"
    elif _may_be_inlined(module, name):
        reason, remedy = f"the compiler may have inlined @{name}", "noinline"
    else:
        return
    raise EnzympyError(
        f"{reason} before its registration could apply",
        hint=f"mark it `__attribute__(({remedy}))`, build with enzympy-cc, or compile with -O0 or with "
        "-Xclang -disable-llvm-passes",
        frames=[Frame(name)],
    )


def _may_be_inlined(module: Module, name: str) -> bool:
    """Debug information tells. Without any, the signs are a small body, or that no call of it is left."""
    function = module.declaration(name)
    if "noinline" in function.suffix.split() or "weak" in function.prefix.split():
        return False
    if scope := function.metadata.get("dbg"):
        inlined = re.compile(rf"scope: {scope}, inlinedAt")
        if any(map(inlined.search, module.metadata.values())):
            return True
    bodies = [text for text in module.symbols.values() if text.startswith("define")]
    if "!llvm.ident" not in module.named_metadata or not any("local_unnamed_addr" in text for text in bodies):
        return False
    is_small = not scope and module.symbols[name].count("\n") < _MOST_LINES_INLINED
    return is_small or not any(name in references(text.partition("\n")[2]) for text in bodies if name in text)


def _unlist(module: Module, holder: str, name: str) -> None:
    listed = module.variable(holder)
    kept = [each for each in getattr(listed.initializer, "elements", ()) if name not in references(each.text)]
    if kept:
        items = ", ".join(map(repr, kept))
        module.symbols[holder] = f"@{holder} = appending global [{len(kept)} x ptr] [{items}]{listed.suffix}"
    else:
        del module.symbols[holder]
