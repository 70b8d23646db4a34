"""The one call to jaxopt's L-BFGS-B."""

import warnings
from collections.abc import Callable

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
) -> PyTree:
    """A minimum of `objective` within the bounds, which have the shapes of `start`.

    jaxopt can return NaN or step outside the bounds, so its result is clipped, and `start` comes
    back unless the result is finite and no worse. Compiling takes seconds: call this under `jit`.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        import jaxopt  # slow to import, and only fitting needs it

    first, unravel = ravel_pytree(start)
    bounds = ravel_pytree(lower)[0], ravel_pytree(upper)[0]

    def flat_objective(flat: Float[Array, "parameter"]) -> Float[Array, ""]:
        return objective(unravel(flat))

    solver = jaxopt.LBFGSB(
        flat_objective, maxiter=steps, tol=tolerance, implicit_diff=False, unroll=False
    )
    found = jnp.clip(solver.run(first, bounds=bounds).params, *bounds)
    accepted = jnp.isfinite(found).all() & (flat_objective(found) <= flat_objective(first))
    return unravel(jnp.where(accepted, found, first))
