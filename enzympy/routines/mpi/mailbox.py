"""The run-time record of the receives of one derivative, from their posting to their reverse.

Forward mode sends a mark, the values and their tangents as one message, which a receive unpacks.

Reverse mode answers each message with its adjoint, under the tag as far below the largest as the
message's was above zero. An answer is sent without waiting, where the receive completed, and is awaited
where the send began. So each wait of the reverse sweep mirrors one that no run of the primal can avoid.
Answers with the same envelope go out newest first, even if their receives completed in another order.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, I32, I64, PTR, VOID, Type
from enzympy.ir.values import Value
from enzympy.routines import spans
from enzympy.routines.mpi import layouts
from enzympy.routines.mpi.abi import Abi, address, ask, call
from enzympy.routines.site import allocate
from enzympy.runtime import tape
from enzympy.runtime.helpers import fail_if, helper, is_null, is_set, outlined
from enzympy.runtime.tape import NULL

MARK = 0x7FF8DE00
"""Plus the width, each word of the first float of a message with tangents. It reads as NaN."""
MOST_COUNT = 2**31 - 1
_OPEN, _READY, _ANSWERED = range(3)
_UNFINISHED = "a receive that began in a derivative was not completed there; call `MPI_Wait` in the function"

# A word each. The first links a list.
_FIELDS: dict[str, Type | None] = {
    "next": PTR,
    "older": PTR,  # The receive that was posted before.
    "request": None,
    "comm": None,
    "datatype": None,
    "unit": I64,
    "width": I64,
    "buffer": PTR,  # Null in the record of a send.
    "layout": PTR,
    "has_ghost": I1,
    "packed": PTR,
    "source": I32,
    "tag": I32,
    "count": I64,
    "stage": I64,
}
_OFFSETS = {name: 8 * index for index, name in enumerate(_FIELDS)}
_TWINS = 8 * len(_FIELDS)
_CONTENTS = _OFFSETS["comm"]
"""A parcel, which is on its way out, starts like a record and has its contents from here."""

# The words of a mailbox. PARCELS is a queue, and END the link at its end.
_PENDING, _NEWEST, _HELD_BACK, _PARCELS, _END, _WORDS = range(6)


class Record:
    def __init__(self, b: Builder, abi: Abi, pointer: Value) -> None:
        self.b, self.abi, self.pointer = b, abi, pointer

    @staticmethod
    def size(width: int) -> int:
        return _TWINS + 8 * width

    def place(self, field: str) -> Value:
        return self.b.index(self.pointer, _OFFSETS[field])

    def __getitem__(self, field: str) -> Value:
        return self.b.load(_FIELDS[field] or self.abi.handle, self.place(field))

    def __setitem__(self, field: str, value: Value | int) -> None:
        self.b.store(number(I64, value) if isinstance(value, int) else value, self.place(field))

    def twin(self, direction: Value) -> Value:
        """Where the buffer's twin is kept, or null if it has none."""
        return self.b.index(self.b.index(self.pointer, _TWINS), direction, PTR)

    @property
    def bytes(self) -> Value:
        return self.b.mul(self["count"], self["unit"])


