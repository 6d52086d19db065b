"""The loads and stores of a widened loop that move whole vectors.

x = p[i].x ;  y = p[i].y      =>      both = load <16 x double> ;  <x> = even lanes ;  <y> = odd lanes
"""

from itertools import zip_longest

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import poison
from enzympy.ir.values import Instruction, Value
from enzympy.passes.facts.declared import scalar_tag
from enzympy.passes.preparation.simplify import accessed, address_of
from enzympy.passes.widening.flatten import ALWAYS
from enzympy.passes.widening.lanes import Forms, Lanes
from enzympy.passes.widening.schedule import Bundle


def load(lanes: Lanes, bundle: Bundle, first: Instruction, mask: Value) -> list[Instruction]:
    """`first` is the load that comes first in the loop. `mask` holds in some lane."""
    b, length, element = lanes.b, len(bundle.accesses), first.type
    back = -element.size * bundle.accesses.index(first)
    addresses = [lanes.lane(address_of(first), 0)] if bundle.is_dense else safe(lanes, first, mask)
    type_ = types.vector(length * lanes.count // len(addresses), element)
    loads = [_like(b, first, b.load(type_, b.index(each, back), _alignment(first))) for each in addresses]
    whole = _join(b, list(loads))
    for n, access in enumerate(bundle.accesses):
        picked = (
            b.shuffle(whole, poison(whole.type), range(n, length * lanes.count, length))
            if length > 1
            else whole
        )
        lanes.forms[access] = Forms(b.block, vector=picked)
    return loads


def store(lanes: Lanes, bundle: Bundle) -> None:
    b, length, first = lanes.b, len(bundle.accesses), bundle.accesses[0]
    whole = _join(b, [lanes.vector(each.operands[0]) for each in bundle.accesses])
    if length > 1:
        order = [member * lanes.count + lane for lane in range(lanes.count) for member in range(length)]
        whole = b.shuffle(whole, poison(whole.type), order)
    _like(b, first, b.store(whole, lanes.lane(address_of(first), 0), _alignment(first)))


def safe(lanes: Lanes, access: Instruction, mask: Value) -> list[Value]:
    """The address of a load in each lane. A lane that is not to load borrows that of one that is."""
    addresses = [lanes.lane(address_of(access), n) for n in range(lanes.count)]
    if mask is ALWAYS or lanes.of(mask).uniform:
        return addresses
    b, wanted = lanes.b, [lanes.lane(mask, n) for n in range(lanes.count)]
    spare = addresses[0]
    for address, is_wanted in zip(addresses[1:], wanted[1:], strict=True):
        spare = b.select(is_wanted, address, spare)
    return [b.select(is_wanted, address, spare) for address, is_wanted in zip(addresses, wanted, strict=True)]


def _alignment(access: Instruction) -> int:
    return min(access.align, accessed(access).type.size)


def _like(b: Builder, original: Instruction, access: Instruction) -> Instruction:
    access.metadata = {kind: node for kind, node in original.metadata.items() if kind == "dbg"}
    if tag := scalar_tag(b.module, original.metadata.get("tbaa")):
        access.metadata["tbaa"] = tag
    return access


def _join(b: Builder, parts: list[Value]) -> Value:
    """Vectors of one type, end to end. Poison fills them up to a power of two."""
    while len(parts) > 1:
        type_ = parts[0].type
        lanes, pairs = range(2 * type_.size // type_.scalar.size), zip_longest(parts[::2], parts[1::2])
        parts = [b.shuffle(first, second or poison(type_), lanes) for first, second in pairs]
    return parts[0]
