"""The API for front ends: each capability, by running what it generates."""

import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from toolchain import CLANGS, run

import enzympy
from enzympy import Activity, Engine, EnzympyError, ErrorKind, Kind, Mode, Source, TypeTree
from enzympy.ir.types import DOUBLE, PTR, VOID

CONST, OUT, DUP = Activity.CONST, Activity.OUT, Activity.DUP
SOURCE = Source.read(Path(__file__).with_name("front_end.ll"))
FLOATS = TypeTree.parse("{[-1]:Pointer, [-1,-1]:Float@float}")


@pytest.fixture
def engine():
    return Engine(SOURCE, user=[])


def test_forward_and_gradient(engine):
    assert engine.function("product")(2, 3, 1) == 18
    assert engine.forward("product", [CONST, DUP, CONST], returns_primal=True)(2, 3, 1, 1) == (18, 12)
    assert engine.forward("product", width=2)(2, (1, 0), 3, (0, 1), 1) == (9, 12)
    assert engine.gradient("product")(2, 3, 1, 10) == (90, 120)
    assert engine.gradient("product", [OUT, CONST, CONST], width=2)(2, 3, 1, (1, 2)) == ((9, 18),)
    assert engine.error_estimate("product")(3, 0.1, 1, 0, 1) == approx(0.1)


def test_generated_functions_are_cached_until_cleared(engine):
    first = engine.gradient("product")
    assert engine.gradient("product", [OUT, OUT, CONST]) is first
    engine.clear()
    second = engine.gradient("product")
    assert second is not first
    assert first(2, 3, 1, 1) == second(2, 3, 1, 1) == (9, 12)


def test_a_derivative_of_a_derivative(engine):
    gradient = engine.gradient("product")
    assert engine.forward(gradient, [CONST, DUP, CONST, CONST])(2, 3, 1, 1, 1) == (6, 4)


def test_split(engine):
    halves, p, dp = engine.split("square_first"), np.array([3.0]), np.zeros(1)
    assert (halves.tape_type, halves.shadow) == (PTR, None)
    returned = halves.augmented(p, dp)
    assert returned[halves.primal] == p[0] == 9
    halves.second(p, dp, 1, returned[halves.tape], False)
    assert dp[0] == 6
    dp[0] = 1
    halves.second(p, dp, 1, returned[halves.tape], True)
    assert dp[0] == 12


def test_split_forward(engine):
    halves, p, dp = engine.split_forward("square_first"), np.array([3.0]), np.ones(1)
    tape = halves.augmented(p)[halves.tape]
    assert halves.second(p, dp, tape, True) == dp[0] == 6
    assert p[0] == 9


def test_runtime_activity(engine):
    a, b, db = np.array([2.0]), np.array([3.0]), np.zeros(1)
    engine.gradient("dot", runtime_activity=True)(a, a, b, db, 1)
    assert (a[0], db[0]) == (2, 2)
    with pytest.raises(EnzympyError, match="its own shadow") as caught:
        engine.gradient("dot")(a, a, b, db, 1)
    assert caught.value.kind is ErrorKind.RUN_TIME


def test_atomic_adds(engine):
    gradient, x, dx = engine.gradient("repeated", atomic=True), np.ones(1), np.zeros(1)
    gradient(x, dx, 1, 1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: gradient(x, dx, 200_000, 1), range(8)))
    assert dx[0] == 1 + 8 * 200_000
    assert "atomicrmw fadd" in engine.ir()


def test_batch(engine):
    assert engine.batch("product", 2, [True, False, False])((1, 2), 3, 1) == (9, 18)
    slopes = engine.batch(engine.forward("cubed"), 2, [True, False])
    assert slopes((1, 2), 1) == approx((3, 12))


def test_analysis(engine):
    found = engine.analyze("product", [DUP, CONST, CONST])
    assert [fact.is_active for fact in found.parameters] == [True, False, False]
    assert (found["c"].is_active, found["%xy"].is_active, found["xy"].moves_derivative) == (False, True, True)
    assert engine.analyze("square_first")["p"].type == TypeTree.parse("{[-1]:Pointer, [-1,0]:Float@double}")


