"""Takes the tests for zero out of runs of scalar derivative arithmetic.

Zero times infinity must be zero, so each product masks its partial. A mask only ever matters if
the plain product is NaN. So compute the whole run plainly, and redo it with masks if a NaN came out:

    %a = %d * mask(%d, %p)            %a = %d * %p ;  %b = %a * %q ;  store %b
    %b = %a * mask(%a, %q)     =>     if isnan(%b): take the store back, and run the masked version
    store %b

Loops that are likely to vectorise keep their masks, which cost less there than the branch would.
"""

from collections.abc import Hashable
from itertools import takewhile

from enzympy.analysis.cfg import Cfg, Loop
from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.values import Block, Function, Instruction, Value
from enzympy.passes.facts.purity import is_ordered, is_pure
from enzympy.passes.levers.unobserved import sum_chain
from enzympy.passes.preparation.simplify import address_of
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.rules import maths

FEWEST_MASKS, MOST_MASKS = 4, 400
"""In a run, to pay for the test; in a function, to be worth compiling twice."""
_MOST_IN_VECTOR_LOOP = 48
_CARRIES_NAN = ("fadd", "fmul", "fneg", "fpext", "fptrunc")
_MAY_CARRY_NAN = (*_CARRIES_NAN, "select")
_HAS_VECTOR_FORM = ("fmuladd", "fma", "sqrt", "fabs", "copysign", "minnum", "maxnum")


def vector_blocks(derivation: Derivation, cfg: Cfg) -> set[Block]:
    """The blocks of a primal whose derivative is likely to be vectorised."""
    outer = {loop.parent for loop in cfg.loops}
    inner = (
        loop for loop in cfg.loops if loop not in outer and loop.header not in derivation.program.widened
    )
    loops = (loop for loop in inner if _may_vectorize(derivation, loop))
    return {block for loop in loops for block in loop.blocks}


def _may_vectorize(derivation: Derivation, loop: Loop) -> bool:
    active = [each for block in loop.blocks for each in block if derivation.activities.is_active(each)]
    if derivation.is_forward:  # The primal is in the same loop, and its sums must keep their order.
        calls = any(
            each.is_call and not (is_pure(each) and maths.canonical_name(each.callee) in _HAS_VECTOR_FORM)
            for each in active
        )
        serial = calls or any(phi.type.is_float for phi in loop.header.phis)
    else:
        serial = any(
            each.block is loop.header
            and each.opcode == "phi"
            and _feeds_itself(each, loop)
            and not sum_chain(each, loop)
            for each in active
        )
    scatters = any(each.opcode == "load" and _is_looked_up(address_of(each), loop) for each in active)
    stays = any(
        each.opcode == "store" and not loop.defines(address_of(each)) for b in loop.blocks for each in b
    )
    return not serial and not stays and not scatters and len(active) <= _MOST_IN_VECTOR_LOOP


def _feeds_itself(phi: Instruction, loop: Loop) -> bool:
    """One that does not only hands a value on to the next iteration."""
    fed = [phi]
    for value in fed:
        fed += [user for user in value.users if loop.defines(user) and user not in fed]
    return phi.incoming(loop.latches[0]) in fed


def _is_looked_up(value: Value, loop: Loop) -> bool:
    if not isinstance(value, Instruction) or not loop.defines(value) or value.opcode == "phi":
        return False
    return value.opcode == "load" or any(_is_looked_up(each, loop) for each in dict.fromkeys(value.operands))


def speculate(derivation: Derivation, function: Function) -> None:
    counts = {block: sum(each in derivation.masks for each in block) for block in function.blocks}
    for block, count in counts.items() if sum(counts.values()) <= MOST_MASKS else ():
        start = block.body_start if count >= FEWEST_MASKS else None
        while start:
            start = _speculate_run(derivation, start)


def _place(derivation: Derivation, access: Instruction) -> Hashable:
    """Accesses to different places do not overlap. None may be anywhere."""
    address = access.operands[-1] if access.opcode in ("load", "store") else None
    is_slot = (
        isinstance(address, Instruction) and address.opcode == "alloca" and not derivation.scopes.of(access)
    )
    return address if is_slot and address not in derivation.pointers.objects else derivation.scopes.of(access)


def _speculate_run(derivation: Derivation, start: Instruction) -> Instruction | None:
    """Handle the masks up to the next effect that cannot be taken back. Returns where the rest starts."""
    run: dict[Instruction, None] = {}
    """What would have to be done again: all that a mask feeds, also through memory."""
    dirty: set[Hashable] = set()
    at = start
    while at.next:
        place = _place(derivation, at)
        follows = at in derivation.masks or place in dirty or any(operand in run for operand in at.operands)
        is_plain = place is not None and not is_ordered(at) and not (follows and at.is_call)
        if (follows or dirty) and not (is_plain or (at.opcode != "load" and is_pure(at))):
            break
        if follows:
            run[at] = None
            dirty.update([place] if at.opcode == "store" else [])
        at = at.next
    if sum(each in derivation.masks for each in run) >= FEWEST_MASKS:
        _branch(derivation, run)
    derivation.masks.difference_update(run)
    return at if at.next else None


