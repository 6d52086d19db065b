"""Every row of the derivative table, in each spelling, against finite differences; and the kinks."""

import ctypes
import math
import platform
import re
from pathlib import Path

import pytest
from jacobians import Fragment, build, mistakes
from toolchain import AARCH64, NEWEST, QEMU

from enzympy.rules import maths

pytestmark = pytest.mark.skipif(
    NEWEST is None or NEWEST.version < 22 or platform.system() != "Linux", reason="needs clang 22 and glibc"
)
ON_X86 = platform.machine() == "x86_64"
MISSING = Path(__file__).with_name("missing_from_libm.c")

HEADER = """
typedef double double2 __attribute__((vector_size(16)));
typedef float float4 __attribute__((vector_size(16)));
#define EACH(v) _Pragma("unroll") for (int n = 0; n < sizeof v / sizeof v[0]; n++)
#define IN(T, first) ({ T v; EACH(v) v[n] = x[first + n]; v; })
#define OUT(value) ({ __auto_type r = (value); EACH(r) y[n] = r[n]; })
"""

# C's name, libm's suffix, LLVM's suffix and the precision.
DOUBLE, FLOAT = ("double", "", "f64", 64), ("float", "f", "f32", 32)
LONG, QUAD = ("long double", "l", "f80", 64), ("__float128", "f128", "f128", 64)
HALF, BFLOAT = ("_Float16", "", "f16", 16), ("__bf16", "", "bf16", 8)

INTRINSICS = re.compile(
    r"a?(sin|cos|tan)|atan2|(sin|cos|tan)h|exp(2|10)?|log(2|10)?|powi?|sqrt|fabs|copysign|fma|fmuladd|ldexp"
    r"|(min|max)(num|imum|imumnum)|floor|ceil|trunc|rint|nearbyint|round(even)?|canonicalize|arithmetic\.fence"
)
INTEGER_RESULTS = {"lround": "long", "llround": "long", "lrint": "long", "llrint": "long", "llogb": "long"}
INTEGER_RESULTS["ilogb"] = "int"
WIDE_OPERANDS = {"scalbln", "pown", "compoundn", "rootn"}


def declare(symbol, result, parameters):
    """A name for the symbol that the compiler knows nothing about."""
    alias = "call_" + symbol.replace(".", "_")
    return alias, f'{result} {alias}({", ".join(parameters)}) __asm__("{symbol}");'


def real_fragment(name, symbol, type_, bits):
    rule = maths.FUNCTIONS[name]
    integer = "long" if name in WIDE_OPERANDS else "int"
    parameters = [integer if isinstance(value, int) else type_ for value in rule.samples[0]]
    parameters[-1] = "long double" if name == "nexttoward" else parameters[-1]
    alias, declaration = declare(symbol, INTEGER_RESULTS.get(name, type_), parameters)
    arguments = ", ".join(f"x[{n}]" for n in range(len(parameters)))
    return Fragment(symbol, f"y[0] = {alias}({arguments})", rule.samples, bits, declaration)


def exists(symbol):
    defined_here = re.search(rf"(DEFINE\(|^double (complex )?){symbol}\b", MISSING.read_text(), re.MULTILINE)
    return defined_here or hasattr(ctypes.CDLL("libm.so.6"), symbol)


def libm(precision):
    type_, suffix, _, bits = precision
    names = [name for name in maths.FUNCTIONS if name != "canonicalize"]  # That of libm takes pointers.
    return [real_fragment(name, name + suffix, type_, bits) for name in names if exists(name + suffix)]


def intrinsics(precision):
    type_, _, suffix, bits = precision
    return [
        real_fragment(name, f"llvm.{name}.{suffix}{'.i32' * (name in ('powi', 'ldexp'))}", type_, bits)
        for name in filter(INTRINSICS.fullmatch, maths.FUNCTIONS)
    ]