def test_what_is_said_about_parameters_is_used(engine):
    gradient = engine.gradient("move", types={1: FLOATS}, values={2: 8})
    to, source, seeds, found = np.float32([[0, 0], [1, 2], [3, 4], [10, 20]])
    gradient(to, seeds, source, found, 8)
    assert_allclose(found, [13, 24])
    with pytest.raises(EnzympyError, match="was said to be 8"):
        gradient(to, seeds, source, found, 4)
    with pytest.raises(EnzympyError) as caught:
        engine.analyze("square_first", types={0: FLOATS})
    assert caught.value.kind is ErrorKind.TYPE_CONFLICT


def test_type_rules(engine):
    def rule(call):
        assert call.constants == [None, 0]
        call.arguments[0].insert((-1, -1), Kind.FLOAT)

    assert engine.analyze("inspect_and_move")["to"].type[-1, 4] is Kind.UNKNOWN
    engine.register_types("strnlen", rule)
    assert engine.analyze("inspect_and_move")["to"].type[-1, 4] is Kind.FLOAT


def power_partials(site):
    """Ten times the truth, to tell the handlers from the body. The second is NaN for a negative base."""
    b, (base, exponent) = site.builder, site.arguments
    site.user.append((site.mode, site.width, site.type_of(base)))
    scaled = b.mul(site.result, 10)
    if site.is_active(base):
        yield base, b.binary("fdiv", b.mul(scaled, exponent), base)
    if site.is_active(exponent):
        yield exponent, b.mul(scaled, b.intrinsic("log", base))


def forward_power(site):
    for value, partial in power_partials(site):
        site.add_derivative(site.result, site.builder.mul(partial, site.derivative(value)))


def reverse_power(site):
    for value, partial in power_partials(site):
        site.add_derivative(value, site.builder.mul(partial, site.derivative(site.result)))


def test_handlers(engine):
    assert engine.forward("cubed")(-2, 1) == approx(12)
    engine.register("power", forward=forward_power, reverse=reverse_power)
    assert engine.forward("cubed", width=2)(-2, (1, 2)) == approx((120, 240))
    assert engine.user[-1] == (Mode.FORWARD, 2, TypeTree.parse("{[-1]:Float@double}"))
    assert engine.gradient("cubed")(-2, 1) == approx((120,))
    assert engine.gradient("self_power")(2, 1) == approx((40 * (1 + math.log(2)),))
    assert enzympy.Model(engine).grad("cubed", 0)(1) == approx(30)
    assert enzympy.Model(engine).hessian("cubed", 0)(1) == approx(30 * (30 - 1))  # Of 30 * power(x, 3) / x.


def test_handlers_with_shadows_and_saved_values(engine):
    def augmented(site):
        return [site.builder.load(DOUBLE, pointer) for pointer in site.arguments]

    def reverse(site):
        b = site.builder
        for pointer, other in zip(site.arguments, reversed(site.saved), strict=True):
            if site.is_active(pointer):
                with b.when(b.compare("ogt", other, 0)):
                    shadow = site.shadow(pointer)
                    b.store(b.add(b.load(DOUBLE, shadow), b.mul(other, site.derivative(site.result))), shadow)

    def forward(site):
        b = site.builder
        for pointer, other in zip(site.arguments, reversed(site.arguments), strict=True):
            if site.is_active(pointer):
                term = b.mul(b.load(DOUBLE, site.shadow(pointer)), b.load(DOUBLE, other))
                site.add_derivative(site.result, b.mul(term, 10))

    engine.register("dot", forward=forward, augmented=augmented, reverse=reverse)
    a, da, b, db = np.array([[-2.0], [0], [3], [0]])
    engine.gradient("dot_then_clear")(a, da, b, db, 1)
    assert (da[0], db[0], b[0]) == (3, 0, 0)
    assert engine.forward("dot_then_clear", [DUP, CONST])(a, da, np.array([5.0])) == 150


