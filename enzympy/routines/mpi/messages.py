"""Point-to-point messages. `mailbox.py` describes how their derivatives travel."""

from collections.abc import Mapping

from enzympy.ir.constants import integer_of, number, zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, I32, I64, PTR
from enzympy.ir.values import Value
from enzympy.routines.mpi.abi import ANY_TAG, Abi, address, ask, call
from enzympy.routines.mpi.mailbox import MARK, MOST_COUNT, Mailbox, Record
from enzympy.routines.mpi.operation import RECEIVE, SEND, Operation
from enzympy.routines.site import RESULT, Site, allocate
from enzympy.runtime import tape
from enzympy.runtime.helpers import is_set

MOST_BUFFERED = 256 << 10
"""Programs rely on MPI to buffer short messages. With tangents it might not, so up to these bytes we do."""


class Exchange(Operation):
    """A send, a receive or both, which may leave a request."""

    def __init__(self, abi: Abi, arguments: Mapping[str, Value], datatypes: Mapping[str, str]) -> None:
        super().__init__(abi, arguments, datatypes)
        wildcards = {"source": abi.any_source, "receive_tag": ANY_TAG}
        self.takes_anything = RECEIVE in arguments and all(
            integer_of(arguments[name]) in (None, wildcard) for name, wildcard in wildcards.items()
        )
        self.communicates |= self.takes_anything

    def forward(self, site: Site) -> None:
        self._run(site, self._pack(site) if SEND in self.datatypes else {})

    def augment(self, site: Site) -> None:
        b = site.b
        if SEND in self.datatypes:
            site.fail_if(
                b.compare("sge", self.arguments["send_tag"], b.binary("lshr", self.abi.largest_tag(b), 1)),
                "the upper half of the tags is kept for adjoints; use a smaller tag",
            )
            self._check_count(site, b.mul(self._sent(site), site.around.width))
        self._run(site, self._choose_source(site) if self.takes_anything else {})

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
        if site.around.is_forward:
            total = self._with_tangents(site, count)
            record["packed"] = replaced[RECEIVE] = allocate(b, b.mul(total, unit))
            replaced["receive_count"] = b.resize(total, I32)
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
            b.compare("eq", self.arguments["destination"], self.abi.no_process), 0, self.count(b, SEND)
        )

    def _pack(self, site: Site) -> dict[str, Value]:
        b, count, unit = site.b, self._sent(site), self.unit(SEND)
        total, size, span = self._with_tangents(site, count), b.mul(count, unit), self.span(b, SEND, count)
        parts = [span, *(site.shadow(SEND, direction, span) for direction in site.directions)]
        room = b.mul(b.add(total, 1), unit)
        packed = allocate(b, room) if "request" in self.arguments else site.temporary(room)
        b.clear(packed, unit)
        b.store(number(I32, MARK + site.around.width), packed)
        for index, part in enumerate(parts):
            b.copy(b.index(packed, b.add(b.mul(size, index), unit)), part.pointer, size)
        replaced = {SEND: packed, "send_count": b.resize(total, I32)}
        if site.around.call.callee.endswith(("_Send", "_Isend")):
            is_short = b.compare("ult", b.sub(size, 1), MOST_BUFFERED)
            destination, tag, comm = (self.arguments[name] for name in ("destination", "send_tag", "comm"))
            with b.when(is_short):
                _mailbox(site, self.abi).send_copy(
                    packed, room, total, self.datatype(b, SEND), destination, tag, comm
                )
            replaced["destination"] = b.select(is_short, self.abi.no_process, destination)
        return replaced

    def _choose_source(self, site: Site) -> dict[str, Value]:
        """A receive from any source with any tag must not take the answer of a rank that is ahead."""
        b, abi, given, comm = site.b, self.abi, self.arguments["source"], self.arguments["comm"]
        is_wild = b.binary(
            "and",
            b.compare("eq", given, abi.any_source),
            b.compare("eq", self.arguments["receive_tag"], ANY_TAG),
        )
        if "request" in self.arguments or SEND in self.arguments:
            site.fail_if(
                is_wild, "only `MPI_Recv` can be reversed with both wildcards; name a source or a tag"
            )
            return {}
        source, status, any_tag = b.local(I32), b.local(abi.status), number(I32, ANY_TAG)
        b.store(given, source)
        with b.when(is_wild), b.forever() as done:
            call(b, "Iprobe", b.load(I32, source), any_tag, comm, flag := b.local(I32), status)
            with b.when(b.compare("ne", b.load(I32, flag), 0)):
                sender, tag = abi.envelope(b, status)
                b.store(sender, source)
                b.leave_if(b.compare("slt", tag, b.binary("lshr", abi.largest_tag(b), 1)), done)
            # A rank that has answered sends nothing else, so from then on the ranks are asked in turn.
            with b.when(b.compare("ne", last := b.load(I32, source), abi.any_source)):
                b.store(b.binary("urem", b.add(last, 1), self._peers(site)), source)
        return {"source": b.load(I32, source)}

    def _peers(self, site: Site) -> Value:
        b, comm = site.b, self.arguments["comm"]
        b.store(ask(b, "Comm_size", comm), size := b.local(I32))
        with b.when(b.compare("ne", ask(b, "Comm_test_inter", comm), 0)):
            call(b, "Comm_remote_size", comm, size)
        return b.load(I32, size)

    def reverse(self, site: Site) -> None:
        b = site.b
        if RECEIVE in self.datatypes:
            mailbox, record = _mailbox(site, self.abi), site.kept["record"]
            if "request" not in self.arguments:
                mailbox.answer(record, record)
            mailbox.unpost(Record(b, self.abi, record))
        if SEND not in self.datatypes:
            return
        count, unit = self._sent(site), self.unit(SEND)
        span, total = self.span(b, SEND, count), b.mul(count, site.around.width)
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
                    self.add(b, SEND, shadow, b.index(answer, b.mul(count, unit * direction)), count)


class Completion(Operation):
    """Waits for requests, or tests them. Those that completed have a new handle afterwards."""

    def __init__(self, abi: Abi, arguments: Mapping[str, Value], datatypes: Mapping[str, str]) -> None:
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

    def __init__(self, abi: Abi, arguments: Mapping[str, Value], datatypes: Mapping[str, str]) -> None:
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
