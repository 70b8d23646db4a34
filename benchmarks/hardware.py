"""Warm times on whatever device JAX has, and how near the hot steps come to its limits."""

import time

import harness
import jax
import jax.numpy as jnp
import numpy as np

import jaxctx
from jaxctx.boxes.rescorer import prepare
from jaxctx.boxes.scorer import Scorer
from jaxctx.boxes.synthetic import synthetic_scenes
from jaxctx.devices import each
from jaxctx.setboost.learners import Lesson

SWEEP_OPERATIONS = 60  # for a pair of boxes: 36 to rank it and 24 to place it


def seconds(task, repeats=3):
    """The best of a few runs, after one that compiles."""
    times = []
    for _ in range(1 + repeats):
        began = time.perf_counter()
        jax.block_until_ready(task())
        times.append(time.perf_counter() - began)
    return min(times[1:])


def steps():
    matrix, block = jnp.ones((4096, 4096)) * np.pi, jnp.arange(1 << 27, dtype=jnp.float32)
    product, bump = (
        jax.jit(lambda x: jnp.matmul(x, x, precision="highest")),
        jax.jit(jnp.negative, donate_argnums=0),
    )
    flops, blocks = 2 * 4096**3 / seconds(lambda: product(matrix)), [block]
    bandwidth = 2 * block.nbytes / seconds(lambda: blocks.append(bump(blocks.pop())) or blocks)

    found, truth = synthetic_scenes(2500, 20, 100)
    model = jaxctx.fit(jaxctx.load_spec("boxes"), found, truth)
    _, packing, scenes = prepare(model, found)
    strips, (voter,) = list(packing.strips(scenes)), model.scorer.voters
    view = Scorer.view(model.scorer, jax.device_put(strips[0]))[0]
    items = jax.jit(voter.spec.describe, static_argnums=2)(
        view, voter.learned, model.spec.neighbours
    )

    def per_task(step, shared, task):
        tasks = [jax.device_put(task)] * 16
        return seconds(lambda: list(each(step, shared, tasks))) / 16

    sweep = per_task(lambda scorer, strip: scorer.view(strip)[1][-1], model.scorer, strips[0])
    votes = per_task(lambda ensemble, items: ensemble(items), voter.ensemble, items)
    vote_operations = len(voter.ensemble) * sum(
        kind.weights.size * trees.count * (2 * 2**trees.depth + 9 * trees.depth)
        for kind, trees in zip(items, voter.ensemble.learners, strict=True)
    )
    trees, features = voter.ensemble.learners[0], items[0].features[:, 0, :4096]
    lesson = Lesson(features, features[0], jnp.ones(4096), trees.survey(items[0]))
    growth = per_task(lambda key, lesson: trees.grow(lesson, key), jax.random.key(0), lesson)
    growth_bytes = trees.count * trees.depth * trees.features * 4096 * 16  # bin, node, two sums

    def row(name, work, time, limit, unit):
        return [
            name,
            f"{work / time / 1e9:,.0f} {unit}",
            f"{limit / 1e9:,.0f} {unit}",
            f"{work / time / limit:.1%}",
        ]

    rows = [
        row("Neighbour sweep", 100 * packing.size * SWEEP_OPERATIONS, sweep, flops, "Gop/s"),
        row("Soft votes", vote_operations, votes, flops, "Gop/s"),
        row("Histograms", growth_bytes, growth, bandwidth, "GB/s"),
    ]
    title = f"Hot steps on {jax.devices()[0].device_kind}"
    harness.print_table(title, ["Step", "Reached", "Limit", "Share"], rows)


if __name__ == "__main__":
    harness.run_sections(verbs, steps)
