"""NumPyro, as one precompiled loop in double precision. As a script, it goes from source to draws once."""

import json
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from common import Chain
from jax.flatten_util import ravel_pytree
from numpyro import sample as site
from numpyro.infer.hmc import hmc
from numpyro.infer.util import initialize_model

numpyro.enable_x64()


def schools(J: int, y: Any, sigma: Any) -> None:
    mu, tau = site("mu", dist.Normal(0, 5)), site("tau", dist.HalfCauchy(5))
    site("y", dist.Normal(mu + tau * site("eta", dist.Normal().expand([J])), sigma), obs=y)


def logistic(N: int, K: int, x: Any, y: Any) -> None:
    alpha, beta = site("alpha", dist.Normal(0, 5)), site("beta", dist.Normal().expand([K]))
    site("y", dist.BernoulliLogits(alpha + x @ beta), obs=y)


def volatility(T: int, y: Any) -> None:
    mu, phi = site("mu", dist.Normal(0, 5)), site("phi", dist.Uniform(-1, 1))
    shocks = site("sigma", dist.HalfNormal(1)) * site("shock", dist.Normal().expand([T]))
    shocks = shocks.at[0].divide(jnp.sqrt(1 - phi**2))
    h = jax.lax.scan(lambda last, shock: (phi * last + shock,) * 2, 0.0, shocks)[1]
    site("y", dist.Normal(0, jnp.exp((mu + h) / 2)), obs=y)


def gp(N: int, x: Any, y: Any) -> None:
    rho, alpha = site("rho", dist.Gamma(4, 4)), site("alpha", dist.HalfNormal(2))
    noise = site("sigma", dist.HalfNormal(1)) ** 2 * jnp.eye(N)
    covariance = alpha**2 * jnp.exp((x[:, None] - x) ** 2 * (-0.5 / rho**2)) + noise
    site("y", dist.MultivariateNormal(jnp.zeros(N), covariance), obs=y)


@cache
def build(name: str, data: Path) -> Callable[[Any], Any]:
    values = {
        key: each if isinstance(each, int) else np.array(each)
        for key, each in json.loads(data.read_text()).items()
    }
    model = initialize_model(jax.random.key(0), globals()[name], model_kwargs=values)
    start, step = hmc(model.potential_fn, algo="NUTS")
    flat, unravel = ravel_pytree(model.param_info.z)

    def chain(key: Any) -> Any:
        first, rest = jax.random.split(key)
        state = start(unravel(jax.random.uniform(first, flat.shape, minval=-2, maxval=2)), 1000, rng_key=rest)

        def iterate(state: Any, _: None) -> Any:
            state = step(state)
            return state, (ravel_pytree(model.postprocess_fn(state.z))[0], state.num_steps)

        return jax.lax.scan(iterate, state, length=2000)[1]

    return jax.jit(chain).lower(jax.random.key(0)).compile()


def sample(name: str, data: Path, seed: int) -> Chain:
    chain, key = build(name, data), jax.random.key(seed)
    began = time.process_time()
    draws, steps = jax.block_until_ready(chain(key))
    return Chain(np.array(draws[1000:]), time.process_time() - began, float(steps[1000:].mean()))


if __name__ == "__main__":
    sample(sys.argv[1], Path(sys.argv[2]), 1)
