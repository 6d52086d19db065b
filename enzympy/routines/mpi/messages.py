"""Point-to-point messages. `mailbox.py` describes how their derivatives travel."""

from collections.abc import Mapping

from enzympy.ir.constants import integer_of, number, zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, I32, I64, PTR
from enzympy.ir.values import Value
from enzympy.routines.mpi import layouts, probes
from enzympy.routines.mpi.abi import ANY_TAG, Abi, address, call
from enzympy.routines.mpi.mailbox import MARK, MOST_COUNT, Mailbox, Record
from enzympy.routines.mpi.operation import RECEIVE, SEND, Floats, Operation
from enzympy.routines.site import RESULT, Site, allocate
from enzympy.runtime import tape
from enzympy.runtime.helpers import is_set

TO = "send send_count send_type destination send_tag"
FROM = "receive receive_count receive_type source receive_tag"
SENDRECV = f"{TO} {FROM} comm status"
MOST_BUFFERED = 256 << 10
"""Programs rely on MPI to buffer short messages. With tangents it might not, so up to these bytes we do."""


class Exchange(Operation):
    """A send, a receive or both, which may leave a request."""

    def __init__(self, abi: Abi, arguments: Mapping[str, Value], datatypes: Mapping[str, Floats]) -> None:
        super().__init__(abi, arguments, datatypes)
        wildcards = {"source": abi.any_source, "receive_tag": ANY_TAG}
        self.takes_anything = RECEIVE in arguments and all(
            integer_of(arguments[name]) in (None, wildcard) for name, wildcard in wildcards.items()
        )
        self.communicates |= self.takes_anything

    def _find_layouts(self, site: Site) -> None:
        for side in self.datatypes:
            self.find_layout(site, side, site.b.compare("sgt", self.items(site.b, side), 0))

    def forward(self, site: Site) -> None:
        self._find_layouts(site)
        self._run(site, self._pack(site) if SEND in self.datatypes else {})

    def augment(self, site: Site) -> None:
        b = site.b
        self._find_layouts(site)
        if SEND in self.datatypes:
            site.fail_if(
                b.compare("sge", self.arguments["send_tag"], self.abi.first_spare_tag(b)),
                "the upper half of the tags is kept for adjoints; use a smaller tag",
            )
            self._check_count(site, b.mul(self.count(b, SEND, self._sent(site)), site.around.width))
        if not self.takes_anything:
            self._run(site, {})
            return
        source, tag = self.arguments["source"], self.arguments["receive_tag"]
        is_wild = b.binary("and", b.compare("eq", source, self.abi.any_source), b.compare("eq", tag, ANY_TAG))
        if "request" in self.arguments or isinstance(self, Replacement):
            site.fail_if(is_wild, "this call cannot be reversed with both wildcards; name a source or a tag")
            self._run(site, {})
            return
        replaced, request = {}, b.local(self.abi.handle)
        if SEND in self.arguments:  # It must be on its way while the source is sought.
            with b.when(is_wild):
                call(b, "Isend", *(self.arguments[name] for name in [*TO.split(), "comm"]), request)
            replaced["destination"] = b.select(is_wild, self.abi.no_process, self.arguments["destination"])
        self._run(site, replaced | probes.envelope(b, self.abi, self.arguments, is_wild, waits=True))
        if SEND in self.arguments:
            with b.when(is_wild):
                call(b, "Wait", request, address(self.abi.ignored_status))

    def _run(self, site: Site, replaced: dict[str, Value]) -> None:
        b, abi, request = site.b, self.abi, self.arguments.get("request")
        if RECEIVE not in self.datatypes:
            self.primal(site, replaced)
            if request and site.around.is_forward and replaced:
                mailbox = _mailbox(site, abi)
                mailbox.wait_for(record := mailbox.new_record(0), request)
                record["packed"] = replaced[SEND]
            return
        mailbox, is_real = _mailbox(site, abi), b.compare("ne", self.arguments["source"], abi.no_process)
        record = self._post(site, mailbox, replaced)
        if not request:
            replaced["status"] = _statuses(site, abi, self.arguments["status"], b.local(abi.status))
        self.primal(site, replaced)
        if request:
            with b.when(is_real):
                mailbox.wait_for(record, request)
        # Requests for no process may share one handle, so they count as complete at once.
        with b.when(b.compare("eq", is_real, 0)):
            record["buffer"], record["count"] = zero(PTR), 0
        with b.when(b.compare("eq", is_real, 0) if request else number(I1, 1)):
            mailbox.complete(record.pointer, replaced.get("status", zero(PTR)))
        if not site.around.is_forward:
            site.keep("record", record.pointer)

    def _post(self, site: Site, mailbox: Mailbox, replaced: dict[str, Value]) -> Record:
        b, record, unit = site.b, mailbox.new_record(site.around.width), self.unit(RECEIVE)
        count = self.count(b, RECEIVE)
        # A null buffer marks a send, and is also allowed for a message that is empty.
        record["buffer"] = b.select(b.compare("eq", count, 0), record.pointer, self.arguments[RECEIVE])
        record["comm"], record["datatype"] = self.arguments["comm"], self.datatype(b, RECEIVE)
        record["unit"], record["count"] = unit, -1
        for direction in site.directions:
            shadow = site.around.shadow(RECEIVE, direction)
            b.store(b.select(shadow.is_there(b), shadow.twin, 0), record.twin(number(I64, direction)))
            record["has_ghost"] = number(I1, shadow.has_ghost)
        layout = self.layouts.get(RECEIVE)
        record["layout"] = layout or layouts.unbroken(b)
        if site.around.is_forward:
            size = b.mul(total := self._with_tangents(site, count), unit)
            extra = layouts.bytes_of(b, layout) if layout else 0
            record["packed"] = replaced[RECEIVE] = packed = allocate(b, b.add(size, extra))
            replaced.update(receive_count=b.resize(total, I32), receive_type=self.datatype(b, RECEIVE))
            if layout:  # The datatype may be freed before the message arrives.
                record["layout"] = copy = b.index(packed, size)
                b.copy(copy, layout, extra)
        return record

    def _check_count(self, site: Site, count: Value) -> None:
        reason = "a message with its derivatives is too long for MPI; send it in parts"
        site.fail_if(site.b.compare("sgt", count, MOST_COUNT), reason)

    def _with_tangents(self, site: Site, count: Value) -> Value:
        b = site.b
        self._check_count(site, total := b.add(b.mul(count, site.around.width + 1), 1))
        return b.select(b.compare("sgt", count, 0), total, count)

    def _sent(self, site: Site) -> Value:
        b = site.b
        return b.select(
            b.compare("eq", self.arguments["destination"], self.abi.no_process), 0, self.items(b, SEND)
        )

    def _pack(self, site: Site) -> dict[str, Value]:
        b, items, unit = site.b, self._sent(site), self.unit(SEND)
        count, span = self.count(b, SEND, items), self.span(b, SEND, items)
        total, size = self._with_tangents(site, count), b.mul(count, unit)
        parts = [span, *(site.shadow(SEND, direction, span) for direction in site.directions)]
        room = b.mul(b.add(total, 1), unit)
        packed = allocate(b, room) if "request" in self.arguments else site.temporary(room)
        for offset in range(0, unit, I32.size):
            b.store(number(I32, MARK + site.around.width), b.index(packed, offset))
        for index, part in enumerate(parts):
            start = b.index(packed, b.add(b.mul(size, index), unit))
            with self.runs(b, SEND, part.pointer, start, items) as (there, here, length):
                b.copy(here, there, length)
        replaced = {SEND: packed, "send_count": b.resize(total, I32), "send_type": self.datatype(b, SEND)}
        if site.around.call.callee.endswith(("_Send", "_Isend")):
            is_short = b.compare("ult", b.sub(size, 1), MOST_BUFFERED)
            destination, tag, comm = (self.arguments[name] for name in ("destination", "send_tag", "comm"))
            with b.when(is_short):
                _mailbox(site, self.abi).send_copy(
                    packed, room, total, self.datatype(b, SEND), destination, tag, comm
                )
            replaced["destination"] = b.select(is_short, self.abi.no_process, destination)
        return replaced

    def reverse(self, site: Site) -> None:
        b = site.b
        self._find_layouts(site)
        if RECEIVE in self.datatypes:
            mailbox, record = _mailbox(site, self.abi), site.kept["record"]
            if "request" not in self.arguments:
                mailbox.answer(record, record)
            mailbox.unpost(Record(b, self.abi, record))
        if SEND not in self.datatypes:
            return
        items, unit = self._sent(site), self.unit(SEND)
        count = self.count(b, SEND, items)
        span, total = self.span(b, SEND, items), b.mul(count, site.around.width)
        shadows = [site.shadow(SEND, direction, span, optional=True).pointer for direction in site.directions]
        with b.when(b.compare("sgt", count, 0)):
            answer, tag = (
                site.temporary(b.mul(total, unit)),
                b.sub(self.abi.largest_tag(b), self.arguments["send_tag"]),
            )
            envelope = self.arguments["destination"], tag, self.arguments["comm"]
            call(
                b, "Recv", answer, total, self.datatype(b, SEND), *envelope, address(self.abi.ignored_status)
            )
            for direction, shadow in enumerate(shadows):
                with b.when(is_set(b, shadow)):
                    self.add(b, SEND, shadow, b.index(answer, b.mul(count, unit * direction)), items)