def vector_intrinsics(type_, suffix, bits):
    lanes, found = int(type_[-1]), []
    for name in filter(INTRINSICS.fullmatch, maths.FUNCTIONS):
        samples = maths.FUNCTIONS[name].samples
        point = [samples[lane % 2][operand] for operand in range(len(samples[0])) for lane in range(lanes)]
        parameters, symbol = [type_] * len(samples[0]), f"llvm.{name}.{suffix}"
        arguments = [f"IN({type_}, {lanes * n})" for n in range(len(parameters))]
        if name == "powi":
            parameters[1], arguments[1], symbol = "int", f"x[{lanes}]", symbol + ".i32"
        elif name == "ldexp":
            symbol, parameters[1] = f"{symbol}.v{lanes}i32", "int4"
            arguments[1] = "IN(int4, 4)"
            if lanes != 4:
                continue
        alias, declaration = declare(symbol, type_, parameters)
        declaration = "typedef int int4 __attribute__((vector_size(16)));" + declaration
        found.append(Fragment(symbol, f"OUT({alias}({', '.join(arguments)}))", [point], bits, declaration))
    for name in ("fadd", "fmul", "fmax", "fmin", "fmaximum", "fminimum"):
        start = [type_[:-1]] if name in ("fadd", "fmul") else []
        alias, declaration = declare(f"llvm.vector.reduce.{name}.{suffix}", type_[:-1], [*start, type_])
        code = f"y[0] = {alias}({'x[4], ' * len(start)}IN({type_}, 0))"
        found.append(Fragment(alias, code, [LANES[:5]], bits, declaration))
    return found


def arithmetic(precision):
    type_, _, _, bits = precision
    samples = maths.PRODUCT.samples if bits > 16 else [(1.5, 2.5), (-1.0, 1.75)]
    operands = f"{type_} a = x[0], b = x[1], r"
    expressions = ["a + b", "a - b", "a * b", "a / b", "-a"]
    return [Fragment(f"{type_} {e}", f"{operands} = {e}; y[0] = r", samples, bits) for e in expressions]


def complex_fragments(precision, long_letter="x"):
    type_, suffix, _, bits = precision
    number, found = f"{type_} _Complex", []
    for name, rule in maths.COMPLEX_FUNCTIONS.items():
        operands = [f"__builtin_complex(({type_})x[{n}], ({type_})x[{n + 1}])" for n in (0, 2)]
        parameters = [number if partial else "int" if name == "cpowi" else type_ for partial in rule.partials]
        arguments = [z if partial else "x[2]" for z, partial in zip(operands, rule.partials, strict=False)]
        alias, declaration = declare(name + suffix, type_ if name in ("cabs", "carg") else number, parameters)
        value = f"{alias}({', '.join(arguments)})"
        if name in ("__mulc3", "__divc3"):
            helper = name[:-2] + {"f": "s", "": "d", "l": long_letter}[suffix] + "c3"
            alias, declaration = declare(helper, number, [type_] * 4)
            value = f"{alias}(x[0], x[1], x[2], x[3])"
        elif not exists(name + suffix):
            continue
        samples = [
            [part for z in point for part in ((z,) if isinstance(z, int) else (z.real, z.imag))]
            for point in rule.samples
        ]
        code = f"{number} r = {value}; y[0] = __real__ r, y[1] = __imag__ r"
        found.append(Fragment(name + suffix, code, samples, bits, declaration))
    return found


