"""What functions without a body do to memory and to derivatives."""

import re
from enum import Enum, auto
from functools import cache
from typing import NamedTuple


class Role(Enum):
    MATH = auto()
    """A row of the derivative table."""
    INERT = auto()
    """No derivative passes through it."""
    ALLOCATE = auto()
    FREE = auto()
    COPY = auto()
    FILL = auto()
    INTERIOR = auto()
    """Returns a pointer into the object that its first argument points to, or null."""
    CUSTOM = auto()
    """The user registered its derivative."""
    ROUTINE = auto()
    """It works on whole arrays, and `enzympy.routines` has its derivative."""
    UNKNOWN = auto()
    """Accepted only if nothing active reaches it."""


ARGUMENTS = tuple(range(32))


class Effects(NamedTuple):
    role: Role
    writes: tuple[int, ...] | None = ()
    """The arguments that it writes through. None: any memory that code outside can reach."""
    size: tuple[int, ...] = ()
    """Arguments whose product is the number of bytes that it allocates or writes."""
    pointer: int = 0
    """The argument that it frees."""
    name: str = ""
    """Its row, for maths."""


READS_ONLY = Effects(Role.INERT)
WRITES_ARGUMENTS = Effects(Role.INERT, ARGUMENTS)
WRITES_ANYTHING = Effects(Role.INERT, None)
WRITES_FIRST = Effects(Role.INERT, (0,))
STRING_METHOD = Effects(Role.INERT, None, name="string")
"""May write, free or replace the characters that its arguments lead to."""
RAW_INPUT = Effects(Role.INERT, None, name="input")
RAW_OUTPUT = Effects(Role.INERT, ARGUMENTS, name="output")
SCAN = Effects(Role.INERT, None, name="scan")
EXCEPTION = Effects(Role.INERT, name="exception")

INERT = '"enzympy-inert"'
"""Marks a call that a model leaves to the real function, as no derivative passes through it."""
RARE = '"enzympy-rare"'
"""Marks any other call that is left to the real function. If it is active, it fails when it is reached."""

_LIBCXX_OUTPUT = r"_ZNSt3__1(24__put_character_sequence|16__pad_and_output|ls.*7complexI).*"
_LIBCXX_INPUT = r"_ZNSt3__1(rs|7getline)(B\w+?)?Ic.*12basic_stringI.*|_ZNSt3__116__input_c_string.*"
"""Text streams that libc++ has inline. Their bodies only lead to virtual calls into the library."""
_LIBCXX_FORMAT = r"_ZNSt3__18__format12__vformat_to.*"
"""The core of `std::format`, which keeps its numbers in a union with lengths and pointers."""

