"""Each public function in `programs`: its results against MLIR's tools, its Jacobian against differences."""

import re

import numpy as np
import pytest
from mlir_tools import HERE, by_enzympy, by_mlir, needs_mlir, signatures, with_c_interface

from enzympy.driver.inputs import MlirSettings
from enzympy.llvm.optimize import optimize, run_passes
from enzympy.mlir.translate import translate

pytestmark = needs_mlir

PROGRAMS = {path.stem: path.read_text() for path in sorted((HERE / "programs").glob("*.mlir"))}
TOLERANCES = {"f64": 1e-7, "f32": 1e-5, "f16": 1e-2, "bf16": 8e-2}
CASES = [
    (name, float_)
    for name, text in PROGRAMS.items()
    for float_ in TOLERANCES
    if "!t" in text or float_ == "f64"
]


def listed(items):
    return ", ".join(getattr(each, "text", each) for each in items)


def request(name, mode, inputs, outputs):
    """The text and the signature of a function that returns all that a request does."""
    if mode == "fwddiff":
        arguments, results = (
            ["dup" if each.is_float else "const" for each in side] for side in (inputs, outputs)
        )
    else:
        arguments = ["dup" if each.is_memref else "active" if each.is_float else "const" for each in inputs]
        results = ["active" if each.is_float else "const" for each in outputs]
    taken, given = (
        [type_ for type_, how in zip(*side, strict=True) for _ in range(1 + (how == "dup"))]
        for side in ((inputs, arguments), (outputs, results))
    )
    taken += [type_ for type_, how in zip(outputs, results, strict=True) if how == "active"]
    given += [type_ for type_, how in zip(inputs, arguments, strict=True) if how == "active"]
    activity, returned = (
        listed(f"#enzyme.activity<enzyme_{how}>" for how in side) for side in (arguments, results)
    )
    text = f"""
    func.func @{name}_{mode}({listed(f"%a{n}: {each.text}" for n, each in enumerate(taken))})
        -> ({listed(given)}) attributes {{llvm.emit_c_interface}} {{
      %r:{len(given)} = enzyme.{mode} @{name}({listed(f"%a{n}" for n in range(len(taken)))})
        {{activity = [{activity}], ret_activity = [{returned}]}} : ({listed(taken)}) -> ({listed(given)})
      return {listed(f"%r#{n}" for n in range(len(given)))} : {listed(given)}
    }}"""
    return text, (taken, given)


def flat(arrays):
    return np.concatenate([np.ravel(each) for each in arrays])


def units(arrays):
    """Lists of arrays like these, with a 1 in each place in turn."""
    ends = np.cumsum([each.size for each in arrays])
    for row in np.eye(ends[-1]):
        yield [
            part.reshape(like.shape).copy() for part, like in zip(np.split(row, ends), arrays, strict=False)
        ]


class Function:
    """Its outputs are its results and the final content of its memrefs."""

    def __init__(self, library, name, signature):
        self.library, self.name, self.signature = library, name, signature
        self.inputs, self.outputs = signature

    def call(self, arguments, mode=""):
        signature = request(self.name, mode, *self.signature)[1] if mode else self.signature
        return self.library.call(self.name + (mode and f"_{mode}"), *signature, arguments)

    def floats(self, arguments):
        return [each for each, type_ in zip(arguments, self.inputs, strict=True) if type_.is_float]

    def memrefs(self, floats):
        return [each for each, type_ in zip(floats, self.floats(self.inputs), strict=True) if type_.is_memref]

    def results(self, arguments, only_floats=False):
        arguments = [each.copy() for each in arguments]
        pairs = zip(self.call(arguments), self.outputs, strict=True)
        kept = [each for each, type_ in pairs if type_.is_float or not only_floats]
        return kept + self.memrefs(self.floats(arguments))

    def differences(self, arguments):
        def moved(direction, step):
            shifts = iter(direction)
            point = [
                x + step * next(shifts) if t.is_float else x
                for x, t in zip(arguments, self.inputs, strict=True)
            ]
            return flat(self.results([np.array(each) for each in point], only_floats=True))

        return np.array(
            [(moved(each, 1e-6) - moved(each, -1e-6)) / 2e-6 for each in units(self.floats(arguments))]
        ).T

    def forward(self, arguments):
        columns = []
        for direction in units(self.floats(arguments)):
            shadows, operands = iter(direction), []
            for argument, type_ in zip(arguments, self.inputs, strict=True):
                operands += [argument.copy(), next(shadows)] if type_.is_float else [argument]
            returned = iter(self.call(operands, "fwddiff"))
            pairs = [(next(returned), next(returned) if each.is_float else None) for each in self.outputs]
            columns.append(flat([each for _, each in pairs if each is not None] + self.memrefs(direction)))
        return [primal for primal, _ in pairs], np.array(columns).T

    def reverse(self, arguments):
        rows, count = [], sum(each.is_float for each in self.outputs)
        for seeds in units(self.results(arguments, only_floats=True)):
            shadows, operands = iter(seeds[count:]), []
            for argument, type_ in zip(arguments, self.inputs, strict=True):
                operands += [argument.copy(), next(shadows)] if type_.is_memref else [argument]
            returned = self.call(operands + seeds[:count], "autodiff")
            shadows, gradients = iter(seeds[count:]), iter(returned[len(self.outputs) :])
            rows.append(
                flat(next(shadows if each.is_memref else gradients) for each in self.floats(self.inputs))
            )
        return returned[: len(self.outputs)], np.array(rows)