class Replacement(Exchange):
    """`Sendrecv_replace`. With tangents there are two buffers, and so it becomes `Sendrecv`."""

    def __init__(self, abi: Abi, arguments: Mapping[str, Value], datatypes: Mapping[str, Floats]) -> None:
        aliases = {SEND + each: arguments[RECEIVE + each] for each in ("", "_count", "_type")}
        super().__init__(
            abi, {**arguments, **aliases}, {SEND: datatypes[RECEIVE], **datatypes} if datatypes else {}
        )
        self.arrays = {side: array._replace(argument=0) for side, array in self.arrays.items()}

    def primal(self, site: Site, replaced: Mapping[str, Value]) -> Value:
        if SEND not in replaced:
            return super().primal(site, replaced)
        arguments = {**self.arguments, **replaced}
        site.keep(RESULT, result := call(site.b, "Sendrecv", *map(arguments.__getitem__, SENDRECV.split())))
        return result


class Completion(Operation):
    """Waits for requests, or tests them. Those that completed have a new handle afterwards."""

    def __init__(self, abi: Abi, arguments: Mapping[str, Value], datatypes: Mapping[str, Floats]) -> None:
        super().__init__(abi, arguments, datatypes)
        self.communicates = True

    def augment(self, site: Site) -> None:
        b, abi, requests, mailbox = site.b, self.abi, self.arguments["request"], _mailbox(site, self.abi)
        name = "statuses" if "statuses" in self.arguments else "status"
        count = b.resize(self.arguments["count"], I64) if "count" in self.arguments else number(I64, 1)
        before = site.temporary(b.mul(count, abi.handle.size + abi.status.size))
        b.copy(before, requests, b.mul(count, abi.handle.size))
        own = b.index(before, count, abi.handle) if name == "statuses" else b.local(abi.status)
        statuses, completed = _statuses(site, abi, self.arguments[name], own), b.local(PTR, initial=0)
        self.primal(site, {name: statuses})
        with b.repeat(count) as index:
            old, new = (b.load(abi.handle, b.index(each, index, abi.handle)) for each in (before, requests))
            with b.when(b.compare("ne", old, new)), b.when(is_set(b, record := mailbox.take_pending(old))):
                if not site.around.is_forward:
                    tape.push(b, completed, record)
                mailbox.complete(record, b.index(statuses, index if name == "statuses" else 0, abi.status))
        if not site.around.is_forward:
            site.keep("completed", b.load(PTR, completed))
            site.keep("newest", mailbox.newest)

    forward = augment

    def reverse(self, site: Site) -> None:
        with site.b.when(is_set(site.b, site.kept["completed"])):
            _mailbox(site, self.abi).answer(site.kept["completed"], site.kept["newest"])


class Release(Operation):
    """A communicator is freed only when the reverse sweep is done with it."""

    def __init__(self, abi: Abi, arguments: Mapping[str, Value], datatypes: Mapping[str, Floats]) -> None:
        super().__init__(abi, arguments, datatypes)
        self.communicates = True

    def augment(self, site: Site) -> None:
        b, handle, place = site.b, self.abi.handle, self.arguments["freed"]
        b.store(b.load(handle, place), copy := tape.allocate(b, site.tape, handle.size))
        tape.defer(b, site.tape, symbol(site.around.call.callee, PTR), [copy])
        b.store(self.abi.constant(b, "comm_null"), place)
        site.keep(RESULT, zero(I32))


def _mailbox(site: Site, abi: Abi) -> Mailbox:
    return Mailbox(site.b, abi, site.tape, site.around.is_forward)


def _statuses(site: Site, abi: Abi, given: Value, own: Value) -> Value:
    return site.b.select(site.b.compare("eq", given, address(abi.ignored_status)), own, given)