# Each pattern must match a whole name. The first that does wins.
_TABLE: dict[str, Effects] = {
    r"malloc|valloc|_Zn[wa][mj].*|\?\?[2U_]+@YAPE?AX.*|.*__rust_alloc(_zeroed)?"
    r"|_mlir_memref_to_llvm_alloc": Effects(Role.ALLOCATE, size=(0,)),
    r"calloc": Effects(Role.ALLOCATE, size=(0, 1)),
    r"aligned_alloc|memalign|enzympy\.tape\.allocate": Effects(Role.ALLOCATE, size=(1,)),
    r"free|_Zd[la]Pv.*|\?\?[3V_]+@YAXPE?AX.*|.*__rust_dealloc|_mlir_memref_to_llvm_free": Effects(Role.FREE),
    r"enzympy\.tape\.defer": Effects(Role.FREE, pointer=2),
    r"llvm\.mem(cpy|move)\..*|(__)?mem(cpy|move)(_chk)?": Effects(Role.COPY, (0,), (2,)),
    r"llvm\.memset\..*|(__)?memset(_chk)?": Effects(Role.FILL, (0,), (2,)),
    r"__dynamic_cast|memr?chr|strr?chr|strstr|strpbrk"
    r"|llvm\.(ptrmask|(launder|strip)\.invariant|ptr\.annotation)\..*": Effects(Role.INTERIOR),
    r"bzero|explicit_bzero": Effects(Role.INERT, (0,), (1,)),
    # Models and `scanning.py` give these a buffer to fill in place of the user's floats.
    r"fread(_unlocked)?|read|pread(64)?|recv|_ZNSi4readEPcl|_ZNSt3__113basic_istream.*4readEPcl": RAW_INPUT,
    r"(__isoc\d\d_)?[fs]?scanf|_ZSt10from_charsPKcS0_R[fde]St12chars_format"
    r"|_FortranAioInput(Real|Complex|Integer|Logical|Ascii|Character)\d*": SCAN,
    r"fwrite(_unlocked)?|write|pwrite(64)?|send"
    r"|_ZNSo5writeEPKcl|_ZNSt3__113basic_ostream.*5writeEPKcl": RAW_OUTPUT,
    r"__cxa_(allocate_exception|begin_catch|get_exception_ptr)": EXCEPTION,
    r"(__)?v?[fd]?printf(_chk)?|f?puts|f?putc|putchar|fflush|fopen(64)?|fclose|perror|f?getc|getchar"
    r"|feof|ferror|fseeko?|ftello?|rewind|tmpfile(64)?"
    r"|fileno|ungetc|open(64)?|close|lseek|remove|mkdir"
    r"|getenv|abort|_?exit|__assert_(fail|rtn)|__stack_chk_fail|__ubsan_handle_\w+"
    r"|str(n?len|n?(case)?cmp|n?dup|error|c?spn|coll)|(mem|b)cmp"
    r"|ato(i|f|ll?)|malloc_(usable_)?size|to(upper|lower)|l*abs"
    r"|s?rand(om)?|[dlms]rand48|clock|u?sleep|__errno_location|__error|__ctype_\w+|__fpclassify[fl]?|nan[fl]?"
    r"|(__)?(isnan|isinf|finite|signbit|issignaling)[fl]?"
    r"|is(alnum|alpha|digit|space|upper|lower|punct)|fe(get|set)round|fe(clear|test|raise)except"
    r"|MPI_(Wtime|Abort)"
    r"|__cxa_(throw|rethrow|free_exception|call_unexpected|pure_virtual|bad_\w+|throw_\w+"
    r"|(thread_)?atexit)"
    r"|_ZSt9terminatev|_ZSt\d+__throw_.*|_ZSt21__glibcxx_assert_fail.*|_ZSt11_Hash_bytes.*"
    r"|_ZNSt3__1\d+(__hash_memory|__libcpp_verbose_abort|chrono.*now).*"
    r"|_ZNSt6chrono.*now.*"
    r"|_R.*3std(3sys12thread_local11destructors.*8register|6thread5local18panic_access_error)"
    r"|(_ZN|_R.*_)4core5slice(6memchr|Sh(9ends_with|11starts_with|8contains)).*"
    r"|.*__rust_no_alloc_shim.*|f90io.*"
    r"|_FortranA(io(Output|EndIo|Set|Enable|Check)|Stop|Pause|ReportFatal|Abort|Exit|CpuTime|SystemClock).*"
    r"|_FortranA(IsContiguous\w*|Size(Dim)?|LboundDim|All|Any|Count|Parity"
    r"|PointerIsAssociated\w*|ClassIs|SameTypeAs"
    r"|(Sum|Product|Maxval|Minval|DotProduct)(Integer|Logical)\d*|Mod(ulo)?Integer\d+|Spacing\d+"
    r"|(Exponent|Floor|Ceiling|Nint)\d+_\d+|(CharacterCompareScalar|LenTrim|Index|Scan|Verify)\d)"
    r"|enzympy\.(capacity|fail(\.if)?|merge\.i\d+|tape\.(open|close))"
    r"|llvm\.(dbg|lifetime|invariant|assume|prefetch|(debug|ubsan)?trap|stack(save|restore)|donothing|sideeffect"
    r"|[us](add|sub)\.sat|[us]mul\.with\.overflow|ctlz|cttz|ctpop|va_end"
    r"|experimental\.noalias|var\.annotation|annotation|codeview|fake\.use|eh\.typeid|is\.fpclass|fpto[su]i"
    r"|experimental\.constrained\.(fcmps?|fpto[su]i)|aarch64\.neon\.(fcvt[zamnp][su]|facg[et])"
    r"|x86\.\w+\.((mask\.)?cmp|u?comi\w+|p?movmskb?|cvtt?\.?[ps][sd]2\.?(si|dq)\w*|[vp]test\w+"
    r"|fpclass|mask\.cvtt?p[sd]2u?[dq]q\.(256|512)))"
    r"(\..*)?": READS_ONLY,
    r"(__)?v?sn?printf(_chk)?|st[rp]n?(cpy|cat)|fgets|time|gettimeofday|rand_r|[ejn]rand48|__cxa_guard_\w+"
    r"|_R.*3std3sys4sync(5mutex|6rwlock)5futex.*"
    r"|pthread_(mutex|spin|rwlock)_\w+|_Z(St|NSt3__1)8to_chars.*|strftime"
    r"|_FortranA((Max|Min|Find)loc\w*|(All|Any|Count|Parity)Dim|Lbound|Ubound|Shape|Trim|Repeat|Adjust[lr]"
    r"|Matmul(Transpose)?(Integer\d+Integer|Logical\d+Logical)\d+)": WRITES_FIRST,
    # `passes/threads` reverses these where that is needed, and refuses those that it does not know.
    r"(__kmpc|omp)_\w+|enzympy\.omp\..*"
    r"|llvm\.nvvm\.(read\.ptx|bar|membar|fence|vote|match|activemask|isspacep"
    r"|redux\.sync\.[^f]).*": READS_ONLY,
    # These may free an exception.
    r"__cxa_end_catch|_ZSt17(current|rethrow)_exception.*|_ZNK?St15__exception_ptr.*"
    r"|__cxa_init_primary_exception": WRITES_ANYTHING,
    # A Fortran statement that writes to a string keeps its address until it ends.
    r"strtok(_r)?|getline|_FortranA(io(Begin|Get)|Random(Init|Seed)|Character).*": WRITES_ANYTHING,
    r"(__isoc23_)?strto(u?ll?|d|f|ld)|stat|clock_gettime|MPI_Comm_(rank|size)": Effects(Role.INERT, (1,)),
    r"_ZNS.*(8readsome|6xsgetn|5sgetn)EPcl": Effects(Role.UNKNOWN, None),
    r"_ZNS.*(6xsputn|5sputn)EPKcl": RAW_OUTPUT,
    # The out-of-line parts of the C++ library that deal in text, errors and hashing.
    r"_ZNK?(St(7__cxx11|3__1)12basic_string|Ss).*|_ZSt7getline.*"
    r"|_ZNK?St(7__cxx11|3__1)\d+basic_\w*string.*3strEv"
    r"|_ZStplI[cw]St11char_traits.*|_ZNSt(7__cxx11|3__1)9to_string.*|_ZStrs.*basic_string.*"
    r"|_ZN9__gnu_cxx12__to_xstring.*|_ZNSt3__1(pl|\dsto(i|u?ll?|f|l?d)E).*": STRING_METHOD,
    f"{_LIBCXX_INPUT}|{_LIBCXX_FORMAT}": STRING_METHOD,
    _LIBCXX_OUTPUT: WRITES_ARGUMENTS,
    r"_ZNK?S[oidab].*|_ZSt(16__ostream_insert|17__istream_extract|4endl|5flush|ls|9use_facet).*"
    r"|_ZNK?St(7__cxx11|3__1|8__detail)?\d+(basic_\w*(stream|buf|ios)|ios_base|locale|ctype|__basic_file"
    r"|random_device|_Prime_rehash_policy|__next_prime|exception|bad_\w+|\w+_error|out_of_range"
    r"|invalid_argument|type_info|_Sp_make_shared_tag|__shared_weak_countD).*": WRITES_ARGUMENTS,
    # Rust's formatting, printing and panics, in both manglings.
    r"(_ZN|_R.*_)(4core(3fmt|9panicking|3str|(5slice|6option|6result|4cell).*(_fail|panic_already))"
    r"|3std(2io5stdio|9panicking|7process)"
    r"|5alloc(3fmt|6string|5alloc18handle_alloc_error|7raw_vec(12handle_error|17capacity_overflow))).*"
    r"|_ZN\d+_\$LT\$.*core\.\.fmt\.\..*|_R.*4core3fmt.*": WRITES_FIRST,
    r"_R.*5alloc(3vec|7raw_vec)\w{2,8}(3Vec|6RawVec)hE.*4Drop4drop.*": STRING_METHOD,
}


