"""The verbs that serve boxes, regions and plain sets alike."""

from typing import TYPE_CHECKING, Any

from jaxctx.progress import Progress, silent

if TYPE_CHECKING:  # `evaluate` needs no JAX, and should not wait for it
    from jaxtyping import PRNGKeyArray

    from jaxctx.contracts import AbstractModel, AbstractSpec


def fit(
    spec: "AbstractSpec",
    data: Any,
    truth: Any,
    *,
    key: "PRNGKeyArray | None" = None,
    progress: Progress = silent,
    **options: Any,
) -> Any:
    """Fit the model that `spec` declares. `key` defaults to `jax.random.key(0)`."""
    import jax

    key = jax.random.key(0) if key is None else key
    return spec.fit(data, truth, key=key, progress=progress, **options)


def predict(
    model: "AbstractModel", data: Any, *, progress: Progress = silent, **options: Any
) -> Any:
    """Rescored detections, labelled regions or classified sets, in the order of `data`."""
    # Equinox walks the whole model to bind a method, which is a sixth of the time of one frame.
    return type(model).predict(model, data, progress=progress, **options)


def evaluate(predictions: Any, truth: Any, **options: Any) -> Any:
    """Score predictions against the truth. The result prints as a table."""
    return predictions.evaluate(truth, **options)


def explain(model: "AbstractModel", data: Any, **options: Any) -> Any:
    """The model's predictions for `data`, split into parts that add up to them."""
    return model.explain(data, **options)
