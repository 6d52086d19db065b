"""What differs between the `mpi.h` of Open MPI and that of MPICH and its relatives."""

import re
from typing import NamedTuple

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of, number, zero
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import DOUBLE, FLOAT, I32, I64, PTR, Type
from enzympy.ir.values import Constant, Instruction, Symbol, Value

ANY_TAG = -1

# Open MPI's handles are the addresses of `ompi_mpi_<name>`, and MPICH's are these numbers.
_HANDLES = {
    "comm_world": 0x44000000,
    "comm_null": 0x04000000,
    "op_max": 0x58000001,
    "op_min": 0x58000002,
    "op_sum": 0x58000003,
    "op_minloc": 0x5800000B,
    "op_maxloc": 0x5800000C,
    "datatype_null": 0x0C000000,
    "float": 0x4C00040A,
    "double": 0x4C00080B,
    "c_float_complex": 0x4C000840,
    "c_double_complex": 0x4C001041,
    "cxx_cplex": 0x4C000834,
    "cxx_dblcplex": 0x4C001035,
    "cplex": 0x4C00081E,
    "dblcplex": 0x4C001022,
    "float_int": 0x8C000000,
    "double_int": 0x8C000001,
    "byte": 0x4C00010D,
    "packed": 0x4C00010F,
    "char": 0x4C000101,
    "signed_char": 0x4C000118,
    "unsigned_char": 0x4C000102,
    "int8_t": 0x4C000137,
    "uint8_t": 0x4C00013B,
    "short": 0x4C000203,
    "unsigned_short": 0x4C000204,
    "int": 0x4C000405,
    "unsigned": 0x4C000406,
    "long": 0x4C000807,
    "unsigned_long": 0x4C000808,
    "long_long_int": 0x4C000809,
    "unsigned_long_long": 0x4C000819,
    "int16_t": 0x4C000238,
    "uint16_t": 0x4C00023C,
    "int32_t": 0x4C000439,
    "uint32_t": 0x4C00043D,
    "int64_t": 0x4C00083A,
    "uint64_t": 0x4C00083E,
    "c_bool": 0x4C00013F,
    "cxx_bool": 0x4C000133,
    "2int": 0x4C000816,
    "long_int": 0x8C000002,
    "aint": 0x4C000843,
    "offset": 0x4C000844,
    "count": 0x4C000845,
}
_NAMES = {value: name for name, value in _HANDLES.items()}

FLOATS: dict[str, tuple[Type, int]] = {
    "float": (FLOAT, 1),
    "double": (DOUBLE, 1),
    **dict.fromkeys(["c_float_complex", "cxx_cplex", "cplex"], (FLOAT, 2)),
    **dict.fromkeys(["c_double_complex", "cxx_dblcplex", "dblcplex"], (DOUBLE, 2)),
}
"""The datatypes that have derivatives, each with the type and the number of its floats."""
BYTES = re.compile(r"byte|packed|\w*char|u?int8_t")
INTEGERS = re.compile(
    r"(unsigned_)?(short|long|long_long)(_int)?|2?int|unsigned|u?int\d+_t|\w+_bool|aint|offset|count"
)


class Abi(NamedTuple):
    handle: Type
    any_source: int
    no_process: int
    in_place: int
    ignored_status: int
    status: Type
    source_offset: int
    """In a status. The tag and the error follow it."""
    largest_tag_key: int
    no_key: int
    strided_combiners: tuple[int, int]
    """Those of `MPI_Type_create_hvector` and `MPI_Type_create_resized`."""

    def constant(self, b: Builder, name: str) -> Value:
        if self.handle is I32:
            return number(I32, _HANDLES[name])
        b.module.symbols.setdefault("ompi_mpi_" + name, f"@ompi_mpi_{name} = external global i8")
        return symbol("ompi_mpi_" + name, PTR)

    def names(self, handle: Value) -> set[str | None]:
        """The predefined handles that a value may be. None stands for any other."""
        pending, found = [handle], set[str | None]()
        for value in pending:
            if isinstance(value, Instruction) and value.opcode in ("phi", "select"):
                pending += [
                    each for each in value.operands[value.opcode == "select" :] if each not in pending
                ]
            elif isinstance(value, Symbol):
                found.add(value.name.removeprefix("ompi_mpi_"))
            else:
                found.add(_NAMES.get((integer_of(value) or 0) % 2**32))
        return found

    def is_mentioned(self, name: str, code: str) -> bool:
        return bool(re.search(rf"\b({_HANDLES[name]}|ompi_mpi_{name})\b", code))

    def is_in_place(self, b: Builder, buffer: Value) -> Value:
        return b.compare("eq", buffer, address(self.in_place))

    def envelope(self, b: Builder, status: Value) -> tuple[Value, Value]:
        """The source and the tag."""
        source = b.index(status, self.source_offset)
        return b.load(I32, source), b.load(I32, b.index(source, I32.size))

    def mark(self, b: Builder, status: Value) -> Value:
        """Where a status says that it comes from a probe: its error, which a probe leaves undefined."""
        return b.index(status, self.source_offset + 2 * I32.size)

    def first_spare_tag(self, b: Builder) -> Value:
        """No message has this one. Those above it are for answers."""
        return b.binary("lshr", self.largest_tag(b), 1)

    def largest_tag(self, b: Builder) -> Value:
        value, key = b.local(PTR), number(I32, self.largest_tag_key)
        call(b, "Comm_get_attr", self.constant(b, "comm_world"), key, value, b.local(I32))
        return b.load(I32, b.load(PTR, value))


OPEN_MPI = Abi(PTR, -1, -2, 1, 0, types.array(3, I64), 0, 0, -1, (5, 17))
MPICH = Abi(I32, -2, -1, -1, 1, types.array(5, I32), 8, 0x64400001, 0x24000000, (6, 18))


def size_of(datatype: str | None) -> int:
    """MPICH's handle holds it. One where that is not so."""
    return _HANDLES.get(datatype or "", 0) >> 8 & 0xFF or 1


def name_of(element: Type) -> str:
    return "double" if element is DOUBLE else "float"


def abi_of(module: Module) -> Abi:
    return OPEN_MPI if any(name.startswith("ompi_") for name in module.symbols) else MPICH


def address(value: int) -> Value:
    return Constant(PTR, f"inttoptr (i64 {value} to ptr)") if value else zero(PTR)


def call(b: Builder, name: str, *arguments: Value) -> Value:
    """Counts are computed in 64 bits, and passed in 32."""
    passed = (b.resize(each, I32) if each.type is I64 else each for each in arguments)
    return b.call("MPI_" + name, I32, *passed, suffix="nounwind")


def ask(b: Builder, name: str, *arguments: Value) -> Value:
    """Call a function whose last argument takes an `int`, and return that."""
    call(b, name, *arguments, answer := b.local(I32))
    return b.load(I32, answer)