@cache
def effects_of(name: str, roles: tuple[Role, ...] = tuple(Role)) -> Effects | None:
    """Asking only about some roles saves compiling the patterns of the others."""
    name = re.sub(r"^(_ZNK?)[RO]", r"\1", name)  # `f() &` and `f() &&` have the effects of `f()`.
    rows = ((pattern, effects) for pattern, effects in _TABLE.items() if effects.role in roles)
    return next((effects for pattern, effects in rows if re.fullmatch(pattern, name)), None)


def is_inline_text_stream(name: str) -> bool:
    inline = f"{_LIBCXX_INPUT}|{_LIBCXX_OUTPUT}|{_LIBCXX_FORMAT}"
    return name.startswith("_ZNSt3__1") and bool(re.fullmatch(inline, name))


def is_output(name: str) -> bool:
    """Whether a function of the C++ library writes to the stream that it is passed first, and to no other."""
    stream = r"_ZNSo(?!5tellp).*|_ZSt(16__ostream_insert|4endl|5flush|ls).*|_ZNSt3__113basic_ostream.*"
    stream += f"|{_LIBCXX_OUTPUT}"
    return bool(
        re.fullmatch(rf"{stream}|_ZNKSt5ctypeIcE13_M_widen_initEv|_ZNSt9basic_iosIc.*5clearE.*", name)
    )


