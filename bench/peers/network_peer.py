"""The network of bench/network.go in JAX: Adam in every lane, with vmap over lanes and scan over steps.

Each row has a two-point multiplier in each lane, and the iterates are summed. Time is CPU time,
without compiling. "check" is the root mean squared error of lane 0 over that of the truth: near 1.
The layout and the XLA flags were tuned on jaxlib 0.10.2; set XLA_FLAGS to override.
"""

from common import POOL_ROWS, report  # isort: skip

import argparse
import time

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax_peer import configure, splitmix

CHUNK_ROWS = 1024
NOISE, RANGE = 0.3, 1.5
BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8

Weights = list[tuple[Array, Array]]
State = tuple[Weights, Weights, Weights, Weights]  # the weights, Adam's two moments, and the sum


def is_shallow(layers: int) -> bool:
    """One hidden layer is fastest as one fused loop: sums for products, and lanes as the last axis."""
    return layers == 2


def predict(weights: Weights, x: Array) -> Array:
    for layer, (w, bias) in enumerate(weights):
        x = jnp.tanh(x) if layer else x
        x = ((x[:, :, None] * w).sum(1) if is_shallow(len(weights)) else x @ w) + bias
    return x[:, 0]


def loss(weights: Weights, x: Array, y: Array, multipliers: Array) -> Array:
    return jnp.mean(multipliers * (predict(weights, x) - y) ** 2) / 2


def step_one_lane(state: State, x: Array, y: Array, multipliers: Array, t: Array) -> State:
    weights, mean, square, total = state
    gradient = jax.grad(loss)(weights, x, y, multipliers)
    root = jnp.sqrt(1 - BETA2**t)
    rate = 0.2 * lax.rsqrt(t + 10) * root / (1 - BETA1**t)
    mean = jax.tree.map(lambda m, g: BETA1 * m + (1 - BETA1) * g, mean, gradient)
    square = jax.tree.map(lambda v, g: BETA2 * v + (1 - BETA2) * g * g, square, gradient)
    weights = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) + EPSILON * root), weights, mean, square)
    return weights, mean, square, jax.tree.map(jnp.add, total, weights)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--inputs", type=int, default=2)
    parser.add_argument("--hidden", type=int, nargs="+", default=[16])
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--lanes", type=int, default=256)
    parser.add_argument("--seconds", type=float, default=1.0)
    args = parser.parse_args()
    shallow = is_shallow(len(args.hidden) + 1)
    configure(one_kernel=shallow, without_ynn=shallow)
    steps, lanes, axis = CHUNK_ROWS // args.batch, args.lanes, -1 if shallow else 0

    rng = np.random.default_rng(1)
    x = rng.uniform(-RANGE, RANGE, (POOL_ROWS, args.inputs)).astype(np.float32)
    y = (np.sin(x[:, 0]) + x[:, 0] * x[:, 1] / 2 + NOISE * rng.standard_normal(POOL_ROWS)).astype(np.float32)
    chunks = zip(x.reshape(-1, steps, args.batch, args.inputs), y.reshape(-1, steps, args.batch))
    pool = [(jnp.asarray(rows), jnp.asarray(outcomes)) for rows, outcomes in chunks]

    def in_every_lane(inputs: int, *shape: int) -> Array:
        return jnp.asarray(np.stack([rng.standard_normal(shape) / inputs**0.5] * lanes, axis), jnp.float32)

    widths = [args.inputs, *args.hidden, 1]
    weights = [(in_every_lane(m, m, n), in_every_lane(m, n)) for m, n in zip(widths, widths[1:])]
    mean, square, total = (jax.tree.map(jnp.zeros_like, weights) for _ in range(3))
    state = weights, mean, square, total
    step = jax.vmap(step_one_lane, (axis, None, None, 1, None), axis)

    def run(state: State, x: Array, y: Array, chunk: Array) -> State:
        size = CHUNK_ROWS // 32 * lanes
        bits = splitmix(lax.iota(jnp.uint64, size) + chunk * size + 1).astype(jnp.uint32).reshape(-1, 1, lanes)
        multipliers = 2 * (bits >> lax.iota(jnp.uint32, 32)[:, None] & 1).astype(jnp.float32)
        multipliers = multipliers.reshape(steps, args.batch, lanes).at[..., 0].set(1)
        t = (lax.iota(jnp.uint64, steps) + chunk * steps + 1).astype(jnp.float32)
        return lax.scan(lambda state, data: (step(state, *data), None), state, (x, y, multipliers, t))[0]

    compiled = jax.jit(run, donate_argnums=0)
    state = jax.block_until_ready(compiled(state, *pool[0], np.uint64(0)))
    chunk, start, elapsed = 0, time.process_time(), 0.0
    while chunk == 0 or elapsed < args.seconds:
        chunk += 1
        state = jax.block_until_ready(compiled(state, *pool[chunk % len(pool)], np.uint64(chunk)))
        elapsed = time.process_time() - start

    errors = predict(jax.tree.map(lambda w: jnp.take(w, 0, axis), state[0]), jnp.asarray(x)) - y
    report("jax", chunk * CHUNK_ROWS * lanes / elapsed, float(np.sqrt(np.mean(np.square(errors)))) / NOISE)


if __name__ == "__main__":
    main()