def two_results():
    found, samples = [], [(2.6,), (-0.3,)]
    for type_, suffix, _, bits in (DOUBLE, FLOAT, LONG):
        calls = {
            "sincos": f"sincos{suffix}(x[0], &a, &b)",
            "modf": f"a = modf{suffix}(x[0], &b)",
            "builtin modf": f"a = __builtin_modf{suffix}(x[0], &b)",
            "frexp": f"a = frexp{suffix}(x[0], &n)",
            "builtin frexp": f"a = __builtin_frexp{suffix}(x[0], &n)",
            "remquo": f"a = remquo{suffix}(x[0], x[0] * x[0], &n)",
            "lgamma_r": f"a = lgamma{suffix}_r(x[0], &n)",
            "frem": f"a = __builtin_fmod{suffix}(x[0], x[0] * x[0] * 0.1 + 0.11)",
        }
        for name, call in calls.items():
            code = f"{type_} a, b = 0; int n = 0; {call}; y[0] = a, y[1] = b, y[2] = n"
            found.append(Fragment(f"{type_} {name}", code, samples, bits))
    for symbol in ("__fd_sincos_1", "__sincospi_stret", "logabsgamma", "llvm.sincos.f64"):
        result = f"struct result_{len(found)}"
        alias, declaration = declare(symbol, result, ["double"])
        members = f"{result} {{ double a; {'long' if symbol == 'logabsgamma' else 'double'} b; }};"
        code = f"{result} r = {alias}(x[0]); y[0] = r.a, y[1] = r.b"
        found.append(Fragment(symbol, code, samples, 64, members + declaration))
    return found


LANES = (0.6, 1.7, -0.4, 2.9, 1.3, -2.2, 0.9, 3.4, -1.1, 0.35, 2.4, -0.7, 1.9, 0.2, -3.1, 1.45)


def simd(expressions, types):
    """`a`, `b` and `c` are vectors, and `p` points to their lanes. `P`, `T` and `S` are parts of names."""
    found = []
    for vector, scalar, lanes, names in types:
        for expression in expressions:
            expression = re.sub(r"\bP(?=_)|(?<=[_a-z0-9])[TS]", lambda letter: names[letter[0]], expression)  # noqa: B023
            operands = ", ".join(
                f"{v} = IN({vector}, {min(n * lanes, 16 - lanes)})" for n, v in enumerate("abc")
            )
            code = f"{vector} {operands}; {scalar} p[16]; EACH(p) p[n] = x[n]; OUT(({{ {expression}; }}))"
            found.append(Fragment(f"{vector} {expression}", code, [LANES], 64 if scalar == "double" else 32))
    return found


def x86():
    ps, pd = ("__m128", "float", 4, {"P": "_mm", "T": "ps", "S": "ss"}), ("__m128d", "double", 2, {})
    pd[3].update(P="_mm", T="pd", S="sd")
    wide = [
        ("__m256", "float", 8, ps[3] | {"P": "_mm256"}),
        ("__m256d", "double", 4, pd[3] | {"P": "_mm256"}),
    ]
    mask = "(__typeof__(a > b))(a > b)"
    every = [
        *(f"P_{name}_T(a, b)" for name in ("max", "min", "hadd", "hsub", "addsub")),
        *(f"P_{name}_T(a, b, c)" for name in ("blendv", "fmaddsub", "fmsubadd", "fnmadd")),
        "a * P_floor_T(b)",
        "P_and_T(a, P_cmp_T(a, b, _CMP_LT_OQ))",
        "P_permutevar_T(a, (a > b) & 3)",
        f"P_maskload_T(p + 1, {mask})",
        f"P_maskstore_T(p, {mask}, a * c); P_loadu_T(p)",
        '__asm__("" : "+x"(a)); __asm__("" : "+g,x"(b)); __asm__ volatile("" : : "r"(p) : "memory"); a * b',
    ]
    narrow = ["P_max_S(a, b)", "P_min_S(b, a)", "P_ceil_S(a, b) * b", "P_dp_T(a, b, 0xB5)"]
    narrow += ["P_i32gather_T(p, _mm_set_epi32(3, 0, 5, 5), sizeof *p)"]
    assembly = [
        'asm("maxT %1, %0" : "+x"(a) : "x"(b)); a',
        'asm("vminT %1, %2, %0" : "=x"(c) : "x"(a), "x"(b)); c',
        'asm("vdivT %1, %2, %0" : "=x"(c) : "x"(a), "x"(b)); c',
        'asm("vfmadd231T %[a], %[b], %[c]" : [c] "+x"(c) : [a] "x"(a), [b] "x"(b)); c',
        'asm("vfnmsub132T %1, %2, %0" : "+x"(c) : "x"(a), "x"(b)); c',
    ]
    found = simd(every, [ps, pd, *wide]) + simd(narrow + assembly, [ps, pd])
    found += simd(["_mm256_permutevar8x32_ps(a, (a > b) & 5)", "_mm256_dp_ps(a, b, 0x7E)"], wide[:1])
    # One step of Newton's method makes an estimate smooth enough for finite differences.
    found += simd(
        [f"c = P_rcp_{each}(a); c * (2 - a * c)" for each in "TS"]
        + [f"a *= a; c = P_rsqrt_{each}(a); c * (1.5f - 0.5f * a * c * c)" for each in "TS"]
        + ["_mm_cvtsd_ss(a, IN(__m128d, 4))", "_mm_cvtpd_ps(IN(__m128d, 0))"],
        [ps],
    )
    return found


