"""The rescorer's arithmetic, as pure functions of a strip."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxctx.arrays import AnyArray
from jaxctx.boxes.calibration import Calibration
from jaxctx.boxes.neighbours import AbstractNeighbours, look_around
from jaxctx.boxes.strips import Strip
from jaxctx.boxes.views import Boxes, View
from jaxctx.boxes.voters import Voter
from jaxctx.reducing import total


class Ballot(eqx.Module):
    """All that a box's new score is made of."""

    logit: Float[AnyArray, "row"]
    score: Float[AnyArray, "row"]
    votes: tuple[tuple[Float[AnyArray, "item row"], ...], ...]  # by voter and context
    neighbour: Int[AnyArray, "neighbour row"]  # a row is its own neighbour where it has too few

    def evidence(self) -> Float[Array, "column row"]:
        """What `Scorer.blend` weighs: 1, the two forms of the score, and each voter's margin."""
        margins = [sum(total(votes) for votes in voter) for voter in self.votes]
        return jnp.stack([jnp.ones_like(self.logit), self.logit, self.score, *margins])


class Scorer(eqx.Module):
    neighbours: AbstractNeighbours = eqx.field(static=True)
    calibration: Calibration
    voters: tuple[Voter, ...] = ()
    blend: Float[AnyArray, "column class"] | None = None

    def view(self, strip: Strip) -> tuple[View, Int[Array, "neighbour row"]]:
        # Padding may hold anything, and NaN would survive being multiplied by 0.
        corners, label, score = (
            jnp.where(strip.present, x, 0) for x in (strip.corners, strip.label, strip.score)
        )
        logit = self.calibration(score, label)
        rescaled = self.calibration.rescaled(score)
        x1, y1, x2, y2 = corners
        boxes = Boxes(x1, y1, x2, y2, label, rescaled, logit, jax.nn.sigmoid(logit))
        # A known number of steps makes the sweep differentiable.
        longest = len(label) if len(strip.length) == 1 else strip.length.max()
        return look_around(self.neighbours, boxes, strip, longest)

    def ballot(self, strip: Strip) -> Ballot:
        view, neighbour = self.view(strip)
        votes = tuple(tuple(voter(view, self.neighbours)) for voter in self.voters)
        return Ballot(view.box.logit, view.box.score, votes, neighbour)

    def evidence(self, strip: Strip) -> Float[Array, "column row"]:
        return self.ballot(strip).evidence()

    def __call__(self, strip: Strip) -> Float[Array, "row"]:
        """The new log-odds."""
        assert self.blend is not None
        return total(self.blend.take(strip.label, 1, mode="clip") * self.evidence(strip))
