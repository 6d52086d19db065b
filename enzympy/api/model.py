"""`enzympy.load`: compiled functions and their derivatives, called with NumPy arrays."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy import ndarray

from enzympy.api import derivatives, hessians, jacobians
from enzympy.api.arguments import Binder, Kinds, kind_of
from enzympy.api.c_signatures import ADDRESS, signature_of
from enzympy.api.derivatives import Call
from enzympy.api.engine import Engine
from enzympy.api.plans import Plan, Positions
from enzympy.api.signatures import DType, Signature
from enzympy.api.sources import FilePath, Source
from enzympy.options import Options
from enzympy.passes.request import Mode

_RESULTS: dict[DType | None, type] = {ADDRESS: ctypes.c_void_p, np.dtype(bool): bool}
_MODES = {"auto": None, "forward": Mode.FORWARD, "reverse": Mode.REVERSE}


def load(
    *paths: FilePath, flags: Sequence[str] = (), libraries: Sequence[str] = (), options: Options | None = None
) -> "Model":
    """Read and link files of LLVM IR, bitcode, C or C++.

    `flags` go to clang. `libraries` are shared libraries that define what the files only declare.
    """
    return Model(Engine(Source.read(*paths, flags=flags), options, libraries))


class Model:
    """Each method takes the name of a function, and returns a Python function.

    `argnums` are the positions of the arguments to differentiate by. The default is every float and float
    array that is not an output. An integer in place of a tuple gives a derivative in place of a tuple.

    `outputs` are the positions of arrays that the function writes its results to. The default is what it
    returns or, if that is no float, every float array that it writes to.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._signatures: dict[str, Signature] = {}

    def signature(self, name: str) -> Signature:
        """What the function takes and returns."""
        with self.engine.working():
            if name not in self._signatures:
                make = self.engine.source.signatures.get(name)
                self._signatures[name] = make(self.engine) if make else signature_of(self.engine, name)
            return self._signatures[name]

    def function(self, name: str) -> Call:
        """The function itself."""
        signature = self.signature(name)
        gate = self.engine.gate(self.engine.module.declaration(signature.symbol))
        results = [at for at, each in enumerate(signature.hidden, len(signature.parameters)) if each.written]
        convert = _RESULTS.get(signature.result)

        def call(arguments: Sequence[Any]) -> Any:
            found = gate(*arguments)
            if convert:
                found = (convert(*found),)
            if results:
                found += tuple([arguments[at] for at in results])
            return found[0] if len(found) == 1 else found or None

        return self._dispatcher(signature, lambda dtypes: call, may_overlap=True)

    def value_and_grad(self, name: str, argnums: Positions = None, *, outputs: Positions = None) -> Call:
        """`f(*arguments)` gives the result, which must be one float, and its gradients."""
        return self._derivative(name, argnums, outputs, lambda plan: derivatives.gradient(plan, True))

    def grad(self, name: str, argnums: Positions = None, *, outputs: Positions = None) -> Call:
        """`f(*arguments)` gives the gradients alone, which is often faster."""
        return self._derivative(name, argnums, outputs, lambda plan: derivatives.gradient(plan, False))

    def jvp(self, name: str, argnums: Positions = None, *, outputs: Positions = None) -> Call:
        """`f(arguments, tangents)` gives the result and its tangent. The tangents go with `argnums`."""
        return self._derivative(name, argnums, outputs, derivatives.jvp, directed=True)

    def vjp(self, name: str, argnums: Positions = None, *, outputs: Positions = None) -> Call:
        """`f(*arguments)` gives the result and a pullback, which maps any cotangent of it to gradients."""
        return self._derivative(name, argnums, outputs, derivatives.vjp)

    def jacobian(
        self,
        name: str,
        argnums: Positions = None,
        *,
        outputs: Positions = None,
        mode: Literal["auto", "forward", "reverse"] = "auto",
    ) -> Call:
        """`f(*arguments)` gives arrays that have the shape of an output, followed by that of an input."""
        if mode not in _MODES:
            raise ValueError(f"mode must be one of {', '.join(_MODES)}, not {mode!r}")
        return self._derivative(name, argnums, outputs, lambda plan: jacobians.Jacobian(plan, _MODES[mode]))

    def hessian(self, name: str, argnums: Positions = None, *, outputs: Positions = None) -> Call:
        """`f(*arguments)` gives the Jacobians of the gradients."""

        def build(plan: Plan) -> Call:
            outer, complete = hessians.plan_for_gradient(plan)
            jacobian = jacobians.Jacobian(outer, Mode.FORWARD)
            return lambda arguments: jacobian(complete(arguments))

        return self._derivative(name, argnums, outputs, build)

    def hvp(self, name: str, argnums: Positions = None, *, outputs: Positions = None) -> Call:
        """`f(arguments, tangents)` gives the product of the Hessian and the tangents, in one run."""

        def build(plan: Plan) -> Call:
            outer, complete = hessians.plan_for_gradient(plan)
            jvp = derivatives.jvp(outer)
            return lambda arguments, tangents: jvp(complete(arguments), tangents)[1]

        return self._derivative(name, argnums, outputs, build, directed=True)

    def _derivative(
        self,
        name: str,
        argnums: Positions,
        outputs: Positions,
        build: Callable[[Plan], Call],
        directed: bool = False,
    ) -> Call:
        signature = self.signature(name)

        def specialize(dtypes: tuple[DType | None, ...]) -> Call:
            with self.engine.working():
                return build(Plan(self.engine, signature, dtypes, argnums, outputs))

        return self._dispatcher(signature, specialize, directed=directed)

    def _dispatcher(
        self,
        signature: Signature,
        specialize: Callable[[tuple[DType | None, ...]], Call],
        may_overlap: bool = False,
        directed: bool = False,
    ) -> Call:
        """A function that checks its arguments, and passes them to the code for their dtypes."""
        for_dtypes, variants = cache(specialize), dict[Kinds, tuple[Call, Call]]()
        declared = tuple(each.dtype for each in (*signature.parameters, *signature.hidden))
        if all(dtype is not None for dtype in declared):
            for_dtypes(declared)  # A refusal is better now than at the first call.

        def add(kinds: Kinds) -> tuple[Call, Call]:
            binder = Binder(signature, kinds, may_overlap)
            variants[kinds] = binder.bind, for_dtypes(tuple(binder.dtypes))
            return variants[kinds]

        def call(*arguments: Any) -> Any:
            kinds = tuple([each.dtype if type(each) is ndarray else kind_of(each) for each in arguments])
            bind, run = variants.get(kinds) or add(kinds)
            return run(bind(arguments))

        def call_directed(arguments: Sequence[Any], tangents: Any) -> Any:
            if not isinstance(arguments, (tuple, list)):
                raise TypeError(
                    f"expected a tuple of the arguments of {signature.name}, and then the tangents"
                )
            kinds = tuple([each.dtype if type(each) is ndarray else kind_of(each) for each in arguments])
            bind, run = variants.get(kinds) or add(kinds)
            return run(bind(arguments), tangents)

        function = call_directed if directed else call
        function.__name__ = function.__qualname__ = signature.name
        return function