def avx512():
    ps = ("__m512", "float", 16, {"P": "_mm512", "T": "ps"})
    pd = ("__m512d", "double", 8, {"P": "_mm512", "T": "pd"})
    narrow = ("__m128d", "double", 2, {"P": "_mm", "T": "pd"})
    masked = [
        "a * P_mask_roundscale_T(c, 0x5A, b, 1)",
        "a * P_mask_getexp_T(c, 0x5A, b + 0.013f)",
        "P_mask_getmant_T(c, 0x5A, b + 0.013f, 2, 1)",
        "P_mask_scalef_T(c, 0x5A, a, b)",
        "P_mask_reduce_T(c, 0x5A, b, 1)",
        "c = P_mask_rcp14_T(b, 0x5A, a); for (int k = 0; k < 2; k++) c *= 2 - a * c; c",
        "a *= a; c = P_maskz_rsqrt14_T(0x5A, a); c *= 1.5f - a * c * c / 2; c * (3 - a * c * c)",
        "P_permutex2var_T(a, (a > b) & 11, c)",
    ]
    rounded = [
        *(f"P_mask_{name}_round_T(c, 0x5A, a, b, 9)" for name in ("add", "sub", "mul", "div")),
        "P_sqrt_round_T(a * a, 9) + P_max_round_T(a, b, 8)",
        "P_fmadd_round_T(a, b, c, 9) + P_fmaddsub_T(b, c, a)",
    ]
    scattered = (
        "P_mask_i32scatter_T(p, 0x5A, _mm256_set_epi32(1, 0, 3, 3, 2, 7, 4, 5), a * b, 8); P_loadu_T(p)"
    )
    converted = "_mm512_mask_cvtpd_ps(IN(__m256, 8), 0x5A, IN(__m512d, 0))"
    found = simd(masked, [ps, pd, narrow]) + simd(rounded, [ps, pd]) + simd([scattered], [pd])
    return found + simd([converted], [("__m256", "float", 8, {})])


def neon():
    types = [("float32x4_t", "float", 4, {"T": "f32"}), ("float64x2_t", "double", 2, {"T": "f64"})]
    binary = ("max", "min", "maxnm", "minnm", "padd", "pmax", "pminnm", "abd", "mulx", "recps", "rsqrts")
    expressions = [
        *(f"v{name}q_T(a, b)" for name in binary),
        *(f"a * v{name}vq_T(b)" for name in ("add", "max", "minnm")),
        "vfmaq_T(a, b, vrndnq_T(c))",
        "c = vrecpeq_T(a); for (int k = 0; k < 3; k++) c *= vrecpsq_T(a, c); c",
        "a *= a; c = vrsqrteq_T(a); for (int k = 0; k < 3; k++) c *= vrsqrtsq_T(a * c, c); c",
        "vld3q_T(p).val[1] * vld1q_T_x2(p).val[1] + vld2q_dup_T(p).val[1]",
        "__auto_type pair = vld1q_T_x2(p); pair.val[0] = a * c; vst2q_T(p, pair); vld1q_T(p + 1)",
        '__asm__("" : "+w"(a)); a * b',
    ]
    return simd(expressions, types)


