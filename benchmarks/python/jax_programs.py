"""The same mathematics as the C programs, written as JAX does it best: whole arrays, and `scan` for time.

Each takes the arguments of the C function of its name. Integers are static.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp

jax.config.update("jax_enable_x64", True)


def rosenbrock(x, n):
    return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def log_sum_exp(n, x):
    return logsumexp(x)


def log_likelihood(d, k, n, weights, means, factors, points):
    factors = factors.reshape(k, -1)
    diagonals, lower = jnp.exp(factors[:, :d]), factors[:, d:]
    rows, columns = np.tril_indices(d, -1)
    q = jnp.zeros((k, d, d)).at[:, rows, columns].set(lower) + diagonals[:, :, None] * jnp.eye(d)
    whitened = jnp.einsum("cij,cnj->cni", q, points.reshape(1, n, d) - means.reshape(k, 1, d))
    log_dets = factors[:, :d].sum(1)
    terms = (weights + log_dets)[:, None] - 0.5 * jnp.sum(whitened**2, 2)
    total = logsumexp(terms, 0).sum() - n * logsumexp(weights) - 0.5 * n * d * np.log(2 * np.pi)
    return total + log_dets.sum() - 0.5 * (jnp.sum(diagonals**2) + jnp.sum(lower**2))


def final_total(n, steps, rate):
    h = 2 / steps

    def slope(y):
        return rate * jnp.concatenate([jnp.ones(1), y[:-1]])

    def step(y, _):
        k1 = slope(y)
        k2 = slope(y + h / 2 * k1)
        k3 = slope(y + h / 2 * k2)
        return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(y + h * k3)), None

    return jax.lax.scan(step, jnp.ones(n), length=steps)[0].sum()


def loss(width, batch, weight, examples, labels):
    rows = weight.reshape(-1, width + 1)

    def dense(x, rows):
        return x @ rows[:, :-1].T + rows[:, -1]

    first = jnp.tanh(dense(examples.reshape(batch, width), rows[:width]))
    scores = dense(jnp.maximum(dense(first, rows[width : 2 * width]), 0), rows[2 * width :])
    return jnp.mean(logsumexp(scores, 1) - scores[jnp.arange(batch), labels])


def mean_energy(steps, length, torque):
    dt = 20 / steps

    def step(state, _):
        angle, speed, total = state
        coupling = jnp.roll(angle, 1) + jnp.roll(angle, -1) - 2 * angle
        speed += dt * (torque + coupling - 0.1 * speed - 9.81 / length * jnp.sin(angle))
        return (angle + dt * speed, speed, total + speed @ speed), None

    return jax.lax.scan(step, (jnp.zeros(8), jnp.zeros(8), 0.0), length=steps)[0][2] / steps


def simulate(parameters, infected, days):
    contact, recovery, first_cases, caution = parameters

    def slope(state):
        infections = contact * jnp.exp(-caution * state[1]) * state[0] * state[1]
        return jnp.array([-infections, infections - recovery * state[1]])

    def advance(_, state):
        k1 = slope(state)
        k2 = slope(state + 0.05 * k1)
        k3 = slope(state + 0.05 * k2)
        return state + 0.1 / 6 * (k1 + 2 * k2 + 2 * k3 + slope(state + 0.1 * k3))

    def day(state, _):
        return jax.lax.fori_loop(0, 10, advance, state), state[1]

    return jax.lax.scan(day, jnp.array([1 - first_cases, first_cases]), length=days)[1]
