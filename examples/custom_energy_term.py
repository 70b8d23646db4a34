"""A term of your own, learned beside ours, then conditioning and sampling. No images are involved.

Each node is a floor of a building, and its label is what the floor is used for.
"""

import jax
import numpy as np

import jaxctx
from jaxctx.energy.learned_terms import Belief

USES = ["parking", "shop", "office", "flat"]


class InOrder(jaxctx.AbstractPairTerm, tag="in-order"):
    """Costs energy when a floor has an earlier use than one below it."""

    def energy(self, table, graph, i, j, a, b):
        return graph.edge("above")[i, j, 0] * (a < b)


def building(random):
    uses = np.sort(random.integers(len(USES), size=8))
    guesses = np.exp(1.5 * np.eye(len(USES))[uses] + random.normal(size=(8, len(USES))))
    graph = jaxctx.Graph(guesses / guesses.sum(1, keepdims=True), edges={"above": np.tri(8, k=-1)})
    return graph, uses


random = np.random.default_rng(0)
examples = [jaxctx.Example.labelled(*building(random)) for _ in range(100)]
model = jaxctx.learn([Belief(), InOrder(weight=0.1)], examples)
print("weights:", model.weights)

graphs, truth = zip(*(building(random) for _ in range(200)), strict=True)
solutions = jaxctx.icm_all(model, graphs, jaxctx.Icm(mean_field=10))
alone = np.mean([graph.beliefs.argmax(1) for graph in graphs] == np.array(truth))
together = np.mean([solution.labels for solution in solutions] == np.array(truth))
print(f"right: {alone:.0%} alone, {together:.0%} in context")
assert together > alone

known = graphs[0].given({3: USES.index("office")})
print("chances for floor 4, given an office on floor 3:", jaxctx.marginals(model, known)[4])
for labels in np.asarray(jaxctx.sample(model, known, jax.random.key(0), count=3)):
    print("a plausible building:", *(USES[label] for label in labels))