INFINITY = math.inf
KINKS = [
    ("fabs(a)", (0.0,), (1,)),
    ("fabs(a)", (-0.0,), (1,)),
    ("sqrt(a)", (0.0,), (0,)),
    ("cbrt(a)", (0.0,), (INFINITY,)),
    ("log(a)", (0.0,), (INFINITY,)),
    ("asin(a)", (1.0,), (INFINITY,)),
    ("__builtin_powi(a, b)", (0.0, 0), (0, 0)),
    ("fmax(a, b)", (2.0, 2.0), (1, 0)),
    ("fmin(a, b)", (2.0, 2.0), (0, 1)),
    ("fmax(a, b)", (math.nan, 2.0), (0, 1)),
    ("fmin(a, b)", (2.0, math.nan), (1, 0)),
    ("pow(a, b)", (0.0, 2.0), (0, 0)),
    ("pow(a, b)", (0.0, 1.0), (1, 0)),
    ("pow(a, b)", (0.0, 0.5), (INFINITY, 0)),
    ("pow(a, b)", (0.0, 0.0), (0, 0)),
    ("pow(a, (int)b)", (-2.0, 2), (-4, 0)),
    ("pow(a, b)", (1e-200, 2.0), (2e-200, 0)),
    ("hypot(a, b)", (0.0, 0.0), (0, 0)),
    ("hypot(a, b)", (3e300, 4e300), (0.6, 0.8)),
    ("atan2(a, b)", (0.0, 0.0), (0, 0)),
    ("atan2(a, b)", (1e200, 1e200), (5e-201, -5e-201)),
    ("atan2(a, b)", (1e-200, 1e-200), (5e199, -5e199)),
    ("fdim(a, b)", (2.0, 2.0), (1, -1)),
    ("copysign(a, b)", (0.0, -1.0), (-1, 0)),
    ("fmod(a, b)", (7.0, 2.0), (1, -3)),
    ("remainder(a, b)", (7.0, 2.0), (1, -4)),
    ("asinh(a)", (1e200,), (1e-200,)),
    ("acosh(a)", (1e200,), (1e-200,)),
    ("expm1(a)", (-50.0,), (math.exp(-50),)),
    ("j1(a)", (0.0,), (0.5,)),
    ("jn(1, a)", (0.0,), (0.5,)),
    ("lgamma(a)", (1.0,), (-0.5772156649015329,)),
    ("tgamma(a)", (1.0,), (-0.5772156649015329,)),
    ("sinc(a)", (2e-3,), (-2e-3 / 3 + 8e-9 / 30,)),
    ("erfcx(a)", (100.0,), (-(1e-4 - 1.5e-8 + 3.75e-12) / math.sqrt(math.pi),)),
    ("cabs(__builtin_complex(a, b))", (0.0, 0.0), (0, 0)),
    ("carg(__builtin_complex(a, b))", (0.0, 0.0), (0, 0)),
    ("creal(csqrt(__builtin_complex(a, b)))", (0.0, 0.0), (0, 0)),
    ("creal(cpow(__builtin_complex(a, b), c))", (0.0, 0.0, 2.0), (0, 0, 0)),
    ("creal(cpow(__builtin_complex(a, b), c))", (0.0, 0.0, 1.0), (1, 0, 0)),
    ("(a + 0x1.8p52) - 0x1.8p52", (2.3,), (0,)),
    ("(a + copysign(0x1p52, a)) - copysign(0x1p52, a)", (-2.3,), (0,)),
    ("(a + 0x1.8p45) - 0x1.8p45", (2.3,), (0,)),
    ("(a + 1024) - 1024", (2.3,), (1,)),
    ("a > 0 ? sqrt(a) : 2 * a", (-1.0,), (2,)),
    ("__builtin_reduce_max(IN(double2, 0))", (2.0, 2.0), (1, 0)),
]


