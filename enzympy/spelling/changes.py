"""What each LLVM release changed in the text of a module, and how to undo it.

Changes are undone newest first and then from top to bottom, so a row may write anything that a
later row takes care of. What only helps the optimiser is dropped; what has a meaning is said in
older words, or refused.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from enzympy.spelling import attributes, debug_info, intrinsics, nvvm, splats
from enzympy.spelling.calls import Lowering, Unspellable, lower_calls
from enzympy.spelling.syntax import FAST_MATH, rewrite_lines


class Change(NamedTuple):
    marker: str
    """Text without which a module has nothing to undo."""
    undo: Callable[[str], str]


_END = r"(?![-\w.$])"
_FAST_MATH = f"(?: {FAST_MATH})+(?= )"


def replace(marker: str, rest: str, by: str | Callable[[re.Match[str]], str]) -> Change:
    """Replace `marker` together with the pattern `rest` that follows it."""
    return Change(marker, lambda text: re.sub(re.escape(marker) + rest, by, text))


def drop(words: str) -> list[Change]:
    """Flags and attributes, with their arguments."""
    arguments = r"(?:\((?:[^()]|\([^()]*\))*\))?"
    return [replace(f" {word}", _END + "(?!:)" + arguments, "") for word in words.split()]


def drop_fields(names: str) -> list[Change]:
    """Fields of debug information."""
    return [replace(f", {name}: ", r"[^,)]*", "") for name in names.split()]


def drop_layout(architectures: str, part: str) -> Change:
    """A part of the data layout that LLVM adds as it reads old bitcode."""
    pattern = rf'(target datalayout = "[^"]*){part}(?=[^"]*"\ntarget triple = "(?:{architectures}))'
    return Change(part, lambda text: re.sub(pattern, r"\1", text, count=1))


def rename(new: str, old: str) -> Change:
    """An intrinsic, or the start of the name of one."""
    return replace(f"@llvm.{new}", r"(?=[.(])", f"@llvm.{old}")


def lower(names: str, lowering: Lowering) -> list[Change]:
    """Intrinsics whose calls become other instructions."""

    def row(marker: str) -> Change:
        return Change(marker, lambda text: lower_calls(text, marker, lowering))

    return [row(f"@llvm.{name}") for name in names.split()]


def refuse(marker: str, rest: str) -> Change:
    def complain(construct: re.Match[str]) -> str:
        raise Unspellable(construct[0])

    return replace(marker, rest, complain)


def refuse_intrinsics(names: str) -> list[Change]:
    return [refuse(f"@llvm.{name}", r"[\w.]*(?=\()") for name in names.split()]


def per_line(marker: str, rewrite: Callable[[str], str]) -> Change:
    return Change(marker, lambda text: rewrite_lines(text, marker, rewrite))


CHANGES: dict[int, list[Change]] = {
    22: [
        *lower("lifetime.start lifetime.end", intrinsics.add_lifetime_size),
        *lower("masked.load masked.store masked.gather masked.scatter", intrinsics.add_alignment_operand),
        *lower("nvvm.barrier.cta.sync", nvvm.barrier),
        *lower("nvvm.barrier.cta.red", nvvm.voting_barrier),
        *lower("nvvm.ex2.approx nvvm.fabs", nvvm.one_type),
        *lower("vector.splice.left vector.splice.right", intrinsics.signed_splice),
        *lower("vector.partial.reduce.add vector.partial.reduce.fadd", intrinsics.add_parts),
        *refuse_intrinsics("clmul stackaddress alloc.token.id allow.sanitize reloc.none protected.field"),
        replace(" ptrtoaddr ", "", " ptrtoint "),
        replace(" memory(", r"([^)]*target_mem[^)]*)\)", attributes.without_target_memory),
        *drop("nocreateundeforpoison sanitize_alloc_token"),
        replace('"frame-pointer"="non-leaf-no-reserve"', "", '"frame-pointer"="non-leaf"'),
        replace("#dbg_declare_value(", "", "#dbg_value("),
        *drop_fields("dataSize sourceLanguageVersion"),
        refuse("sourceLanguageName: ", r"\w+"),
        drop_layout("nvptx", "-i256:256"),
    ],
    21: [
        *lower("modf", intrinsics.return_out_parameter),
        *refuse_intrinsics("sincospi"),
        refuse("@llvm.vector.", r"(de)?interleave[3-8]"),
        rename("thread.pointer.p0", "thread.pointer"),
        refuse("atomicrmw ", r"(volatile )?f(max|min)imum"),
        replace(" captures(none)", "", " nocapture"),
        *drop("captures dead_on_return"),
        replace(" memory(", r"([^)]*errnomem[^)]*)\)", attributes.without_errno_memory),
        *drop_fields("atomGroup atomRank keyInstructions enumKind bitStride coroSuspendIdx"),
        per_line("!DILabel(", debug_info.plain_label),
        refuse("!DI", r"(SubrangeType|FixedPointType)"),
        drop_layout("nvptx", "-p6:32:32"),
    ],
    20: [
        *lower("atan2", intrinsics.call_libm),
        *lower("sincos", intrinsics.sine_and_cosine),
        *lower("lround llround", intrinsics.one_lane_at_a_time),
        *lower("fake.use", intrinsics.nothing),
        *lower("experimental.memset.pattern", intrinsics.store_pattern),
        *lower("experimental.vector.extract.last.active", intrinsics.select_last_active),
        *refuse_intrinsics("minimumnum maximumnum experimental.vector.match"),
        rename("stepvector", "experimental.stepvector"),
        refuse("atomicrmw ", r"(volatile )?usub_(cond|sat)"),
        replace(" fptrunc", _FAST_MATH, " fptrunc"),
        replace(" fpext", _FAST_MATH, " fpext"),
        *(
            replace(f" {opcode}", _FAST_MATH + r"(?=[^@%\n]* \{ )", f" {opcode}")
            for opcode in ("call", "phi")
        ),
        replace(" select", _FAST_MATH + r"(?= i1 [^,]*, \{ )", " select"),
        per_line(" nofpclass(", attributes.no_classes_of_structs),
        *drop("samesign noext nodivergencesource coro_elide_safe"),
        *drop("sanitize_type sanitize_realtime sanitize_realtime_blocking"),
        *drop_fields("num_extra_inhabitants specification"),
        drop_layout("aarch64|arm64", "-p270:32:32-p271:32:32-p272:64:64"),
        drop_layout("powerpc64|wasm", "-i128:128"),
    ],
    19: [
        per_line("DW_OP_LLVM_extract_bits", debug_info.unknown_location),
        Change("#dbg_", debug_info.records_to_calls),
        *lower("tan acos asin atan cosh sinh tanh", intrinsics.call_libm),
        *lower("scmp ucmp", intrinsics.compare_both_ways),
        *refuse_intrinsics("allow.runtime allow.ubsan readsteadycounter"),
        *refuse_intrinsics("experimental.vector.compress experimental.vector.histogram"),
        *(rename(f"{name}.p0", name) for name in ("va_start", "va_end", "va_copy", "eh.typeid.for")),
        *(
            rename(f"vector.{name}", f"experimental.vector.{name}")
            for name in ("reverse", "splice", "interleave2", "deinterleave2")
        ),
        replace("getelementptr", r"( inbounds)?(?: nusw| nuw)+", r"getelementptr\1"),
        replace(" trunc", r"(?: nuw| nsw)+", " trunc"),
        replace(" uitofp nneg", "", " uitofp"),
        *drop("range initializes inrange hybrid_patchable sanitize_numerical_stability"),
        replace('!"branch_weights", !"expected"', "", '!"branch_weights"'),
        replace('"frame-pointer"="reserved"', "", '"frame-pointer"="all"'),
        drop_layout("aarch64|arm64", "-Fn32"),
    ],
    18: [
        *lower("exp10", intrinsics.call_libm),
        *lower("lrint llrint", intrinsics.one_lane_at_a_time),
        *lower("experimental.cttz.elts", intrinsics.count_false_lanes),
        *refuse_intrinsics("get.fpmode set.fpmode reset.fpmode"),
        *(rename(f"{name}.p0", name) for name in ("stacksave", "stackrestore")),
        per_line(" splat (", splats.write_out),
        *drop("nneg disjoint dead_on_unwind writable optdebug coro_only_destroy_when_complete"),
        replace("!DIDerivedType(tag: DW_TAG_variable", "", "!DIDerivedType(tag: DW_TAG_member"),
        replace(", code_model ", r'"\w+"', ""),
        drop_layout("x86_64|i.86", "-i128:128"),
    ],
    17: [
        *lower("ldexp", intrinsics.call_libm),
        *lower("frexp", intrinsics.return_out_parameter),
        *refuse_intrinsics("vector.reduce.fmaximum vector.reduce.fminimum get.fpenv set.fpenv reset.fpenv"),
        *refuse_intrinsics("experimental.vector.interleave2 experimental.vector.deinterleave2"),
        *drop("nofpclass"),
        Change("!DIImportedEntity(", debug_info.retain_only_locals),
        drop_layout("powerpc64", "-Fn32"),
    ],
    16: [
        *lower("threadlocal.address", intrinsics.same_pointer),
        *lower("dbg.assign", intrinsics.plain_debug_value),
        replace("!DIAssignID()", "", "!{}"),
        rename("get.rounding", "flt.rounds"),
        rename("var.annotation.p0.p0", "var.annotation"),
        rename("ptr.annotation.p0.p0", "ptr.annotation.p0"),
        refuse("atomicrmw ", r"(volatile )?u(inc|dec)_wrap"),
        replace(" memory(", r"([^)]*)\)", attributes.memory_as_keywords),
        *drop("skipprofile"),
        replace('!{i32 8, !"PIC Level"', "", '!{i32 7, !"PIC Level"'),
    ],
}