def point(types, trial):
    """Each float is exact in every type, and none is near a kink."""
    random = np.random.default_rng(trial)
    choices = iter(random.permutation(np.r_[0.25 : 0.48 : 2**-8, 0.52 : 0.8 : 2**-8]) // 2**-8 * 2**-8)
    shapes = [(*(4 if size == "?" else int(size) for size in each.dimensions), *each.pair) for each in types]
    return [
        np.fromiter(choices, "f8", np.prod(shape, dtype=int)).reshape(shape)
        if type_.is_float
        else np.array(trial)
        for type_, shape in zip(types, shapes, strict=True)
    ]


@pytest.mark.parametrize(("program", "float_"), CASES)
def test_results_and_derivatives(program, float_, tmp_path):
    exact, text = (
        with_c_interface(PROGRAMS[program].replace("!t = f64", f"!t = {t}")) for t in ("f64", float_)
    )
    reference = by_mlir(exact, tmp_path / "exact")
    peer = reference if float_ == "f64" else by_mlir(text, tmp_path / "peer")
    requests = [
        request(name, mode, *types)[0]
        for name, types in signatures(text).items()
        for mode in ("fwddiff", "autodiff")
    ]
    ours, tolerance = by_enzympy(text + "".join(requests), tmp_path / "ours"), TOLERANCES[float_]
    assert requests
    for name, signature in signatures(text).items():
        function = Function(ours, name, signature)
        for trial in range(4):
            arguments, where = point(signature[0], trial), f"@{name}, trial {trial}"
            expected = Function(peer, name, signature).results(arguments)
            for found, wanted in zip(function.results(arguments), expected, strict=True):
                close = min(tolerance, 1e-12) if float_ == "f64" else tolerance
                np.testing.assert_allclose(found, wanted, close, close, err_msg=where, strict=True)
            jacobian = Function(reference, name, signatures(exact)[name]).differences(arguments)
            for primals, found in (function.forward(arguments), function.reverse(arguments)):
                np.testing.assert_allclose(
                    flat(primals), flat(expected[: len(primals)]), tolerance, tolerance, err_msg=where
                )
                np.testing.assert_allclose(found, jacobian, tolerance, tolerance, err_msg=where)


def essence(text):
    """The translation, without names and positions."""
    stripped = run_passes(translate("a.mlir", text, MlirSettings()), ["strip"])
    return re.sub(r"a\.mlir:\d+:\d+: |\[\d+ x i8\]", "", optimize(stripped, 1))


@pytest.mark.parametrize("program", PROGRAMS)
def test_each_syntax_means_the_same(program):
    written = re.sub(r"(func\.func [^{]*)\{", r"\1 attributes {llvm.emit_c_interface} {", PROGRAMS[program])
    expected = essence(with_c_interface(written))
    assert essence(written) == expected
    assert essence(with_c_interface(written, "--mlir-print-op-generic", "--mlir-print-debuginfo")) == expected
    assert (
        essence(with_c_interface(written, "--mlir-print-debuginfo", "--mlir-print-local-scope")) == expected
    )
