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

    `stiffness`, a guess at the Hessian's diagonal, saves steps. jaxopt can return NaN or step
    outside the bounds, so `start` comes back unless the result is finite, in bounds and no worse.
    Compiling takes seconds: call this under `jit`.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        import jaxopt  # slow to import, and only fitting needs it

    first, unravel = ravel_pytree(start)
    scale = 1.0 if stiffness is None else jnp.sqrt(ravel_pytree(stiffness)[0])
    low, high = ravel_pytree(lower)[0], ravel_pytree(upper)[0]

    @jax.jit  # traced once, however often jaxopt calls it
    @functools.partial(jax.value_and_grad, has_aux=True)
    def evaluate(scaled: Float[Array, "parameter"]) -> tuple[Float[Array, ""], None]:
        return objective(unravel((scaled / scale))), None

    loop = {"value_and_grad": True, "has_aux": True, "jit": True, "unroll": False}
    # Steps can only shrink, so the curvature condition is made slack: it could never be mended.
    search = jaxopt.BacktrackingLineSearch(
        evaluate, condition="wolfe", c2=10.0, decrease_factor=0.3, maxiter=8, **loop
    )
    solver = jaxopt.LBFGSB(
        evaluate,
        linesearch=search,
        linesearch_init="max",
        history_size=min(max(steps, 2), 10),
        implicit_diff=False,
        **loop,
    )
    bounds = low * scale, high * scale

    def unfinished(step: Any) -> Array:
        state = step.state
        return (state.iter_num < steps) & (state.error > tolerance) & ~state.failed_linesearch

    with jax.default_matmul_precision("highest"):
        initial = solver.init_state(first * scale, bounds)
        scaled, state = jax.lax.while_loop(
            unfinished,
            lambda step: solver.update(*step, bounds),
            jaxopt.OptStep(first * scale, initial),
        )
    found = jnp.clip(scaled / scale, low, high)
    within = jnp.allclose(found * scale, scaled, atol=1e-5)  # false for NaN too
    return unravel(jnp.where(within & (state.value <= initial.value), found, first))
