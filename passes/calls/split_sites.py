"""The entry calls of split mode, and the ways in which a caller carries a tape between them."""

import re
from collections.abc import Callable
from zlib import crc32

from enzympy.ir import types
from enzympy.ir.constants import number, zero
from enzympy.ir.types import I1, I32, PTR, StructType
from enzympy.ir.values import Value
from enzympy.passes.calls.call_sites import CallSite, ForwardSite
from enzympy.passes.calls.entry_points import outer_type
from enzympy.passes.calls.results import same_bytes
from enzympy.passes.locations import Refusal
from enzympy.passes.request import Activity, Argument, Mode, Request, Variant
from enzympy.runtime import small_tapes
from enzympy.runtime.helpers import fail_if, is_null
from enzympy.runtime.small_tapes import TAPE_BYTES

_SPENT = 1
"""What is left in the place of a freed tape."""
_USE_NOFREE = "pass `enzyme_nofree` to all but its last use"
_COPIED = re.compile(r"\b(byval|sret)\(")
"""Parameters whose address differs from call to call."""


class _Half(CallSite):
    is_half = True
    given_tape: Value | None = None

    @property
    def room(self) -> int:
        """The bytes that the caller has for the tape."""
        return self.cursor.constant("enzyme_allocated") if "enzyme_allocated" in self.options else TAPE_BYTES

    @property
    def place(self) -> Value | None:
        place = self.options.get("enzyme_tape")
        if place and not place.type.is_pointer:
            raise self.cursor.error(
                "the operand of `enzyme_tape` is not a pointer", "pass the tape's address"
            )
        return place

    def _key(self) -> tuple[Value, int]:
        """What tells a small tape from others: its address, or else the arguments, which then say it all."""
        parameters = zip(self.operands, self.function.parameters, strict=True)
        arguments = [operand.primal for operand, own in parameters if not _COPIED.search(own.attributes)]
        function = number(I32, crc32(self.function.name.encode()) >> 1)
        fields: list[Value] = [function, *([self.place] if self.place and self.room > 0 else arguments)]
        type_ = types.struct(*(field.type for field in fields))
        key = self.b.local(type_)
        self.b.clear(key, type_.size)
        for offset, field in zip(type_.offsets, fields, strict=True):
            self.b.store(field, self.b.index(key, offset), 1)
        return key, type_.size

    def hand_over(self, tape: Value) -> list[Value]:
        """Put a new tape where the caller asked. Returns it if it is to be part of the result."""
        if self.room < TAPE_BYTES:
            small_tapes.keep(self.b, tape, *self._key())
            tape = zero(types.array(max(self.room, 0), types.I8))
        if self.place and tape.type.size:
            self.b.store(tape, self.place, 1)
        return [] if self.place or not tape.type.size else [tape]

    def read_tape(self) -> None:
        if self.place or (self.room < TAPE_BYTES and self.cursor.exhausted):
            return
        self.given_tape = given = self.cursor.take_by_value("the tape")
        if given.type.size < TAPE_BYTES <= self.room:
            hint = "pass what `__enzyme_augmentfwd` returned, which is a pointer"
            raise self.cursor.error(f"the tape has type {given.type}", hint)

    def tape_operands(self, first_half: Callable[[], Value]) -> list[Value]:
        """The tape, and whether to free it. With a null tape, the first half has yet to run."""
        b, frees = self.b, "enzyme_nofree" not in self.options
        if self.room < TAPE_BYTES:
            tape = small_tapes.find(b, *self._key(), removes=frees)
            if self.room > 0:
                fail_if(
                    b,
                    is_null(b, tape),
                    f"this small tape has been moved or freed; {_USE_NOFREE}",
                )
        elif self.given_tape:
            tape = same_bytes(b, self.given_tape, PTR)
        else:
            assert self.place
            tape = b.load(PTR, self.place, 1)
            fail_if(b, b.compare("eq", b.bits(tape), _SPENT), f"this tape has been freed; {_USE_NOFREE}")
            if frees:
                b.store(b.select(is_null(b, tape), 0, _SPENT), self.place, 1)
        missing, before = is_null(b, tape), b.block
        with b.when(missing, unlikely=True):
            fresh = b.extract(first_half(), 0), b.block
        return [b.phi(b.block, PTR, [(tape, before), fresh]), b.binary("or", missing, number(I1, frees))]

    def recording(self) -> Request:
        """The first half of split forward mode, which is the same whatever is active."""
        arguments = (Argument(Activity.CONST),) * len(self.operands)
        return Request(
            self.function.name,
            Mode.FORWARD,
            arguments,
            Activity.CONST,
            width=self.width,
            variant=Variant.RECORD,
        )

    def record(self) -> Value:
        return self.call_entry(
            self.derive(self.recording())[0], [operand.primal for operand in self.operands]
        )


