"""Margin losses."""

import abc

import jax
import jax.numpy as jnp
from jaxtyping import Float

from jaxctx.arrays import AnyArray
from jaxctx.parts import Part

Values = Float[AnyArray, "*shape"]


class AbstractLoss(Part):
    """Any non-increasing function of the margin. Derivatives come from JAX."""

    @abc.abstractmethod
    def __call__(self, margin: Values) -> Values:
        """The loss, element by element, of a positive set with this margin."""

    def expected(self, margin: Values, target: Values) -> Values:
        """The loss of a set that is positive with probability `target`."""
        return target * self(margin) + (1 - target) * self(-margin)

    def pull(self, margin: Values) -> Values:
        """Minus the slope: the paper's D, before it is normalised."""
        return -jax.jvp(self, (margin,), (jnp.ones_like(margin),))[1]

    def derivatives(self, margin: Values, target: Values) -> tuple[Values, Values]:
        """Minus the slope of `expected`, and a positive curvature for Newton's method."""
        (up, up_curvature), (down, down_curvature) = self._bend(margin), self._bend(-margin)
        return (
            target * up - (1 - target) * down,
            target * up_curvature + (1 - target) * down_curvature,
        )

    def probability(self, margin: Values) -> Values:
        """The chance of a positive at which this margin has the least expected loss."""
        up, down = self.pull(margin), self.pull(-margin)
        return jnp.where(up + down > 0, down / (up + down), margin > 0)

    def _bend(self, margin: Values) -> tuple[Values, Values]:
        # Where the loss is straight or concave, the exponential loss's curvature stands in.
        pull, change = jax.jvp(self.pull, (margin,), (jnp.ones_like(margin),))
        return pull, jnp.where(change < 0, -change, pull)


class Exponential(AbstractLoss, tag="exponential"):
    """AdaBoost's loss, and the paper's."""

    def __call__(self, margin: Values) -> Values:
        # Straight from -30 down, where float32 sums would overflow.
        return jnp.exp(-jnp.maximum(margin, -30)) * (1 + jax.nn.relu(-30 - margin))


class Logistic(AbstractLoss, tag="logistic"):
    """The loss under which a margin is a log-odds."""

    def __call__(self, margin: Values) -> Values:
        return jax.nn.softplus(-margin)

    def expected(self, margin: Values, target: Values) -> Values:
        return jax.nn.softplus(margin) - target * margin

    def pull(self, margin: Values) -> Values:
        return jax.nn.sigmoid(-margin)
