"""`Engine.trace`, on a model whose sampler counts its draws."""

from pathlib import Path

import numpy as np

from enzympy import Engine, Source, TraceMode

INTERFACE = ["get_trace", "get", "call", "choice", "value", "result", "function", "gradient", "value"]
INTERFACE += ["new_trace", "free_trace", "has", "has"]


def test_each_mode_and_interface():
    engine = Engine(Path(__file__).with_name("generative.c"))
    assert engine.function("model")(5) == 6

    likelihood, trace = np.zeros(1), np.zeros(2)
    assert engine.trace("model", interface=INTERFACE)(5, likelihood, trace) == 7
    assert (likelihood[0], trace[0]) == (-2 - 4.5, 7)

    likelihood[0] = 0
    assert engine.trace("model", TraceMode.LIKELIHOOD)(5, likelihood) == 8
    assert likelihood[0] == -4.5 - 2

    condition = engine.trace("model", TraceMode.CONDITION, active=[], interface=True)
    condition(5, likelihood, np.array([6.0, 0]), trace, engine.function("table")())
    assert list(trace) == [6, -(6 - 5) + (10 - 6)]


def test_the_default_interface(tmp_path):
    (tmp_path / "model.c").write_text("""
        #include <enzyme/distributions.h>
        #include <enzyme/trace.h>
        double model(void) { return sample_normal("x", 0.0, 1.0); }
        void *new_trace(void) { enzympy_random_seed(1); return enzympy_trace_new(); }
        double choice(void *trace) { return enzympy_trace_get(trace, "x"); }""")
    engine = Engine(Source.read(tmp_path / "model.c"))
    trace = engine.function("new_trace")()
    drawn = engine.trace("model")(np.zeros(1), trace)
    assert engine.function("choice")(trace) == drawn
    engine.function("new_trace")()
    assert engine.function("model")() == drawn
