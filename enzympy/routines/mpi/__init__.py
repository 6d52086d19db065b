"""MPI, as called from C: the table of operations, and what a call of one declares.

A rank cannot know what is active on another, so every message of floats carries derivatives.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of
from enzympy.ir.module import Module
from enzympy.ir.types import DOUBLE, FLOAT, I32, I64, PTR, Type
from enzympy.ir.values import Constant, Instruction, Value
from enzympy.routines.mpi import collectives, messages, probes
from enzympy.routines.mpi.abi import BYTES, FLOATS, INTEGERS, Abi, abi_of, size_of
from enzympy.routines.mpi.messages import FROM, SENDRECV, TO
from enzympy.routines.mpi.operation import RECEIVE, SEND, Floats, Operation
from enzympy.routines.routine import INACTIVE_HINT, Refused, Routine
from enzympy.rules import library
from enzympy.rules.library import Effects


class Row(NamedTuple):
    operation: type[Operation] | None
    """None if only integers may pass."""
    parameters: str


_SEND, _RECEIVE = (f"{side} {side}_count {side}_type" for side in (SEND, RECEIVE))
_SENDS, _RECEIVES = (f"{side} {side}_counts {side}_offsets {side}_type" for side in (SEND, RECEIVE))
_REDUCTION = "send receive send_count send_type operation"

OPERATIONS = {
    **dict.fromkeys(["Send", "Ssend", "Rsend"], Row(messages.Exchange, f"{TO} comm")),
    **dict.fromkeys(["Isend", "Issend", "Irsend"], Row(messages.Exchange, f"{TO} comm request")),
    "Recv": Row(messages.Exchange, f"{FROM} comm status"),
    "Irecv": Row(messages.Exchange, f"{FROM} comm request"),
    "Sendrecv": Row(messages.Exchange, SENDRECV),
    "Sendrecv_replace": Row(
        messages.Replacement, f"{_RECEIVE} destination send_tag source receive_tag comm status"
    ),
    "Probe": Row(probes.Probe, "source receive_tag comm status"),
    "Iprobe": Row(probes.Probe, "source receive_tag comm flag status"),
    **dict.fromkeys(["Get_count", "Get_elements"], Row(probes.Count, "seen counted_type answer")),
    "Wait": Row(messages.Completion, "request status"),
    "Test": Row(messages.Completion, "request flag status"),
    "Waitall": Row(messages.Completion, "count request statuses"),
    "Testall": Row(messages.Completion, "count request flag statuses"),
    "Waitany": Row(messages.Completion, "count request index status"),
    "Testany": Row(messages.Completion, "count request index flag status"),
    **dict.fromkeys(["Comm_free", "Comm_disconnect"], Row(messages.Release, "freed")),
    "Bcast": Row(collectives.Bcast, f"{_RECEIVE} root comm"),
    "Reduce": Row(collectives.Reduce, f"{_REDUCTION} root comm"),
    "Allreduce": Row(collectives.Reduce, f"{_REDUCTION} comm"),
    "Gather": Row(collectives.Gather, f"{_SEND} {_RECEIVE} root comm"),
    "Gatherv": Row(collectives.Gather, f"{_SEND} {_RECEIVES} root comm"),
    "Scatter": Row(collectives.Scatter, f"{_SEND} {_RECEIVE} root comm"),
    "Scatterv": Row(collectives.Scatter, f"{_SENDS} {_RECEIVE} root comm"),
    "Allgather": Row(collectives.Allgather, f"{_SEND} {_RECEIVE} comm"),
    "Allgatherv": Row(collectives.Allgather, f"{_SEND} {_RECEIVES} comm"),
    "Alltoall": Row(collectives.Alltoall, f"{_SEND} {_RECEIVE} comm"),
    "Alltoallv": Row(collectives.Alltoall, f"{_SENDS} {_RECEIVES} comm"),
    **dict.fromkeys(["Scan", "Exscan"], Row(None, f"{_REDUCTION} comm")),
}

_WRITTEN = (RECEIVE, "request", "status", "statuses", "flag", "index", "freed", "answer")
_MAKER = re.compile(r"MPI_Type_\w+\(.*")
_MOVES_NO_DATA = re.compile(
    r"barrier|wti(me|ck)|abort|initialized|finalized|query_thread|error_\w+"
    r"|get_(count|elements|address|\w*(name|version))"
    r"|comm_(rank|size|dup|split(_type)?|create|group|compare|test_inter|remote_size|[gs]et_(attr|name))"
    r"|(cart|cartdim|dims|topo|group|info|type)_\w+|op_(create|free)"
)


def describe(b: Builder, call: Instruction, user: Module) -> Routine | Effects:
    name, abi = call.callee.partition("_")[2], abi_of(user)
    row = OPERATIONS.get(name)
    may_probe = any(f"{p}MPI_{each}" in user.symbols for p in ("", "P") for each in ("Probe", "Iprobe"))
    if _MOVES_NO_DATA.fullmatch(name.lower().removesuffix("_").removesuffix("_f08")) and not (
        row and may_probe
    ):
        return library.WRITES_ARGUMENTS
    if not row:
        what = "has a derivative only in C" if name.islower() else "has no derivative rule"
        return Refused(
            f"@{call.callee} {what}", f"use one of the MPI calls that have one; or, {INACTIVE_HINT}"
        )
    names = row.parameters.split()
    if [_type_of(abi, each) for each in names] != [
        each.type for each in call.arguments
    ] or call.type is not I32:
        return Refused(
            f"@{call.callee} has neither the handles of Open MPI nor those of MPICH", "use one of them"
        )
    arguments = dict(zip(names, call.arguments, strict=True))
    datatypes = {side: _datatypes(abi, arguments, side) for side in (SEND, RECEIVE) if side in arguments}
    floats = {}
    for side, each in datatypes.items():
        if all(map(_is_inactive, each)):
            continue
        buffers = [arguments[name] for name in _alike(arguments, side) if name in arguments]
        if not (found := _floats(each, _evidence(abi, call, buffers, user))):
            return Refused(
                f"the datatype of @{call.callee} may hold other things than one kind of float",
                f"send floats in a message of their own, as `MPI_DOUBLE` or `MPI_FLOAT`; or, {INACTIVE_HINT}",
            )
        floats[side] = found
    if floats and not row.operation:
        return Refused(f"@{call.callee} has no derivative rule for floats", "use `MPI_Allgather` and a loop")
    routine = (row.operation or Operation)(abi, arguments, floats)
    routine.writes = [index for index, each in enumerate(names) if each in _WRITTEN]
    routine.raw = {
        names.index(side): _integer_bytes(each, arguments.get(f"{side}_count", arguments.get("send_count")))
        for side, each in datatypes.items()
        if side not in floats
    }
    return routine


def _type_of(abi: Abi, parameter: str) -> Type:
    if parameter in ("comm", "operation") or parameter.endswith("_type"):
        return abi.handle
    is_list = parameter.endswith(("_counts", "_offsets"))
    return PTR if is_list or parameter in (SEND, "seen", *_WRITTEN) else I32


def _alike(arguments: dict[str, Value], side: str) -> list[str]:
    """The buffers of a collective hold the same, though a rank may name it just once."""
    return [side] if "source" in arguments else [SEND, RECEIVE]


def _datatypes(abi: Abi, arguments: dict[str, Value], side: str) -> set[str | None]:
    """What a buffer may hold."""
    handles = [arguments[f"{each}_type"] for each in _alike(arguments, side) if f"{each}_type" in arguments]
    return set[str | None]().union(*map(abi.names, handles)) - {"datatype_null"}


def _floats(datatypes: set[str | None], evidence: Iterator[set[Type]]) -> Floats | None:
    """For a datatype that is not a constant this is a guess, which its layout confirms at run time."""
    if not all(each is None or each in FLOATS for each in datatypes):
        return None
    known = {FLOATS[each] for each in datatypes if each}
    if len(known) == 1 and None not in datatypes:
        return Floats(*known.pop())
    used = {element for element, _ in known} or next((each for each in evidence if each), {DOUBLE})
    return Floats(used.pop(), None) if used in ({FLOAT}, {DOUBLE}) else None


def _evidence(abi: Abi, call: Instruction, buffers: list[Value], user: Module) -> Iterator[set[Type]]:
    """Of what the buffers hold, best first."""
    yield set[Type]().union(*map(_accessed_types, buffers))
    makers = " ".join(line for text in user.symbols.values() for line in _MAKER.findall(text))
    made_of = {element for name, (element, _) in FLOATS.items() if abi.is_mentioned(name, makers)}
    computed = {each.type.scalar for each in call.block.function.instructions()} & {FLOAT, DOUBLE}
    yield from (each for each in (made_of, computed) if len(each) == 1)


def _accessed_types(pointer: Value) -> set[Type]:
    """Of the loads and stores that share its base, but for words, which may be copies of anything."""
    while isinstance(pointer, Instruction) and pointer.opcode == "getelementptr":
        pointer = pointer.operands[0]
    pending, found = [pointer], set[Type]()
    for address in pending:
        for user in address.users if not isinstance(address, Constant) else ():
            if user.opcode == "getelementptr":
                pending.append(user)
            elif user.opcode in ("load", "store") and user.operands[-1] is address:
                found.add((user if user.opcode == "load" else user.operands[0]).type.scalar)
    return found - {I64}


def _integer_bytes(datatypes: set[str | None], count: Value | None) -> int | None:
    """None for bytes, which may be anything."""
    if any(BYTES.fullmatch(each or "") for each in datatypes):
        return None
    return min(map(size_of, datatypes), default=1) * ((count and integer_of(count)) or 1)


def _is_inactive(datatype: str | None) -> bool:
    return bool(datatype and (BYTES.fullmatch(datatype) or INTEGERS.fullmatch(datatype)))