def kinks():
    declarations = "#include <complex.h>\ndouble sinc(double), erfcx(double);"
    return [
        Fragment(e, f"double a = x[0], b = x[1], c = x[2]; y[0] = {e}", [point], 64, declarations, expected)
        for e, point, expected in KINKS
    ]


def check(fragments, folder, *flags, compiler=None, runner=(), header="#include <math.h>"):
    compiler = (*(compiler or NEWEST.cc), "-D_GNU_SOURCE", *flags)
    program = build(fragments, compiler, folder, header=header + HEADER, link=[MISSING])
    assert mistakes(fragments, *runner, program) == []


WIDE = [LONG, QUAD] if ON_X86 else []
MODULES = {
    "libm double": lambda: libm(DOUBLE),
    "libm float": lambda: libm(FLOAT),
    "libm wide": lambda: [each for precision in WIDE for each in libm(precision)],
    "intrinsics": lambda: [
        each for precision in [DOUBLE, FLOAT, *WIDE[:1]] for each in intrinsics(precision)
    ],
    "vectors": lambda: vector_intrinsics("double2", "v2f64", 64) + vector_intrinsics("float4", "v4f32", 32),
    "arithmetic": lambda: [each for p in [DOUBLE, FLOAT, HALF, BFLOAT, *WIDE] for each in arithmetic(p)],
    "complex": lambda: [each for p in [DOUBLE, FLOAT, *WIDE[:1]] for each in complex_fragments(p)],
    "two results": two_results,
    "kinks": kinks,
}


@pytest.mark.parametrize("module", MODULES)
def test_rules(module, tmp_path):
    # Older run-time libraries cannot round to bfloat, and LLVM's can.
    check(MODULES[module](), tmp_path, "-fno-math-errno", *["-rtlib=compiler-rt"] * (module == "arithmetic"))


def test_libm_with_errno(tmp_path):
    check(two_results() + kinks(), tmp_path, "-fmath-errno")


def test_strict_floating_point(tmp_path):
    check(
        arithmetic(DOUBLE) + arithmetic(FLOAT) + [k for k in kinks() if "0x1" not in k.name],
        tmp_path,
        "-frounding-math",
        "-fno-math-errno",
    )


def test_x86(tmp_path):
    if not (ON_X86 and "avx2" in Path("/proc/cpuinfo").read_text()):
        pytest.skip("needs AVX2")
    check(x86(), tmp_path, "-mavx2", "-mfma", header="#include <immintrin.h>")


def test_avx512(tmp_path):
    if not (ON_X86 and "avx512vl" in Path("/proc/cpuinfo").read_text()):
        pytest.skip("needs AVX-512")
    check(avx512(), tmp_path, "-march=x86-64-v4", header="#include <immintrin.h>")


@pytest.mark.skipif(not (AARCH64 and QEMU), reason="needs qemu-user and an AArch64 C library")
def test_aarch64(tmp_path):
    numbers = [f for p in (DOUBLE, FLOAT, LONG) for f in complex_fragments(p, "t")]
    fragments = neon() + numbers + libm(LONG)
    check(fragments, tmp_path, compiler=(*NEWEST.cc, *AARCH64), runner=QEMU, header="#include <arm_neon.h>")


def test_every_row_is_checked():
    tested = {maths.canonical_name(each.name) for each in libm(DOUBLE) + intrinsics(DOUBLE) + two_results()}
    tested |= {each.name for each in complex_fragments(DOUBLE)} | {"modf", "frexp"}
    assert {*maths.FUNCTIONS, *maths.COMPLEX_FUNCTIONS, *maths.PAIRS} - tested == set()


def test_the_harness_notices_a_wrong_derivative(tmp_path):
    staircase = Fragment("staircase", "y[0] = floor(x[0] * 0x1p40) * 0x1p-40", [(0.6,)])
    with pytest.raises(AssertionError, match=r"(?s)staircase.*forward dy0/dx0 is 0"):
        check([staircase], tmp_path)
