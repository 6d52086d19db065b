"""Looking at a message before it is received, which must show neither its tangents nor an answer."""

from collections.abc import Mapping

from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.types import DOUBLE, FLOAT, I1, I32, I64
from enzympy.ir.values import Value
from enzympy.routines.mpi import layouts
from enzympy.routines.mpi.abi import ANY_TAG, Abi, address, ask, call, name_of
from enzympy.routines.mpi.mailbox import MARK, unmark, without_tangents
from enzympy.routines.mpi.operation import Floats, Operation
from enzympy.routines.site import Site
from enzympy.runtime.helpers import is_set


def envelope(
    b: Builder, abi: Abi, arguments: Mapping[str, Value], is_wild: Value, waits: bool
) -> dict[str, Value]:
    """In place of any tag, the source and tag of a message that is not the answer of a rank that is ahead."""
    given, comm = arguments["source"], arguments["comm"]
    source, tag, flag, status = b.local(I32), b.local(I32), b.local(I32), b.local(abi.status)
    b.store(given, source)
    b.store(arguments["receive_tag"], tag)
    with b.when(is_wild), b.forever() as done:
        b.store(spare := abi.first_spare_tag(b), tag)

        def look(rank: Value) -> Value:
            call(b, "Iprobe", rank, number(I32, ANY_TAG), comm, flag, status)
            with b.when(has_any := b.compare("ne", b.load(I32, flag), 0)):
                sender, found = abi.envelope(b, status)
                with b.when(b.compare("slt", found, spare)):
                    b.store(b.select(b.compare("eq", given, abi.any_source), sender, given), source)
                    b.store(found, tag)
                    b.jump(done)
            return has_any

        # A rank that has answered sends nothing else, but its answer may hide the messages of others.
        is_hidden = b.binary("and", look(given), b.compare("eq", given, abi.any_source))
        with b.when(is_hidden), b.repeat(_peers(b, comm)) as rank:
            look(rank)
        b.leave_if(number(I1, not waits), done)
    return {"source": b.load(I32, source), "receive_tag": b.load(I32, tag)}


def _peers(b: Builder, comm: Value) -> Value:
    b.store(ask(b, "Comm_size", comm), size := b.local(I32))
    with b.when(b.compare("ne", ask(b, "Comm_test_inter", comm), 0)):
        call(b, "Comm_remote_size", comm, size)
    return b.resize(b.load(I32, size), I64)


class _Query(Operation):
    def __init__(self, abi: Abi, arguments: Mapping[str, Value], datatypes: Mapping[str, Floats]) -> None:
        super().__init__(abi, arguments, datatypes)
        self.communicates = True


class Probe(_Query):
    """Only the datatype of `Get_count` tells whether the message has tangents, so the status is marked."""

    def forward(self, site: Site) -> None:
        b, status = site.b, self.arguments["status"]
        site.primal()
        with b.when(b.compare("ne", status, address(self.abi.ignored_status))):
            b.store(number(I32, MARK), self.abi.mark(b, status))

    def augment(self, site: Site) -> None:
        is_wild = site.b.compare("eq", self.arguments["receive_tag"], ANY_TAG)
        self.primal(site, envelope(site.b, self.abi, self.arguments, is_wild, "flag" not in self.arguments))


class Count(_Query):
    def forward(self, site: Site) -> None:
        b, abi, datatype = site.b, self.abi, self.arguments["counted_type"]
        b.copy(status := b.local(abi.status), self.arguments["seen"], abi.status.size)
        with b.when(unmark(b, abi, status)):
            site.fail_if(
                b.compare("eq", datatype, abi.constant(b, "byte")),
                "the bytes of a probed message may include tangents; count with the datatype that was sent",
            )
            for element in (FLOAT, DOUBLE):
                with b.when(is_set(b, layouts.find(b, abi, datatype, element))):
                    count = ask(b, "Get_count", status, plain := abi.constant(b, name_of(element)))
                    with b.when(b.compare("sgt", count, 0)):
                        count = without_tangents(b, count, number(I32, site.around.width))
                        call(b, "Status_set_elements", status, plain, count)
        self.primal(site, {"seen": status})