def _to_test(derivation: Derivation, run: dict[Instruction, None]) -> list[Instruction]:
    """Values of which one is NaN if a mask would have mattered."""
    unsure: dict[Value, Instruction] = {}
    for each in run:
        if each in derivation.masks or (each.opcode in _MAY_CARRY_NAN and unsure.keys() & each.operands):
            unsure[each] = each
    tested, noticed = list[Instruction](), set[Instruction]()
    for each in reversed(unsure.values()):
        users = [user for user in each.users if not (user.opcode == "fcmp" and _only_masks(derivation, user))]
        if any(user in noticed and user.opcode in _CARRIES_NAN for user in users):
            noticed.add(each)
        elif not all(user in unsure for user in users):
            noticed.add(each)
            tested.append(each)
    return tested


def _only_masks(derivation: Derivation, test: Instruction) -> bool:
    return derivation.masks.issuperset(test.users)


def _postpone_the_rest(
    derivation: Derivation, run: dict[Instruction, None], tested: list[Instruction]
) -> tuple[dict[Instruction, None], Instruction]:
    """Move what no test depends on to the end. Returns the part that is left, and what follows it."""
    needed = set[Value](tested) | derivation.masks.intersection(run)
    places = set[Hashable]()
    for each in reversed(run):
        if each in needed or _place(derivation, each) in places:
            needed.update([each, *each.operands])
            places.update([_place(derivation, each)] if each.opcode in ("load", "store") else [])
    kept = dict.fromkeys(each for each in run if each in needed)
    last = next(reversed(kept))
    staying, written = {last}, set[Hashable]()
    for each in reversed(list(takewhile(lambda each: each is not last, last.block))):
        place = _place(derivation, each)
        # A load goes with its users, since LLVM takes a long vector apart to get it into another block.
        can_wait = each.opcode == "load" and isinstance(place, tuple) and not {place, None} & written
        if each not in kept and (each in run or (can_wait and staying.isdisjoint(each.users))):
            each.unlink()
            last.block.insert(each, last.next)
        else:
            staying.add(each)
            written.update([] if is_pure(each) else [place])
    assert last.next
    return kept, last.next


def _branch(derivation: Derivation, run: dict[Instruction, None]) -> None:
    if not (tested := _to_test(derivation, run)):
        return
    run, following = _postpone_the_rest(derivation, run, tested)
    head: Block = following.block
    results = [each for each in run if any(user not in run for user in each.users)]
    rest, slow = edit.split_before(following), head.function.add_block("masked")
    b = Builder(derivation.module, slow)
    reread = {_place(derivation, each) for each in run if each.opcode == "load"}
    for access in reversed(run):
        if access.opcode == "store" and _place(derivation, access) in reread:
            value, address = access.operands
            old = b.at(access).load(value.type, address, access.align)
            for each in (old, b.at_end(slow).store(old, address, access.align)):
                derivation.scopes.copy(access, each)
    copies: dict[Value, Value] = {}
    for each in _with_inputs(derivation, head, run):
        copies[each] = copy = b.insert(each.copy(copies.get(operand, operand) for operand in each.operands))
        derivation.scopes.copy(each, copy)
        if each.opcode == "load" and each not in run:
            copy.flags = "volatile"  # Or LLVM would use the first values after all.
    b.jump(rest)
    for result in results:
        users = [user for user in result.users if user not in run]
        merged = b.phi(rest, result.type, [(result, head), (copies[result], slow)])
        for user in users:
            user.replace_operand(result, merged)
    b.at_end(head).branch(_any_nan(b, tested), slow, rest, likely=False)
    for mask in (each for each in run if each in derivation.masks):
        # A lane that nothing uses may be poison, which zero does not absorb.
        mask.opcode = "freeze"
        mask.set_operands(mask.operands[2:])


def _with_inputs(derivation: Derivation, block: Block, run: dict[Instruction, None]) -> list[Instruction]:
    """A run and what it can compute afresh, so that the fast path need not hold on to those values."""
    wanted, found = set[Value](), []
    written: set[Hashable] = set()
    for each in reversed(list(block)):
        place = _place(derivation, each)
        if each.opcode == "load":
            is_cheap = isinstance(place, tuple) and not {place, None} & written and not is_ordered(each)
        else:
            is_cheap = each.opcode not in ("phi", "alloca", "freeze") and is_pure(each)
            written.update([] if is_pure(each) else [place])
        if each in run or (each in wanted and is_cheap):
            found.append(each)
            wanted.update(each.operands)
    return found[::-1]


def _any_nan(b: Builder, values: list[Instruction]) -> Value:
    sums: dict[object, list[Value]] = {}
    for value in values:
        sums.setdefault(value.type, []).append(value)
    tests = []
    for terms in sums.values():
        while len(terms) > 2:
            terms = [*terms[2:], b.add(terms[0], terms[1])]
        tests.append(b.anywhere(b.compare("uno", terms[0], terms[-1])))
    while len(tests) > 1:
        tests.append(b.binary("or", tests.pop(), tests.pop()))
    return tests[0]
