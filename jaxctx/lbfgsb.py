"""The one call to jaxopt's L-BFGS-B."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, PyTree


def minimise(
    objective: Callable[[PyTree], Float[Array, ""]],
    start: PyTree,
    lower: PyTree,
    upper: PyTree,
    *,
    steps: int,
    tolerance: float = 1e-5,
    stiffness: PyTree | None = None,
) -> PyTree:
    """A minimum of `objective` within the bounds, which have the shapes of `start`.

    Each of `steps` evaluates it once, and `stiffness`, a guess at the Hessian's diagonal, saves
    some. jaxopt can return NaN or leave the bounds, so a step is clipped to them and is kept only
    if it is finite and no worse. Compiling takes seconds: call this under `jit`.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        import jaxopt  # slow to import, and only fitting needs it

    first, unravel = ravel_pytree(start)
    scale = 1.0 if stiffness is None else jnp.sqrt(ravel_pytree(stiffness)[0])
    low, high = ravel_pytree(lower)[0], ravel_pytree(upper)[0]
    evaluate = jax.value_and_grad(lambda scaled: objective(unravel(scaled / scale)))
    bounds = low * scale, high * scale

    def solver(function: Callable, length: Array | float) -> Any:
        history = min(max(steps, 2), 10)
        return jaxopt.LBFGSB(
            function, value_and_grad=True, stepsize=lambda _: length, history_size=history
        )

    # We backtrack in this one loop: jaxopt's line searches compile the objective twice more.
    def attempt(carry: tuple) -> tuple:
        best, length, tried = carry
        new = solver(evaluate, length).update(*best, bounds)
        better = new.state.value <= best.state.value  # false for NaN
        kept = jax.tree.map(functools.partial(jax.lax.select, better), new, best)
        return kept, jnp.where(better, 1.0, 0.25 * length), tried + 1

    def unfinished(carry: tuple) -> Array:
        best, length, tried = carry
        improving = (best.state.error > tolerance) & (length > 1e-8)
        return (tried == 0) | (tried <= steps) & improving

    with jax.default_matmul_precision("highest"):
        # From a flat start the first attempt only evaluates, so the objective is compiled once.
        flat = solver(lambda scaled: (jnp.float32(jnp.inf), 0 * scaled), 1.0)
        initial = jaxopt.OptStep(first * scale, flat.init_state(first * scale, bounds))
        best, _, _ = jax.lax.while_loop(unfinished, attempt, (initial, jnp.float32(1), 0))
    found = jnp.clip(best.params / scale, low, high)
    return unravel(jnp.where(jnp.isfinite(found).all(), found, first))