def test_a_handler_allocates_and_frees_a_shadow(engine):
    def allocate(site):
        shadow = site.builder.call("take", PTR, *site.arguments)
        site.set_shadow(shadow)
        return shadow

    engine.register(
        "take", augmented=allocate, reverse=lambda site: site.builder.call("give_back", VOID, site.saved)
    )
    assert engine.gradient("keep")(3, 1) == (6,)
    assert engine.function("count_returned")() == 1


def test_allocators_and_inactive_functions(engine):
    engine.register_allocator("take", "give_back")
    assert engine.gradient("borrow")(3, 1) == (6,)
    engine.register_inactive("power")
    assert engine.gradient("cubed")(3, 1) == (0,)


def test_a_faulty_handler_leaves_the_engine_usable(engine):
    def unfinished(site):
        site.builder.new_block()
        site.builder.at_end(site.builder.new_block())

    with pytest.raises(EnzympyError, match="invalid"):
        engine.register("power", forward=unfinished)
    with pytest.raises(ValueError, match="does not apply"):
        engine.register("power", forward=lambda site: site.set_derivative(site.arguments[0], 1))
    assert engine.forward("cubed")(2, 1) == approx(12)


def test_handlers_serve_marker_calls_too(tmp_path):
    main = """
        declare double @__enzyme_autodiff(...)
        define i32 @main() {
          %slope = call double (...) @__enzyme_autodiff(ptr @cubed, double -2.0)
          %rounded = fptosi double %slope to i32
          %status = sub i32 %rounded, 120
          ret i32 %status
        }
        define double @nextafter.like(double %x) { ret double %x }"""
    text = SOURCE.text.replace("declare double @nextafter.like(double)", "") + main
    engine = Engine(Source.parse(text), user=[])
    engine.register("power", reverse=reverse_power)
    gradient = engine.gradient("product")
    (tmp_path / "out.ll").write_text(engine.ir(llvm_version=CLANGS[0].version))
    run(*CLANGS[0].cc, "-w", tmp_path / "out.ll", "-lm", "-o", tmp_path / "out")
    run(tmp_path / "out")
    assert f" T {gradient.name}\n" in run("nm", tmp_path / "out")


def test_flags(engine):
    with pytest.raises(EnzympyError, match=r"front_end\.ll:\d+: @nextafter.like has no body") as caught:
        engine.forward("opaque")
    assert caught.value.kind is ErrorKind.NO_DERIVATIVE
    engine.set_flag("-enzyme-emptyfn-inactive")
    assert engine.forward("opaque").declaration.result is DOUBLE


def test_bad_requests(engine):
    for attempt, error, message in [
        (lambda: engine.forward("product", [DUP]), EnzympyError, "has 3 parameters, not 1"),
        (lambda: engine.forward("product", [OUT, DUP, CONST]), EnzympyError, "argument 0 .* cannot be OUT"),
        (lambda: engine.gradient("dot", [OUT, DUP]), EnzympyError, "cannot be OUT"),
        (lambda: engine.gradient("dot", result=DUP), EnzympyError, "cannot be DUP"),
        (lambda: engine.forward("dot", ["dup", DUP]), TypeError, "must be an Activity"),
        (lambda: engine.forward("dot", width=0), EnzympyError, "width"),
        (lambda: engine.forward("dot", widht=2), TypeError, "unknown setting `widht`"),
        (lambda: engine.forward("dot", values={0: 1}), EnzympyError, "no integer parameter 0"),
        (lambda: engine.set_flag("enzyme-fastmath"), EnzympyError, "did you mean `enzyme-fast-math`"),
        (lambda: engine.set_flag("enzyme-fast-math", "perhaps"), EnzympyError, "invalid value"),
        (lambda: engine.function("dot")(1), TypeError, r"takes \(ptr, ptr\)"),
        (lambda: engine.function("dot")([1.0], [1.0]), TypeError, "must be a contiguous NumPy array"),
    ]:
        with pytest.raises(error, match=message):
            attempt()