class Mailbox:
    def __init__(self, b: Builder, abi: Abi, header: Value, is_forward: bool) -> None:
        self.b, self.abi, self.header, self.is_forward = b, abi, header, is_forward
        self.words = outlined("mpi.mailbox", PTR, "nounwind")(self._open)(b, header)

    def _inside(self, b: Builder, header: Value) -> "Mailbox":
        return Mailbox(b, self.abi, header, self.is_forward)

    def _word(self, index: int) -> Value:
        return tape.word(self.b, self.words, index)

    def _open(self, b: Builder, header: Value) -> Value:
        with b.when(is_null(b, tape.get(b, header, tape.MESSAGES)), unlikely=True):
            words = tape.allocate_zeroed(b, header, 8 * _WORDS)
            tape.put(b, words, _END, tape.word(b, words, _PARCELS))
            tape.put(b, header, tape.MESSAGES, words)
            tape.defer(b, header, self._closing(b), [words])
        return tape.get(b, header, tape.MESSAGES)

    def _closing(self, outer: Builder) -> Value:
        with helper(outer.module, "mpi.close", VOID, [PTR, I64, I64], "nounwind") as made:
            if b := made.builder:
                words = made.parameters[0]
                with tape.draining(b, tape.word(b, words, _PENDING)) as node:
                    fail_if(b, is_set(b, Record(b, self.abi, node)["buffer"]), _UNFINISHED)
                self._collect(b, words, waits=True)
                b.ret()
        return symbol(made.name, PTR)

    @contextmanager
    def _each(self, first: Value, link: str, end: Value = NULL) -> Iterator[Record]:
        b, cursor = self.b, self.b.local(PTR)
        b.store(first, cursor)
        with b.forever() as done:
            record = Record(b, self.abi, b.load(PTR, cursor))
            b.leave_if(b.compare("eq", record.pointer, end), done)
            b.store(record[link], cursor)
            yield record

    # The forward sweep

    def new_record(self, width: int) -> Record:
        b, size = self.b, number(I64, Record.size(width))
        record = Record(
            b, self.abi, allocate(b, size) if self.is_forward else tape.allocate(b, self.header, size)
        )
        b.clear(record.pointer, size)
        record["width"], record["older"] = width, self.newest
        b.store(record.pointer, self._word(_NEWEST))
        return record

    @property
    def newest(self) -> Value:
        return self.b.load(PTR, self._word(_NEWEST))

    def wait_for(self, record: Record, request: Value) -> None:
        record["request"] = self.b.load(self.abi.handle, request)
        tape.push(self.b, self._word(_PENDING), record.pointer)

    def take_pending(self, request: Value) -> Value:
        """The record of a request, or null. Sends that completed at once may share a handle."""

        @outlined("mpi.pending", PTR, "nounwind")
        def take(b: Builder, first: Value, wanted: Value) -> Value:
            b.store(first, link := b.local(PTR))
            with b.forever() as done:
                record = Record(b, self.abi, b.load(PTR, b.load(PTR, link)))
                b.leave_if(is_null(b, record.pointer), done)
                with b.when(b.compare("eq", record["request"], wanted)):
                    b.store(record["next"], b.load(PTR, link))
                    b.ret(record.pointer)
                b.store(record.pointer, link)
            return NULL

        return take(self.b, self._word(_PENDING), request)

    def complete(self, record: Value, status: Value) -> None:
        @outlined("mpi.unpack" if self.is_forward else "mpi.note", suffix="nounwind")
        def emit(b: Builder, header: Value, pointer: Value, status: Value) -> None:
            record = Record(b, self.abi, pointer)
            with b.when(is_set(b, record["buffer"])):
                record["source"], record["tag"] = self.abi.envelope(b, status)
                record["count"] = b.resize(ask(b, "Get_count", status, record["datatype"]), I64, signed=True)
                if self.is_forward:
                    unmark(b, self.abi, status)
                    with b.when(b.compare("ne", record["count"], 0)):
                        _unpack(b, header, record, status)
            if self.is_forward:
                b.call("free", VOID, record["packed"])
                b.call("free", VOID, pointer)

        emit(self.b, self.header, record, status)

    # The reverse sweep

    def answer(self, first: Value, newest: Value) -> None:
        """Reverse the completion of a list of receives. `newest` was the last to be posted by then."""

        @outlined("mpi.answer", suffix="nounwind")
        def emit(b: Builder, header: Value, first: Value, newest: Value) -> None:
            self._inside(b, header)._answer(first, newest)

        emit(self.b, self.header, first, newest)

    def _answer(self, first: Value, newest: Value) -> None:
        b, held_back = self.b, self._word(_HELD_BACK)
        self._collect(b, self.words, waits=False)
        with self._each(first, "next") as record, b.when(b.compare("sgt", record["count"], 0)):
            packed = allocate(b, b.add(b.mul(record.bytes, record["width"]), _CONTENTS))
            _move_derivatives(b, self.header, record, b.index(packed, _CONTENTS), takes=True)
            record["packed"], record["stage"] = packed, _READY
            _change(b, held_back, 1)
        b.store(b.load(I64, held_back), unseen := b.local(I64))
        with self._each(newest, "older") as record:
            with b.when(b.compare("eq", b.load(I64, unseen), 0)):
                b.ret()
            with b.when(b.compare("eq", record["stage"], _READY)):
                _change(b, unseen, -1)
                with b.when(self._is_next(record, newest)):
                    self._send_answer(record)
                    _change(b, held_back, -1)

    def _is_next(self, record: Record, newest: Value) -> Value:
        b, is_next = self.b, self.b.local(I1)
        b.store(number(I1, 1), is_next)
        with self._each(newest, "older", record.pointer) as newer:
            is_due = b.binary(
                "and", b.compare("sgt", newer["count"], 0), b.compare("ne", newer["stage"], _ANSWERED)
            )
            for field in ("comm", "source", "tag"):
                is_due = b.binary("and", is_due, b.compare("eq", newer[field], record[field]))
            b.store(b.select(is_due, 0, b.load(I1, is_next)), is_next)
        return b.load(I1, is_next)

    def _send_answer(self, record: Record) -> None:
        b = self.b
        count, tag = b.mul(record["count"], record["width"]), b.sub(self.abi.largest_tag(b), record["tag"])
        self._dispatch(record["packed"], count, record["datatype"], record["source"], tag, record["comm"])
        record["stage"] = _ANSWERED

    # Messages that nobody waits for

    def send_copy(self, data: Value, size: Value, *arguments: Value) -> None:
        """The `arguments` are those of `MPI_Send` after the buffer."""
        b = self.b
        self._collect(b, self.words, waits=False)
        b.copy(b.index(parcel := allocate(b, b.add(size, _CONTENTS)), _CONTENTS), data, size)
        self._dispatch(parcel, *arguments)

    def _dispatch(self, parcel: Value, *arguments: Value) -> None:
        b, record = self.b, Record(self.b, self.abi, parcel)
        call(b, "Isend", b.index(parcel, _CONTENTS), *arguments, record.place("request"))
        record["next"] = NULL
        b.store(parcel, b.load(PTR, self._word(_END)))
        b.store(parcel, self._word(_END))

    def _collect(self, b: Builder, words: Value, waits: bool) -> None:
        """Free the parcels that have been delivered."""
        first, ignored = tape.word(b, words, _PARCELS), address(self.abi.ignored_status)
        with b.forever() as done:
            parcel = Record(b, self.abi, b.load(PTR, first))
            with b.when(is_null(b, parcel.pointer)):
                tape.put(b, words, _END, first)
                b.jump(done)
            if waits:
                call(b, "Wait", parcel.place("request"), ignored)
            else:
                call(b, "Test", parcel.place("request"), flag := b.local(I32), ignored)
                b.leave_if(b.compare("eq", b.load(I32, flag), 0), done)
            b.store(parcel["next"], first)
            b.call("free", VOID, parcel.pointer)

    def unpost(self, record: Record) -> None:
        """Reverse the posting of a receive, which leaves it ready for another reverse sweep."""
        fail_if(self.b, self.b.compare("slt", record["count"], 0), _UNFINISHED)
        record["stage"] = _OPEN


