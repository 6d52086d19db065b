"""What all entry points share: finding their calls, and replacing them."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from enzympy.diagnostics import EnzympyError, Frame
from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.module import Module
from enzympy.ir.values import Block, Function, Instruction, Value
from enzympy.passes.calls import tracing
from enzympy.passes.locations import Refusal, frames_in_input

DIFFERENTIATES = re.compile("__enzyme_(autodiff|fwddiff|error_estimate|augmentfwd|reverse|fwdsplit)")
_MAKES_FUNCTION = re.compile(r"__enzyme_(batch|truncate_(op|mem)_func)")
_MEMORY_PROMISE = re.compile(r'"[^"]*"| (?:memory\([^)]*\)|speculatable\b)')


class Postponed(Refusal):
    """A call that can only be replaced after others have been."""


def key_of(name: str) -> str | None:
    """Which derivative an entry point of this name asks for."""
    found = DIFFERENTIATES.search(name)
    return found[1] if found else None


@contextmanager
def errors_at(frames: Callable[[], list[Frame]]) -> Iterator[None]:
    """Add the position of an entry call to the errors that replacing it raises."""
    try:
        yield
    except EnzympyError as error:
        error.frames += frames()
        raise EnzympyError(error.reason, hint=error.hint, frames=error.frames, kind=error.kind) from None


def rewrite(
    module: Module,
    names: Iterable[str],
    key: re.Pattern[str],
    action: Callable[[Builder, Instruction], object],
) -> None:
    """In the functions `names`, apply `action` to each call that matches, with a builder in front of it."""

    def position(name: str, index: int) -> list[Frame]:
        return frames_in_input(module, module.function(name).instructions()[index])

    for name in list(names):
        text = module.symbols[name]
        if module.has_body(name) and "__enzyme_" in text and key.search(text, text.index("\n")):
            host = module.function(name)
            for index, call in enumerate(host.instructions()):
                if key.search(call.callee):
                    with errors_at(partial(position, name, index)):
                        action(Builder(module, call.block, call), call)
            module.define(host)


def replace_all(
    module: Module, key: re.Pattern[str], lower: Callable[[Builder, Instruction], Value], insist: bool = True
) -> list[str]:
    """Replace the calls of entry points with what `lower` emits. Returns the functions that changed."""
    changed: dict[str, None] = {}

    def attempt(_: Builder, call: Instruction) -> None:
        host = call.block.function
        if module.has_body(call.callee):
            return
        try:
            replace(module, call, lower)
        except Postponed:
            if insist:
                raise
        else:
            host.suffix = without_memory_promises(" " + host.suffix).strip()
            changed[host.name] = None

    rewrite(module, module.symbols, key, attempt)
    return list(changed)


def replace(module: Module, old: Instruction, emit: Callable[[Builder, Instruction], Value]) -> None:
    """Replace an instruction with straight-line code, which takes over its position and its way to unwind."""
    previous = old.previous
    new = emit(Builder(module, old.block, old), old)
    emitted, at = [], previous.next if previous else old.block.first
    while at and at is not old:
        emitted.append(at)
        at = at.next
    for instruction in emitted if "dbg" in old.metadata else ():
        instruction.metadata.setdefault("dbg", old.metadata["dbg"])
    if old.type.size:
        if new not in emitted:
            new = Builder(module, old.block, old).emit(
                "bitcast" if old.type.is_pointer else "freeze", old.type, new
            )
        new.name = old.name  # Debug records refer to it by name.
        old.replace_with(new)
    erase(old, [each for each in emitted if each.is_call and not each.callee.startswith("llvm.")])


def erase(old: Instruction, calls: list[Instruction]) -> None:
    """If it is an invoke, the `calls` before it unwind to its landing pad instead."""
    old.erase()
    if old.opcode != "invoke":
        return
    head, (normal, pad) = old.block, old.blocks
    head.insert(Instruction("br", blocks=[normal]))
    unwind_to(pad, calls, head)
    forget_edge(pad, head)


def unwind_to(pad: Block, calls: list[Instruction], original: Block) -> None:
    """Let exceptions from the calls take the way that one from the block `original` would have."""
    for call in calls:
        assert call.next
        call.blocks = [edit.split_before(call.next), pad]
        call.opcode = "invoke"
    for phi in pad.phis:
        value, known = phi.incoming(original), phi.blocks
        phi.set_incoming([*phi.edges(), *((value, call.block) for call in calls if call.block not in known)])


def forget_edge(pad: Block, original: Block) -> None:
    """Drop a block from the phis of a landing pad, unless it still unwinds there."""
    for phi in pad.phis if pad not in original.successors else ():
        phi.set_incoming([edge for edge in phi.edges() if edge[1] is not original])


def function_of(module: Module, call: Instruction, index: int, role: str) -> Function:
    """The declaration of the one function that an operand names."""
    operands = call.arguments[index:]
    names = tracing.functions_of(module, operands[0], call.block.function) if operands else None
    if not names or len(names) > 1:
        raise Postponed(
            f"the function {role} of @{call.callee} is not known at compile time",
            at=call,
            hint="name one function; to choose at run time, name a function that makes the choice",
        )
    return module.declaration(names[0])


def function_to_transform(module: Module, call: Instruction, index: int) -> Function:
    function = function_of(module, call, index, "operand")
    if not module.has_body(function.name):
        hint = "pass the file that defines it to enzympy too, or call it from a function of your own"
        raise Refusal(f"@{function.name} has no body", at=call, hint=hint)
    if entry := pending_request(module, function.name):
        reason = f"@{function.name} reaches a call of @{entry} that cannot be replaced first"
        raise Postponed(reason, at=call, hint="a function cannot be transformed by a call inside itself")
    return function


def pending_request(module: Module, function: str) -> str | None:
    """An entry point that a function reaches, and that has to be lowered before it is transformed."""
    declared = (n for n in module.reachable([function], module.symbols.__getitem__) if not module.has_body(n))
    return next((name for name in declared if key_of(name) or _MAKES_FUNCTION.search(name)), None)


def without_memory_promises(text: str) -> str:
    """Calls of a user's callbacks void what attributes say about the memory that a function touches."""
    return _MEMORY_PROMISE.sub(lambda match: match[0] if match[0][0] == '"' else "", text)


def forget_memory_promises(module: Module) -> None:
    for name in filter(module.has_body, module.symbols):
        module.symbols[name] = without_memory_promises(module.spelled_out(module.symbols[name]))