class AugmentSite(_Half):
    mode = Mode.SPLIT

    def read_rest(self) -> None:
        self.refuse_primal_return()

    def run(self) -> list[Value]:
        """The tape, the primal result and its shadow, of which the last two may be absent."""
        return self._members(self.call_entry(self.derive(self.request())[0], self.arguments))

    def _members(self, whole: Value) -> list[Value]:
        assert isinstance(whole.type, StructType)
        return [self.b.extract(whole, index) for index in range(whole.type.count)]

    def emit(self) -> Value:
        tape, *results = self.run()
        parts, declared = self.hand_over(tape), self.call.type
        results = [] if "enzyme_noret" in self.options else results
        members = declared.fields if isinstance(declared, StructType) else ()
        if len(results) == 2 and len(members) == len(parts) + 1:
            results.pop()  # With typed pointers, only a result that leads to floats has a shadow.
        if parts and results and "enzyme_allocated" in self.options and len(members) == 1 + len(results):
            parts = [same_bytes(self.b, parts[0], max(members[0], parts[0].type, key=lambda each: each.size))]
        return self.fitted(parts + results, may_drop=False)


class RecordSite(AugmentSite):
    """`__enzyme_augmentfwd`, where the second half is `__enzyme_fwdsplit`."""

    def run(self) -> list[Value]:
        parts = self._members(self.record())
        # The shadow of a pointer result only comes into being in the second half.
        shadow = zero(outer_type(self.function.result, self.width))
        return [*parts, shadow] if self.result_activity is Activity.DUP else parts


class SecondHalfSite(_Half):
    mode = Mode.SPLIT

    def read_rest(self) -> None:
        self.refuse_primal_return()
        self.seed = [self._read_seed()] if self.result_activity is Activity.OUT else []
        self.read_tape()

    def _read_seed(self) -> Value:
        """All directions come as one array, or as one operand each."""
        cursor, result, start = self.cursor, self.function.result, self.cursor.position
        if cursor.exhausted and self.place:
            return self.unit_seed()
        try:
            return cursor.take(outer_type(result, self.width), "the seed")
        except Refusal:
            cursor.position = start
            return self.join([cursor.take_spread(result, "the seed") for _ in range(self.width)])

    def emit(self) -> Value:
        first, second = self.derive(self.request())
        arguments = self.arguments
        tape = self.tape_operands(lambda: self.call_entry(first, arguments))
        return self.fitted([self.call_entry(second, [*arguments, *self.seed, *tape])])


class ReplaySite(_Half, ForwardSite):
    variant = Variant.REPLAY

    def read_rest(self) -> None:
        super().read_rest()
        self.read_tape()

    def emit(self) -> Value:
        (entry,) = self.derive(self.request())
        arguments, tape = self.arguments, self.tape_operands(self.record)
        if self.hidden_result and "enzyme_primal_return" in self.options:
            hint = "take it from the first half"
            raise self.cursor.error(
                "`__enzyme_fwdsplit` cannot return a primal that is passed through memory", hint
            )
        return self.finish(self.call_entry(entry, [*arguments, *tape]))