def unmark(b: Builder, abi: Abi, status: Value) -> Value:
    """Whether the status was still that of a probe."""
    old = b.load(I32, place := abi.mark(b, status))
    b.store(b.select(is_marked := b.compare("eq", old, MARK), 0, old), place)
    return is_marked


def without_tangents(b: Builder, count: Value, width: Value) -> Value:
    return b.binary("udiv", b.sub(count, 1), b.add(width, 1))


def _change(b: Builder, counter: Value, step: int) -> None:
    b.store(b.add(b.load(I64, counter), step), counter)


def _unpack(b: Builder, header: Value, record: Record, status: Value) -> None:
    packed, width = record["packed"], record["width"]
    message = (
        "a message reached a forward derivative without its tangents; send it from one of the same width"
    )
    fail_if(b, b.compare("ne", b.load(I32, packed), b.add(b.resize(width, I32), MARK)), message)
    record["count"] = without_tangents(b, record["count"], width)
    values = b.index(packed, record["unit"])
    with layouts.runs(b, record["layout"], record.bytes) as (there, here, size):
        b.copy(b.index(record["buffer"], there), b.index(values, here), size)
    _move_derivatives(b, header, record, b.index(values, record.bytes), takes=False)
    call(b, "Status_set_elements", status, record["datatype"], record["count"])


def _move_derivatives(b: Builder, header: Value, record: Record, packed: Value, takes: bool) -> None:
    """Take the adjoints out of a buffer's shadows, or put its tangents in."""
    with (
        b.repeat(record["width"]) as direction,
        layouts.runs(b, record["layout"], record.bytes) as (offset, position, size),
    ):
        whole = b.load(PTR, record.twin(direction))
        twin, part = b.index(whole, offset), b.index(packed, b.add(b.mul(direction, record.bytes), position))
        with b.when(is_set(b, whole)):
            b.copy(part if takes else twin, twin if takes else part, size)
            if takes:
                b.clear(twin, size)
        with b.when(is_null(b, whole)):
            if takes:
                b.clear(part, size)
            key = spans.ghost_key(b, b.index(record["buffer"], offset), direction)
            words = spans.contiguous(key, I32, b.binary("udiv", size, I32.size))
            with b.when(record["has_ghost"]), spans.in_ghost(b, header, words, part) as (there, here):
                if takes:
                    b.store(b.load(I32, there), here)
                b.store(zero(I32) if takes else b.load(I32, here), there)