_FAMILIES = re.compile(
    r"(?P<mpi>P?MPI_\w+|p?mpi_\w+_|p?mpi_\w+_f08\w*)|(?P<blas>(cblas_|LAPACKE_)?i?[sdcz]"
    r"(dot[uc]?|[cz]?nrm2|asum|amax|[sd]?scal|axpb?y|rot|copy|swap|ger[uc]?|(ge|sy|sp|tr)m[vm]|trs[vm]"
    r"|syr2?k?|(ge|po|tr)(tr[fsi]|sv)|syevd?|lacpy|laset)(_sub|_work)?(_|_?64_?)?)"
)


def family_of(name: str) -> str | None:
    """The package in `enzympy.routines` that may know a function."""
    found = _FAMILIES.fullmatch(name)
    return found.lastgroup if found else None


def returns_its_string(name: str, result_attributes: str) -> bool:
    """A method of `std::string` that returns a reference to a string returns `*this`."""
    is_method = re.match(r"_ZNSt(7__cxx11|3__1)12basic_string", name)
    return bool(is_method and re.search(r"dereferenceable\((24|32)\)", result_attributes))


def effects_from_attributes(role: Role, attributes: str) -> Effects:
    """What LLVM's `memory` attribute promises."""
    role = Role.INERT if INERT in attributes else role
    promises = re.findall(r"\bmemory\(([^)]*)\)", attributes)
    written = [{part.partition(":")[0].strip() for part in p.split(",") if "write" in part} for p in promises]
    for allowed, writes in ((set(), ()), ({"argmem"}, ARGUMENTS)):
        if any(places <= allowed | {"inaccessiblemem", "errnomem"} for places in written):
            return Effects(role, writes)
    return Effects(role, None)
